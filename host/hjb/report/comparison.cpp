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

/// Of each row of `states` from `point`, in scales, along the farthest axis.
Vector distances(const Problem& problem, const Matrix& states, const Vector& point) {
  const Matrix offsets = states.rowwise() - point.transpose();
  return (offsets * problem.box().cwiseInverse().asDiagonal()).cwiseAbs().rowwise().maxCoeff();
}

Simulation run_on(const Solution& solution, const Plant& plant, const Controller& controller, SimulateOptions options) {
  const Problem& problem = solution.policy.problem;
  const ExperimentPlan& plan = solution.trials->plan();
  options.duration = std::min(plan.duration, kMostSteps * (controller.period > 0 ? controller.period : plan.step));
  Simulation run = simulate(plant, controller, options, plan.step);
  auto states = run.trajectory.middleCols(1, problem.state_count());
  const Matrix within_a_turn = wrapped(problem, states);
  // Angles stay continuous, and are moved by whole turns: to end at the set point, or else to start within a turn.
  const Index anchor = run.settled ? states.rows() - 1 : 0;
  states.rowwise() += (within_a_turn.row(anchor) - states.row(anchor)).eval();
  const Vector distance = distances(problem, within_a_turn, problem.setpoint());
  const auto beyond = std::ranges::find_if(distance, [&](double scales) { return scales > plant.reach; });
  if (beyond != distance.end()) {
    run.trajectory.conservativeResize(beyond - distance.begin() + 1, Eigen::NoChange);
    run.settled = false;
  }
  return run;
}

/// When a run has all but settled.
double calming_time(const Problem& problem, const Simulation& run) {
  const Matrix states = run.trajectory.middleCols(1, problem.state_count());
  const Vector distance = distances(problem, states, states.bottomRows(1).transpose());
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
  const auto& listed = solution.policy.problem.controller.must_settle;
  const Choice typical = choose_initial_state(verdict.costs, verdict.lqr_costs);
  const Vector start =
      listed.empty() ? Vector(verdict.initial_states.row(typical.initial_state)) : to_vector(listed[0]);
  const char* reason = listed.empty() ? typical.reason : "the first state that must settle";
  Comparison result{start, reason, run_on(solution, plant, solution.controller, {start}),
                    run_on(solution, plant, solution.regulator, {start})};

  if (!result.lqr_run.settled) {  // it then starts on the same turn as the controller's run
    Matrix& trajectory = result.lqr_run.trajectory;
    const Matrix turns = (result.run.trajectory.row(0) - trajectory.row(0)).middleCols(1, start.size());
    trajectory.middleCols(1, start.size()).rowwise() += turns.row(0);
  }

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
