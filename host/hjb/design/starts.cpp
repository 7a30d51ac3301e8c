#include "hjb/design/starts.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "hjb/base/linalg.hpp"
#include "hjb/base/philox.hpp"
#include "hjb/base/statistics.hpp"
#include "hjb/control/actor.hpp"
#include "hjb/design/knob.hpp"
#include "hjb/system/rest.hpp"

namespace hjb {
namespace {

constexpr double kHiddenSize = 0.2;  // of a hidden state's range, at the start of a run

Vector rest_of(const RegulatedPlant& plant, const Starts& starts, Index run) {
  return starts.rest.rows() > 0 ? Vector(starts.rest.row(run).head(plant.state_count())) : plant.rest;
}

}  // namespace

Starts Starts::last(Index count) const {
  const auto rows = [&](const Matrix& table) { return Matrix(table.bottomRows(std::min(count, table.rows()))); };
  return {rows(x), rows(u), rows(setpoints), rows(rest)};
}

Starts Starts::rows(const std::vector<Index>& runs) const {
  const auto pick = [&](const Matrix& table) { return table.rows() > 0 ? Matrix(table(runs, Eigen::all)) : table; };
  return {pick(x), pick(u), pick(setpoints), pick(rest)};
}

Matrix draw_states(const Problem& problem, Draws draws, Index count, double size) {
  return Matrix::NullaryExpr(count, problem.state_count(), [&](Index run, Index i) {
    const State& state = problem.states[i];
    const double x =
        std::lerp(state.range->low, state.range->high, (1 + uniform(draws.seed, draws.first + run, i)) / 2);
    return std::lerp(state.setpoint, x, size);
  });
}

Starts draw_starts(const RegulatedPlant& plant, Draws draws, Index count) {
  const Problem& problem = plant.problem;
  const Index n = plant.state_count();
  const Index hidden = n - plant.own_states;
  Starts starts{draw_states(problem, draws, count)};
  starts.x.rightCols(hidden) =
      (kHiddenSize * starts.x.rightCols(hidden)).rowwise() + plant.rest.tail(hidden).transpose();
  const std::vector<int> tracked = problem.tracked();
  if (tracked.empty()) return starts;

  const RestSolver solver(plant);
  const auto draw_setpoints = [&](std::uint64_t seed) {
    return Matrix::NullaryExpr(count, std::ssize(tracked),
                               [&](Index run, Index k) {
                                 const Range range = *problem.states[tracked[k]].track;
                                 return std::lerp(range.low, range.high, (1 + uniform(seed, draws.first + run, k)) / 2);
                               })
        .eval();
  };
  starts.setpoints = draw_setpoints(draws.seed + 1);
  starts.rest = solver.find_all(starts.setpoints);
  const Matrix before = solver.find_all(draw_setpoints(draws.seed + 2));
  starts.u = before.rightCols(plant.input_count());
  for (Index run = 0; run < count; ++run)
    if (run % 4 > 0) starts.x.row(run) = before.row(run).head(n);
  return starts;
}

Starts training_starts(const RegulatedPlant& plant, Draws draws, Index count) {
  Starts starts = draw_starts(plant, draws, count);
  for (Index run = 0; run < count / 4; ++run)
    starts.x.row(run) = (starts.x.row(run) + rest_of(plant, starts, run).transpose()) / 2;
  return starts;
}

// A normal z with the covariance P^-1 lies along the valleys of the regulator's cost to go, z' P z.
Starts global_starts(const RegulatedPlant& plant, Draws draws, Index count) {
  const Index n = plant.state_count();
  const SingularValues parts = singular_values(plant.lqr.p);
  const Matrix valleys = parts.v * parts.values.cwiseSqrt().cwiseInverse().asDiagonal();
  Starts starts = draw_starts(plant, draws, count);
  for (Index run = 0; run < count; ++run) {
    const Vector rest = rest_of(plant, starts, run);
    const double size = (1 + uniform(draws.seed + 3, draws.first + run, 0)) / 2;
    Vector offset = starts.x.row(run).transpose() - rest;
    if (run % 6 == 0) {  // near the set point
      offset *= size / 2;
    } else if (run % 6 == 1) {  // in a valley
      const Vector z = valleys * Vector::NullaryExpr(n, [&](Index i) { return normal(draws.seed + 4, draws.first + run, i); });
      if (z.allFinite()) offset = size / z.lpNorm<Eigen::Infinity>() * z.cwiseProduct(plant.problem.box());
    } else if (run % 6 == 2) {  // hanging, or with some links upright
      offset *= size * size / 2;
      for (Index i = 0; i < n; ++i)
        if (goes_round(plant.problem.states[i]) && uniform(draws.seed + 5, draws.first + run, i) > -0.5) offset[i] += std::numbers::pi;
    } else {  // at any angle, and otherwise often near rest
      for (Index i = 0; i < n; ++i) {
        const bool is_spared = goes_round(plant.problem.states[i]) || (1 + uniform(draws.seed + 5, draws.first + run, i)) / 2 < knob("SPARED", 0.3);
        if (!is_spared) offset[i] *= size * size;
      }
    }
    starts.x.row(run) = rest + offset;
  }
  return starts;
}

}  // namespace hjb
