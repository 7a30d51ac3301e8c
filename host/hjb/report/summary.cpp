#include "hjb/report/summary.hpp"

#include <nlohmann/json.hpp>

#include "hjb/base/text.hpp"

namespace hjb {
namespace {

int degree_of(const Contender& contender) {
  return contender.critic ? contender.critic->basis.degree() : contender.actor.basis.degree() + 1;
}

/// du/dx at the set point, in the user's units.
Matrix raw_gain(const Policy& policy) {
  return linear_gain(policy.problem, policy.actor) * policy.problem.box().cwiseInverse().asDiagonal();
}

std::string against_lqr(double ratio) {
  return text("{:.3g}% {} than", 100 * std::abs(ratio - 1), ratio <= 1 ? "less" : "more");
}

std::vector<std::string> contest_lines(const Solution& solution) {
  std::vector<std::string> lines;
  lines.reserve(solution.contenders.size());
  for (const Contender& contender : solution.contenders)
    lines.push_back(text("{:<18} {:>5.1f}% settle, score {:+.3f}%{}{}", label(contender),
                         100 * settled_share(contender.costs), 100 * contender.excess,
                         contender.converged ? "" : ", not converged",
                         &contender == &solution.contenders[solution.winner] ? "  <- chosen" : ""));
  return lines;
}

std::vector<std::string> gain_lines(const Policy& policy) {
  const Matrix gain = raw_gain(policy);
  std::vector<std::string> lines;
  for (int j = 0; const Input& input : policy.problem.inputs) {
    std::vector<std::string> terms;
    terms.reserve(gain.cols());
    for (int i = 0; const State& state : policy.problem.states)
      terms.push_back(text("{:+.4g} {}", gain(j, i++), state.name));
    lines.push_back(text("{}: {}", input.name, join(terms, "  ")));
    ++j;
  }
  return lines;
}

Matrix input_columns(const Simulation& simulation, const Problem& problem) {
  return simulation.trajectory.middleCols(1 + problem.state_count(), problem.input_count());
}

}  // namespace

std::string label(const Contender& contender) {
  return contender.method == "lqr" ? "LQR" : text("{}, degree {}", contender.method, degree_of(contender));
}

std::vector<Section> summary_sections(const Solution& solution) {
  const Verdict& verdict = solution.verdict;
  std::vector<std::string> region;
  for (const State& state : solution.plant->problem.states)
    region.push_back(text("{} from {:.4g} to {:.4g}", state.name, state.range->low, state.range->high));
  std::vector<Section> sections{
      {"verdict", {verdict.passed() ? "passed" : "REFUSED: " + verdict.refusal}},
      {"checked",
       {text("on the {} model, for {}", solution.fit ? "fitted" : "declared", join(region)),
        text("{:.1f}% of the starts there settle (LQR: {:.1f}%)", 100 * verdict.settled, 100 * verdict.lqr_settled),
        text("where both settle it costs {} saturated LQR", against_lqr(verdict.cost_ratio))}},
      {"caution", verdict.cautions},
      {"inputs", verdict.effects},
      {"logs", solution.fit ? solution.fit->notes : std::vector<std::string>()},
      {"contest", contest_lines(solution)},
      {"gain", gain_lines(solution.policy)}};
  std::erase_if(sections, [](const Section& section) { return section.lines.empty(); });
  return sections;
}

std::string summary_text(const Solution& solution) {
  std::string result;
  for (const auto& [heading, lines] : summary_sections(solution))
    result += text("{:<9}{}\n", heading, join(lines, "\n         "));
  return result + text("{:<9}{:.2f} s on {}\n", "time", solution.seconds, solution.hardware);
}

Json summary_json(const Solution& solution) {
  const Verdict& verdict = solution.verdict;
  const Policy& policy = solution.policy;
  Json json{{"passed", verdict.passed()},       {"refusal", verdict.passed() ? Json() : Json(verdict.refusal)},
            {"method", policy.origin.method},   {"iterations", policy.origin.iterations},
            {"settled", verdict.settled},       {"lqr_settled", verdict.lqr_settled},
            {"cost_ratio", verdict.cost_ratio}, {"effects", verdict.effects},
            {"cautions", verdict.cautions},     {"linear_gain", json_rows(raw_gain(policy))}};
  for (const State& state : solution.plant->problem.states)
    json["region"][state.name] = {state.range->low, state.range->high};
  for (const Input& input : policy.problem.inputs) json["trim"][input.name] = *input.trim;
  for (const Contender& contender : solution.contenders)
    json["contenders"].push_back({{"method", contender.method},
                                  {"degree", degree_of(contender)},
                                  {"settled", settled_share(contender.costs)},
                                  {"score", contender.excess},
                                  {"iterations", contender.history.size()},
                                  {"converged", contender.converged},
                                  {"chosen", &contender == &solution.contenders[solution.winner]}});
  if (const auto& fit = solution.fit)
    json["fit"] = {{"window_steps", fit->shape.steps},
                   {"delay_rows", fit->shape.delay},
                   {"step", fit->derived_rates.period},
                   {"derived_rates", fit->derived_rates.states},
                   {"held_out_errors", json_list(fit->evidence.errors)},
                   {"input_gains", json_list(fit->evidence.input_gains)},
                   {"input_shares", json_list(fit->evidence.input_shares)},
                   {"notes", fit->notes}};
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
