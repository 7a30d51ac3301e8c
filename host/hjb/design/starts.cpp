#include "hjb/design/starts.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "hjb/base/linalg.hpp"
#include "hjb/base/philox.hpp"
#include "hjb/base/statistics.hpp"
#include "hjb/control/actor.hpp"
#include "hjb/system/rest.hpp"

namespace hjb {
namespace {

constexpr double kHiddenSize = 0.2;  // of a hidden state's range, at the start of a run

Vector rest_of(const RegulatedPlant& plant, const Starts& starts, Index run) {
  return starts.rest.rows() > 0 ? Vector(starts.rest.row(run).head(plant.state_count())) : plant.rest;
}

/// The kinds of start that `global_starts` takes in turn, as offsets from rest.
class GlobalOffsets {
 public:
  GlobalOffsets(const RegulatedPlant& plant, std::uint64_t seed) : plant_(plant), seed_(seed) {
    const SingularValues parts = singular_values(plant.lqr.p);
    valleys_ = parts.v * parts.values.cwiseSqrt().cwiseInverse().asDiagonal();
  }

  /// For run number `run`, whose uniform start has the offset `anywhere`.
  Vector operator()(Index run, const Vector& anywhere) const {
    const double size = (1 + uniform(seed_ + 3, run, 0)) / 2;
    Vector near = size * size / 2 * anywhere;
    switch (run % 6) {
      case 0: return near;
      case 1: return valleys_.allFinite() ? Vector(size * along_a_valley(run)) : near;
      case 2: return near + usual_start(run);
      default: return slowed(run, anywhere, size * size);
    }
  }

 private:
  bool is_drawn(Index run, Index state, double chance) const {
    return (1 + uniform(seed_ + 5, run, state)) / 2 < chance;
  }

  /// A normal z with the covariance P^-1 lies along the valleys of the regulator's cost to go, z' P z.
  Vector along_a_valley(Index run) const {
    const Vector z =
        valleys_ * Vector::NullaryExpr(valleys_.cols(), [&](Index i) { return normal(seed_ + 4, run, i); });
    return z.cwiseProduct(plant_.problem.box()) / z.lpNorm<Eigen::Infinity>();
  }

  /// One that must settle, or with most angles that go round turned by half, as a pendulum hangs.
  Vector usual_start(Index run) const {
    const Problem& problem = plant_.problem;
    const std::vector<std::vector<double>>& listed = problem.controller.must_settle;
    Vector offset = Vector::Zero(problem.state_count());
    if (run % 12 == 2 && !listed.empty()) {
      const Vector x = to_vector(listed[run / 12 % listed.size()]);
      offset.head(x.size()) = x - plant_.rest.head(x.size());
      return offset;
    }
    for (Index i = 0; i < offset.size(); ++i)
      if (goes_round(problem.states[i]) && is_drawn(run, i, 0.75)) offset[i] = std::numbers::pi;
    return offset;
  }

  /// Which states are rates is not always known, so most of those that do not go round are drawn in.
  Vector slowed(Index run, Vector offset, double factor) const {
    for (Index i = 0; i < offset.size(); ++i)
      if (!goes_round(plant_.problem.states[i]) && is_drawn(run, i, 0.7)) offset[i] *= factor;
    return offset;
  }

  const RegulatedPlant& plant_;
  std::uint64_t seed_;
  Matrix valleys_;
};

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

Starts global_starts(const RegulatedPlant& plant, Draws draws, Index count) {
  const GlobalOffsets offsets(plant, draws.seed);
  Starts starts = draw_starts(plant, draws, count);
  for (Index run = 0; run < count; ++run) {
    const Vector rest = rest_of(plant, starts, run);
    starts.x.row(run) = rest + offsets(draws.first + run, starts.x.row(run).transpose() - rest);
  }
  return starts;
}

}  // namespace hjb
