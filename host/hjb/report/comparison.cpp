#include "hjb/report/comparison.hpp"

#include "hjb/backend/cpu.hpp"

namespace hjb::report {
namespace {

constexpr double kMostSteps = 20'000;
constexpr double kNearlyAll = 0.9;
constexpr double kClearShare = 0.02;  // of the initial states, that one controller settles and the other does not
constexpr double kCalm = 0.015;       // of a run's largest distance from the set point
constexpr double kFailureTime = 3;    // in the slowest time constant: how long to show runs that both fail

struct Choice {
  Index initial_state;
  const char* reason;
};

/// A typical initial state of the kind on which the two controllers differ most.
Choice choose_initial_state(const Vector& costs, const Vector& lqr_costs) {
  std::vector<Index> both, won, lost, neither;
  for (Index k = 0; k < costs.size(); ++k) {
    const bool lqr_settles = std::isfinite(lqr_costs[k]);
    if (std::isfinite(costs[k]))
      (lqr_settles ? both : won).push_back(k);
    else
      (lqr_settles ? lost : neither).push_back(k);
  }
  const auto median = [](std::span<Index> numbers, const Vector& keys) {
    std::ranges::stable_sort(numbers, {}, [&](Index k) { return keys[k]; });
    return numbers[numbers.size() / 2];
  };
  if (neither.size() > kNearlyAll * costs.size())
    return {neither[0], "one of the many initial states that neither settles"};
  const double lead = std::ssize(won) - std::ssize(lost);
  const double clear = both.empty() ? 0 : kClearShare * costs.size();
  if (lead > clear) return {median(won, costs), "a typical one of those that the controller settles and LQR does not"};
  if (-lead >= clear)
    return {median(lost, lqr_costs), "a typical one of those that LQR settles and the controller does not"};
  std::ranges::stable_sort(both, {}, [&](Index k) { return lqr_costs[k]; });
  return {median(std::span(both).subspan(both.size() * 3 / 4), costs.cwiseQuotient(lqr_costs)),
          "a typical one of the costliest quarter of those that both settle"};
}

/// Of each row of a run from `point`, in scales, along the farthest axis.
Vector distances(const Problem& problem, const Simulation& run, const Vector& point) {
  const Matrix offsets = run.trajectory.middleCols(1, problem.state_count()).rowwise() - point.transpose();
  return (offsets * problem.box().cwiseInverse().asDiagonal()).cwiseAbs().rowwise().maxCoeff();
}

Simulation run_on(const Solution& solution, const Plant& plant, const Controller& controller, SimulateOptions options) {
  const Problem& problem = solution.policy.problem;
  const ExperimentPlan& plan = solution.trials->plan();
  options.duration = std::min(plan.duration, kMostSteps * (controller.period > 0 ? controller.period : plan.step));
  Simulation run = simulate(plant, controller, options, plan.step);
  auto states = run.trajectory.middleCols(1, problem.state_count());
  states = wrapped(problem, states);
  const Vector distance = distances(problem, run, problem.setpoint());
  const auto beyond = std::ranges::find_if(distance, [&](double scales) { return scales > plant.reach; });
  if (beyond != distance.end()) {
    run.trajectory.conservativeResize(beyond - distance.begin() + 1, Eigen::NoChange);
    run.settled = false;
  }
  return run;
}

/// When a run has all but settled.
double calming_time(const Problem& problem, const Simulation& run) {
  const Vector distance =
      distances(problem, run, run.trajectory.bottomRows(1).middleCols(1, problem.state_count()).transpose());
  const Eigen::ArrayXd times = run.trajectory.col(0);
  return (distance.array() > kCalm * distance.maxCoeff()).select(times, 0).maxCoeff();
}

void cut_at(Simulation& run, double end) {
  run.trajectory.conservativeResize((run.trajectory.col(0).array() <= end).count(), Eigen::NoChange);
}

}  // namespace

Comparison compare_with_lqr(const Solution& solution) {
  const Verdict& verdict = solution.verdict;
  const Plant& plant = solution.trials->models()[0].plant;
  const auto [number, reason] = choose_initial_state(verdict.costs, verdict.lqr_costs);
  const Vector start = verdict.initial_states.row(number);
  Comparison result{start, reason, run_on(solution, plant, solution.controller, {start}),
                    run_on(solution, plant, solution.regulator, {start})};

  double end = 0;
  for (const Simulation* run : {&result.run, &result.lqr_run})
    if (run->settled) end = std::max(end, 1.2 * calming_time(solution.policy.problem, *run));
  if (end == 0) end = kFailureTime / solution.design->slowest_rate();
  cut_at(result.run, end);
  cut_at(result.lqr_run, end);
  return result;
}

std::vector<Simulation> on_every_model(const Solution& solution, const SimulateOptions& options) {
  std::vector<Simulation> runs;
  for (const Trial& trial : solution.trials->models())
    runs.push_back(run_on(solution, trial.plant, solution.controller, options));
  const double end =
      std::max(1.5 * calming_time(solution.policy.problem, runs[0]), kFailureTime / solution.design->slowest_rate());
  for (Simulation& run : runs) cut_at(run, end);
  return runs;
}

Matrix wrapped(const Problem& problem, Matrix states) {
  for (int i = 0; i < states.cols(); ++i)
    if (const State& state = problem.states[i]; state.angle)
      for (double& x : states.col(i)) x = state.setpoint + values({deviation(state, x)})[0];
  return states;
}

}  // namespace hjb::report
