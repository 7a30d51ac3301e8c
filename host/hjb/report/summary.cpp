#include "hjb/report/summary.hpp"

#include <nlohmann/json.hpp>

#include "hjb/base/text.hpp"
#include "hjb/identify/sensed.hpp"

namespace hjb {
namespace {

using Lines = std::vector<std::string>;

/// du/dx at the set point, in the user's units: a column for each of the problem's states, then each hidden one.
Matrix raw_gain(const Policy& policy) {
  Problem all = policy.problem;
  if (policy.model) all.states.insert(all.states.end(), policy.model->hidden.begin(), policy.model->hidden.end());
  return linear_gain(all, policy.actor) * all.box().cwiseInverse().asDiagonal();
}

bool is_chosen(const Solution& solution, const TrainedActor& candidate) { return label(candidate) == solution.chosen; }

Lines checked_lines(const Solution& solution) {
  const Verdict& verdict = solution.verdict;
  Lines region;
  for (const int i : modelled_states(solution.policy)) {
    const State& state = solution.policy.problem.states[i];
    region.push_back(text("{} from {:.4g} to {:.4g}", state.name, state.range->low, state.range->high));
  }
  const std::string late = verdict.required.delay > 0 ? text(", and {:.3g} s more delay", verdict.required.delay) : "";
  Lines lines{text("on {}, and with {:.2g} to {:.3g} times the inputs' effect{}",
                   solution.identification ? counted(verdict.models, "model") + " that the logs cannot tell apart"
                                           : "the declared model",
                   1 / verdict.required.gain, verdict.required.gain, late),
              text("{:.1f}% of initial states settle (LQR: {:.1f}%), for {}", 100 * verdict.settled,
                   100 * verdict.lqr_settled, join(region))};
  if (verdict.lqr_settled > 0)
    lines.push_back(text("where both settle, it costs {:.1f}% of what saturated LQR does", 100 * verdict.cost_ratio));
  return lines;
}

Lines margin_lines(const Solution& solution) {
  Lines lines;
  for (Index j = 0; const Margins& margins : solution.verdict.margins) {
    const Input& input = solution.policy.problem.inputs[j];
    const std::string high = std::isfinite(margins.gain.high) ? text("{:.3g}", margins.gain.high) : "any";
    std::string line = text("{}: gain from {:.2f} to {} times", input.name, margins.gain.low, high);
    if (std::isfinite(margins.phase))
      line += text(", phase {:.0f} degrees, delay {:.3g} s", margins.phase, margins.delay);
    if (solution.identification) line += text("; noise moves it by {:.2g} rms", solution.verdict.activity[j]);
    lines.push_back(line);
    ++j;
  }
  return lines;
}

Lines limit_lines(const Verdict& verdict) {
  Lines lines;
  for (const auto& [limit, room, kept] : verdict.approaches)
    lines.push_back(
        text("{}: {:.3g} to spare as set points and loads change; kept from {:.0f}% of the initial states inside it",
             limit.name, std::max(0.0, room), 100 * kept));
  return lines;
}

Lines selection_lines(const Solution& solution) {
  Lines lines;
  for (const TrainedActor& candidate : solution.selection.candidates)
    lines.push_back(text("{:<18} training score {:+.3f}%{}{}", label(candidate), 100 * candidate.excess,
                         candidate.converged ? "" : ", not converged",
                         is_chosen(solution, candidate) ? "  <- chosen" : ""));
  return lines;
}

Lines gain_lines(const Policy& policy) {
  const Matrix gain = raw_gain(policy);
  Lines lines;
  for (int j = 0; const Input& input : policy.problem.inputs) {
    Lines terms;
    for (const int i : modelled_states(policy))
      terms.push_back(text("{:+.4g} {}", gain(j, i), policy.problem.states[i].name));
    const bool has_hidden = gain.cols() > policy.problem.state_count();
    lines.push_back(text("{}: {}{}", input.name, join(terms, "  "), has_hidden ? ", and hidden states" : ""));
    ++j;
  }
  return lines;
}

Lines model_lines(const Identification& identification) {
  const Problem& problem = identification.problem;
  const Structured& best = identification.structures.front();
  const Model& model = best.model;
  Lines delays, noises, errors;
  for (Index j = 0; j < model.delays.inputs.size(); ++j)
    if (const Index m = problem.input_count(); model.delays.inputs[j] > 0)
      delays.push_back(text("{} {:.4g} s", j < m ? problem.inputs[j].name : problem.disturbances[j - m].name,
                            model.delays.inputs[j]));
  for (Index s = 0; const int i : model.sensors) {
    const std::string& name = problem.states[i].name;
    if (model.delays.sensors[i] > 0) delays.push_back(text("{} {:.4g} s", name, model.delays.sensors[i]));
    noises.push_back(text("{} {:.2g}", name, model.noise.sensors[i]));
    errors.push_back(text("{} {:.2g}%", name, 100 * best.forecasts.errors(Eigen::last, s++)));
  }
  return {best.description, "dead time: " + (delays.empty() ? "none" : join(delays)),
          "sensor noise, rms: " + join(noises),
          text("error of forecasts {:.3g} s ahead, of each sensor's spread: {}", identification.horizon, join(errors))};
}

std::string sections_text(const std::vector<Section>& sections) {
  std::string result;
  for (const auto& [heading, lines] : sections) result += text("{:<9}{}\n", heading, join(lines, "\n         "));
  return result;
}

Json margins_json(const Margins& margins, double activity) {
  return {{"gain", {margins.gain.low, margins.gain.high}},
          {"phase_degrees", margins.phase},
          {"delay", margins.delay},
          {"noise_rms", activity}};
}

Matrix input_columns(const Simulation& simulation, const Problem& problem) {
  return simulation.trajectory.middleCols(1 + problem.state_count(), problem.input_count());
}

}  // namespace

std::vector<int> modelled_states(const Policy& policy) {
  std::vector<int> states;
  for (int i = 0; i < policy.problem.state_count(); ++i)
    if (!policy.model || !is_unsensed(policy.problem.states[i])) states.push_back(i);
  return states;
}

std::vector<Section> summary_sections(const Identification& identification) {
  Lines others;
  for (const Structured& other : std::span(identification.structures).subspan(1))
    others.push_back(text("{}: {:.2f} times the errors{}", other.description,
                          std::exp(other.forecasts.score() - identification.structures[0].forecasts.score()),
                          other.is_plausible ? ", not ruled out" : ""));
  std::vector<Section> sections{
      {"logs", identification.notes}, {"model", model_lines(identification)}, {"others", others}};
  std::erase_if(sections, [](const Section& section) { return section.lines.empty(); });
  return sections;
}

std::string summary_text(const Identification& identification) {
  return sections_text(summary_sections(identification));
}

Json summary_json(const Identification& identification) {
  const Structured& best = identification.structures.front();
  const Model& model = best.model;
  const Problem& problem = identification.problem;
  Json json{{"model", best.description},
            {"step", identification.series.step},
            {"hidden_states", model.hidden.size()},
            {"input_delays", json_list(model.delays.inputs)},
            {"sensor_delays", json_list(model.delays.sensors)},
            {"horizon", identification.horizon},
            {"notes", identification.notes}};
  for (Index s = 0; const int i : model.sensors) {
    json["sensor_noise"][problem.states[i].name] = model.noise.sensors[i];
    json["forecast_errors"][problem.states[i].name] = best.forecasts.errors(Eigen::last, s++);
  }
  if (const auto& sparse = identification.sparse) {
    json["window_steps"] = sparse->shape.steps;
    json["held_out_errors"] = json_list(sparse->errors);
  }
  json["delay_rows"] =
      std::lround(model.delays.inputs.head(problem.input_count()).maxCoeff() / identification.series.step);
  json["derived_rates"] = Json::array();
  for (int i = 0; i < problem.state_count(); ++i)
    if (!problem.states[i].rate_of.empty() && std::ranges::count(model.sensors, i) == 0)
      json["derived_rates"].push_back(problem.states[i].name);
  return json;
}

// Under a refusal the model may be wrong, so nothing that follows from it is given as fact.
std::vector<Section> summary_sections(const Solution& solution) {
  const Verdict& verdict = solution.verdict;
  std::vector<Section> sections{{"verdict", {verdict.passed() ? "passed" : "REFUSED: " + verdict.refusal()}}};
  if (verdict.passed()) {
    const double period = solution.policy.period;
    sections.insert(sections.end(),
                    {{"control",
                      {text("{}{}", solution.chosen.empty() ? "" : solution.chosen + ", ",
                            period > 0 ? text("called every {:.4g} s", period) : "as continuous feedback")}},
                     {"checked", checked_lines(solution)},
                     {"margins", margin_lines(solution)},
                     {"limits", limit_lines(verdict)},
                     {"caution", verdict.cautions},
                     {"inputs", verdict.effects}});
  }
  if (solution.identification)
    std::ranges::move(summary_sections(*solution.identification), std::back_inserter(sections));
  if (verdict.passed())
    sections.insert(sections.end(), {{"actors", selection_lines(solution)}, {"gain", gain_lines(solution.policy)}});
  std::erase_if(sections, [](const Section& section) { return section.lines.empty(); });
  return sections;
}

std::string summary_text(const Solution& solution) {
  return sections_text(summary_sections(solution)) +
         text("{:<9}{:.2f} s on {}\n", "time", solution.seconds, solution.hardware);
}

Json summary_json(const Solution& solution) {
  const Verdict& verdict = solution.verdict;
  const Policy& policy = solution.policy;
  const auto if_passed = [&](const Json& value) { return verdict.passed() ? value : Json(); };
  Json json{{"passed", verdict.passed()},
            {"refusal", verdict.passed() ? Json() : Json(verdict.refusal())},
            {"cause", verdict.passed() ? Json() : Json(name_of(verdict.failure->cause))},
            {"method", policy.origin.method},
            {"iterations", policy.origin.iterations},
            {"period", policy.period},
            {"models", verdict.models},
            {"settled", if_passed(verdict.settled)},
            {"lqr_settled", if_passed(verdict.lqr_settled)},
            {"cost_ratio", if_passed(verdict.cost_ratio)},
            {"effects", verdict.effects},
            {"cautions", verdict.cautions},
            {"linear_gain", if_passed(json_rows(raw_gain(policy)))}};
  for (Index j = 0; const Margins& margins : verdict.margins) {
    json["margins"][policy.problem.inputs[j].name] = margins_json(margins, verdict.activity[j]);
    ++j;
  }
  for (const auto& [limit, room, kept] : verdict.approaches)
    json["limits"][limit.name] = {{"room", room}, {"kept", kept}};
  for (const State& state : policy.problem.states) json["region"][state.name] = {state.range->low, state.range->high};
  for (const Input& input : solution.design->problem.inputs) json["trim"][input.name] = *input.trim;
  for (const TrainedActor& candidate : solution.selection.candidates)
    json["contenders"].push_back({{"method", candidate.method},
                                  {"degree", degree_of(candidate)},
                                  {"settled", settled_share(candidate.costs)},
                                  {"score", candidate.excess},
                                  {"iterations", candidate.history.size()},
                                  {"converged", candidate.converged},
                                  {"chosen", is_chosen(solution, candidate)}});
  if (solution.identification) json["fit"] = summary_json(*solution.identification);
  json["hardware"] = solution.hardware;
  json["seconds"] = solution.seconds;
  return json;
}

std::string summary_text(const Simulation& simulation, const Problem& problem) {
  std::string result = text("cost     {:.7g}\nsettled  {}, after {:.4g} s\n", simulation.cost,
                            simulation.settled ? "yes" : "NO", simulation.trajectory(Eigen::last, 0));
  const Matrix u = input_columns(simulation, problem);
  for (int j = 0; j < problem.input_count(); ++j)
    result += text("{:<8} from {:.6g} to {:.6g}\n", problem.inputs[j].name, u.col(j).minCoeff(), u.col(j).maxCoeff());
  return result;
}

Json summary_json(const Simulation& simulation, const Problem& problem) {
  const Vector last = simulation.trajectory.bottomRows(1).transpose();
  const Matrix u = input_columns(simulation, problem);
  return {{"cost", simulation.cost},
          {"settled", simulation.settled},
          {"duration", last[0]},
          {"final_state", json_list(last.segment(1, problem.state_count()))},
          {"lowest_input", json_list(u.colwise().minCoeff())},
          {"highest_input", json_list(u.colwise().maxCoeff())}};
}

}  // namespace hjb
