#include "hjb/report/comparison.hpp"

#include "hjb/backend/cpu.hpp"

namespace hjb::report {
namespace {

constexpr Index kStarts = 256;
constexpr double kNearlyAll = 0.9;
constexpr double kClearShare = 0.02;  // of the starts, that one controller settles and the other does not
constexpr double kCalm = 0.015;       // of a run's largest distance from the set point
constexpr double kFailureTime = 3;    // in the slowest time constant: how long to show runs that both fail

struct Choice {
  Index start;
  const char* reason;
};

/// A typical start of the kind on which the two controllers differ most.
Choice choose_start(const Vector& costs, const Vector& lqr_costs) {
  std::vector<Index> both, won, lost, neither;
  for (Index k = 0; k < costs.size(); ++k) {
    const bool settles = std::isfinite(costs[k]), lqr_settles = std::isfinite(lqr_costs[k]);
    (settles ? (lqr_settles ? both : won) : (lqr_settles ? lost : neither)).push_back(k);
  }
  const auto median = [](std::span<Index> starts, const Vector& keys) {
    std::ranges::stable_sort(starts, {}, [&](Index k) { return keys[k]; });
    return starts[starts.size() / 2];
  };
  if (neither.size() > kNearlyAll * costs.size()) return {neither[0], "one of the many starts that neither settles"};
  const double lead = std::ssize(won) - std::ssize(lost), clear = both.empty() ? 0 : kClearShare * costs.size();
  if (lead > clear)
    return {median(won, costs), "a typical start of those that the controller settles and LQR does not"};
  if (-lead >= clear)
    return {median(lost, lqr_costs), "a typical start of those that LQR settles and the controller does not"};
  std::ranges::stable_sort(both, {}, [&](Index k) { return lqr_costs[k]; });
  return {median(std::span(both).subspan(both.size() * 3 / 4), costs.cwiseQuotient(lqr_costs)),
          "a typical start of the costliest quarter of those that both settle"};
}

/// Of each row of a run from the set point, in boxes, along the farthest axis.
Vector distances(const Problem& problem, const Simulation& run) {
  const Matrix offsets = run.trajectory.middleCols(1, problem.state_count()).rowwise() - problem.setpoint().transpose();
  return (offsets * problem.box().cwiseInverse().asDiagonal()).cwiseAbs().rowwise().maxCoeff();
}

void keep_rows(Simulation& run, Index rows) { run.trajectory.conservativeResize(rows, Eigen::NoChange); }

Simulation fly(const Solution& solution, const Expansion& actor, const Vector& start, double duration) {
  const Policy policy = on_checked_plant(solution, actor);
  Simulation run = simulate(policy.problem, policy, start, duration);
  auto states = run.trajectory.middleCols(1, start.size());
  states = wrapped(policy.problem, states);
  const Vector distance = distances(policy.problem, run);
  const auto beyond = std::ranges::find_if(distance, [&](double boxes) { return boxes > solution.plant->reach; });
  if (beyond != distance.end()) keep_rows(run, beyond - distance.begin() + 1), run.settled = false;
  return run;
}

/// When a run has all but settled.
double calming_time(const Problem& problem, const Simulation& run) {
  const Vector distance = distances(problem, run);
  const Eigen::ArrayXd times = run.trajectory.col(0);
  return (distance.array() > kCalm * distance.maxCoeff()).select(times, 0).maxCoeff();
}

}  // namespace

Policy on_checked_plant(const Solution& solution, const Expansion& actor) {
  Policy policy{solution.plant->problem, actor};
  if (solution.fit) {
    for (State& state : policy.problem.states) state.dynamics.clear();
    policy.model = Model{solution.fit->model.smooth, {}};
  }
  return policy;
}

Comparison compare_with_lqr(const Solution& solution) {
  const Plant& plant = *solution.plant;
  const Expansion &actor = solution.policy.actor, lqr = lqr_actor(plant);
  const Matrix starts = draw_starts(plant.problem, {}, kStarts);
  const auto backend = make_cpu_backend(1);
  const Context context{*backend};
  Comparison result{ClosedLoop(context, plant, actor.basis).costs(actor.weights, starts),
                    ClosedLoop(context, plant, lqr.basis).costs(lqr.weights, starts)};

  const auto [start, reason] = choose_start(result.costs, result.lqr_costs);
  result.start = starts.row(start), result.choice = reason;

  // The runs that settle say how long to show. The others would take long to give up, so they fly only that long.
  const std::array runs{std::tuple(&result.run, &actor, std::isfinite(result.costs[start])),
                        std::tuple(&result.lqr_run, &lqr, std::isfinite(result.lqr_costs[start]))};
  double end = 0;
  for (const auto& [run, pilot, settles] : runs) {
    if (!settles) continue;
    *run = fly(solution, *pilot, result.start, 0);
    end = std::max(end, 1.2 * calming_time(plant.problem, *run));
  }
  if (end == 0) end = kFailureTime / plant.slowest_rate();
  for (const auto& [run, pilot, settles] : runs) {
    if (!settles) *run = fly(solution, *pilot, result.start, end);
    keep_rows(*run, (run->trajectory.col(0).array() <= end).count());
  }
  return result;
}

Matrix wrapped(const Problem& problem, Matrix states) {
  for (int i = 0; i < problem.state_count(); ++i)
    if (const State& state = problem.states[i]; state.angle)
      for (double& x : states.col(i)) x = state.setpoint + values({deviation(state, x)})[0];
  return states;
}

}  // namespace hjb::report
