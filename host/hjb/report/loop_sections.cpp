#include "hjb/base/text.hpp"
#include "hjb/report/chart/scale.hpp"
#include "hjb/report/comparison.hpp"
#include "hjb/report/sections.hpp"
#include "hjb/report/summary.hpp"
#include "hjb/system/rest.hpp"

namespace hjb::report {
namespace {

Chart cost_ratios(const Verdict& verdict) {
  const Vector& lqr_costs = verdict.lqr_costs;
  const Vector percents = lqr_costs.array().isFinite().select(100 * verdict.costs.cwiseQuotient(lqr_costs), kInfinity);
  const Range span = chart::extent(lqr_costs, true);
  return {text("Cost from {} initial states", percents.size()),
          {"LQR's cost", true},
          {"% of LQR's"},
          {dots(lqr_costs, percents, "both settle"), lqr_line(list({span.low, span.high}), list({100, 100}))}};
}

/// A chart for each state that costs, and each input. The other models are drawn faintly, under the best.
void add_runs(Page& page, const Solution& solution, const SimulateOptions& options) {
  const Problem& problem = solution.policy.problem;
  const std::vector<Simulation> runs = on_every_model(solution, options);
  std::vector<Chart> charts;
  const auto add = [&](Index column, Range limits) {
    Chart& chart = charts.emplace_back(Chart{runs[0].columns[column], {"time (s)"}, {}, {}, limits});
    chart.curves.push_back(
        {"best model", runs[0].trajectory.col(0), runs[0].trajectory.col(column), Mark::line, kOwnColour});
    for (const Simulation& run : std::span(runs).subspan(1))
      chart.curves.push_back({chart.curves.size() == 1 ? "other models" : "", run.trajectory.col(0),
                              run.trajectory.col(column), Mark::line, kFaintColour, true});
  };
  for (int i = 0; i < problem.state_count(); ++i)
    if (has_cost(problem, i) || problem.states[i].limit) add(1 + i, problem.states[i].limit.value_or(Range()));
  for (int j = 0; j < problem.input_count(); ++j) add(1 + problem.state_count() + j, problem.inputs[j].range);
  page.add_charts(charts);
}

/// The phase in degrees, with no jumps of a turn, and between -360 and 0 where the gain is nearest to 1.
Vector unwrapped_phase(const Eigen::VectorXcd& loop) {
  Vector phase = loop.array().arg() * 360 / kTurn;
  for (Index k = 1; k < phase.size(); ++k) phase[k] -= 360 * std::round((phase[k] - phase[k - 1]) / 360);
  Index crossover = 0;
  loop.array().abs().log().abs().minCoeff(&crossover);
  return phase.array() - 360 * std::ceil(phase[crossover] / 360);
}

}  // namespace

void add_step_responses(Page& page, const Solution& solution) {
  const Problem& problem = solution.policy.problem;
  const Plant& plant = solution.trials->models()[0].plant;
  if (const std::vector<int> tracked = problem.tracked(); !tracked.empty()) {
    const State& state = problem.states[tracked[0]];
    const Vector shares = (state.track->high > state.setpoint ? 1 : -1) * Vector::Unit(std::ssize(tracked), 0);
    const double target = setpoint_change(plant, 0 * shares, shares).setpoints[0];
    page.add_heading("A step of the set point",
                     text("{} is sent from {:.4g} to {:.4g}.", state.name, state.setpoint, target));
    add_runs(page, solution, {.setpoints = {{state.name, target}}});
  }
  const double load = solution.trials->load_size() * input_scales(plant.problem)[0];
  page.add_heading("A step of the load",
                   text("{:.3g} is added to {}, unknown to the controller.{}", load, problem.inputs[0].name,
                        solution.policy.estimator ? "" : " Without memory, it leaves an offset."));
  add_runs(page, solution, {.loads = {{problem.inputs[0].name, load}}});
}

void add_frequency_response(Page& page, const Solution& solution) {
  std::vector<Chart> charts;
  for (size_t j = 0; const Margins& margins : solution.verdict.margins) {
    const std::string& name = solution.policy.problem.inputs[j++].name;
    const Vector& frequencies = margins.frequencies;
    const auto level = [&](double value) {
      return Curve{"", list({frequencies[0], frequencies(Eigen::last)}), list({value, value}), Mark::dashed,
                   kGuideColour};
    };
    const auto margin = [](double value) { return std::isfinite(value) ? text("{:.3g}", value) : "any"; };
    charts.push_back({text("{}: gain (margins {:.2f} to {})", name, margins.gain.low, margin(margins.gain.high)),
                      {"rad/s", true},
                      {"", true},
                      {{"", frequencies, margins.loop.cwiseAbs(), Mark::line, kOwnColour}, level(1)}});
    charts.push_back({text("{}: phase (margin {} degrees)", name, margin(margins.phase)),
                      {"rad/s", true},
                      {"degrees", false, {-540, 180}},
                      {{"", frequencies, unwrapped_phase(margins.loop), Mark::line, kOwnColour}, level(-180)}});
  }
  if (charts.empty()) return;
  page.add_heading("The loop's frequency response",
                   "Near the set point, on the best model, opened at one input with the others closed.");
  page.add_charts(charts);
}

void add_failures(Page& page, const Solution& solution) {
  const Verdict& verdict = solution.verdict;
  const Problem& problem = solution.policy.problem;
  std::vector<Index> settling, failing;
  for (Index k = 0; k < verdict.costs.size(); ++k) (std::isfinite(verdict.costs[k]) ? settling : failing).push_back(k);
  if (verdict.costs.size() == 0) return;
  page.add_heading("Where it fails",
                   failing.empty()
                       ? text("It settles from all {} initial states that were tried.", settling.size())
                       : "Initial states within the ranges, two states at a time. Some may be beyond any controller.");
  std::vector<Chart> charts;
  const std::vector<int> states = modelled_states(solution.policy);
  for (size_t k = 0; k < states.size() && !failing.empty(); k += 2) {
    const size_t second = std::min(k + 1, states.size() - 1);
    const int up = states[second];
    const int across = states[std::max<size_t>(second, 1) - 1];
    const auto points = [&](const char* label, const std::vector<Index>& rows, const char* colour) {
      return Curve{label, verdict.initial_states(rows, across), verdict.initial_states(rows, up), Mark::points, colour};
    };
    charts.push_back({text("{} and {}", problem.states[across].name, problem.states[up].name),
                      {problem.states[across].name},
                      {problem.states[up].name},
                      {points("settles", settling, kFaintColour), points("fails", failing, kLqrColour)}});
  }
  page.add_charts(charts);
}

void add_closed_loop(Page& page, const Solution& solution) {
  if (solution.verdict.costs.size() == 0) return;
  const Problem& problem = solution.policy.problem;
  const Comparison comparison = compare_with_lqr(solution);
  const Simulation &own = comparison.run, &lqr = comparison.lqr_run;
  std::vector<Chart> charts;
  const auto add_column = [&](Index column, std::string title, Range limits = {}) {
    std::vector curves{own_line(own.trajectory.col(0), own.trajectory.col(column)),
                       lqr_line(lqr.trajectory.col(0), lqr.trajectory.col(column))};
    curves[0].strays = !own.settled;
    curves[1].strays = !lqr.settled;
    charts.push_back({std::move(title), {"time (s)"}, {}, curves, limits});
  };
  std::vector<std::string> start;
  for (const int i : modelled_states(solution.policy)) {
    const State& state = problem.states[i];
    start.push_back(text("{} = {:.3g}", state.name, comparison.start[i]));
    add_column(1 + i, state.name, state.limit.value_or(Range()));
  }
  Index column = 1 + problem.state_count();
  for (const Input& input : problem.inputs) add_column(column++, input.name, input.range);
  add_column(column, "Cost so far");
  if ((solution.verdict.costs + solution.verdict.lqr_costs).array().isFinite().any())
    charts.push_back(cost_ratios(solution.verdict));
  page.add_heading("Closed loop",
                   text("From {}: {}. The plant is {}. Red bands lie beyond a limit.{}", join(start), comparison.choice,
                        solution.trials->models()[0].name,
                        own.settled && lqr.settled ? "" : " A run that goes far outside the ranges is cut short."));
  page.add_charts(charts);
}

}  // namespace hjb::report
