#include "hjb/control/governor.hpp"

#include "hjb/control/actor.hpp"

namespace hjb {
namespace {

constexpr int kSweeps = 2;
constexpr double kLinearAngle = 0.4;  // radians
// Of the largest squared effect of v on a limit. A time at which v has little effect then cannot ask for a huge one.
constexpr double kSoftness = 0.02;

/// A limit at one time ahead: `excess` + `normal` . v must not be positive.
struct HalfSpace {
  Expr excess;
  Exprs normal;
  Expr reach;  // normal' R^-1 normal, softened
};

/// The limit is linearised at the present state.
std::vector<HalfSpace> half_spaces(const std::vector<Matrix>& responses, Expr excess, const Exprs& slopes,
                                   const Exprs& offsets, const Vector& weights) {
  std::vector<HalfSpace> spaces;
  Expr largest;
  for (const Matrix& response : responses) {
    const Exprs row = times(response.transpose(), slopes);
    HalfSpace& space =
        spaces.emplace_back(HalfSpace{excess + dot(offsets, row), {row.end() - weights.size(), row.end()}});
    for (Index j = 0; j < weights.size(); ++j) space.reach += square(space.normal[j]) / weights[j];
    largest = max(largest, space.reach);
  }
  for (HalfSpace& space : spaces) space.reach += kSoftness * largest + 1e-30;
  return spaces;
}

/// The slopes of a limit with respect to x and u. They are constants wherever the limit is linear.
Exprs slopes_of(const Problem& problem, const Limit& limit, const Exprs& point) {
  constexpr double kNudge = 1e-3;  // in scales
  const auto excess = [&](const Exprs& at) {
    return excesses(problem, {limit}, head(at, problem.states.size()),
                    {at.begin() + problem.state_count(), at.end()})[0];
  };
  Graph graph;
  const Exprs anywhere = graph.inputs(point.size());
  Exprs slopes = gradient(excess(anywhere), anywhere);
  for (int k = 0; k < std::ssize(slopes); ++k) {
    if (slopes[k].is_constant()) continue;
    const double nudge = kNudge * (k < problem.state_count() ? problem.states[k].box() : 1);
    Exprs moved = point;
    moved[k] += nudge;
    slopes[k] = (excess(moved) - excess(point)) / nudge;
  }
  return slopes;
}

/// The linear loop says nothing of a pendulum that is down. This rises from 0 to 1 as an angle that goes round leaves
/// the set point; the actor alone then keeps the limits.
Expr doubt_at(const Problem& problem, const Exprs& offsets) {
  Expr squares;
  for (size_t i = 0; i < offsets.size(); ++i)
    if (goes_round(problem.states[i])) squares += square(offsets[i] / kLinearAngle);
  return 1 - 1 / (1 + square(square(squares)));
}

}  // namespace

// Each sweep projects v onto each half space in turn, in the metric of the inputs' weights. The nearest time comes
// last, and so has the last word.
Exprs Governor::operator()(const Problem& problem, const Exprs& x, const Rest& rest, Exprs v) const {
  if (responses.empty()) return v;
  Exprs offsets = about_setpoint(problem, x, rest.x);
  for (size_t i = 0; i < x.size(); ++i) offsets[i] = deviation(problem.states[i], offsets[i]);
  const Vector weights = problem.input_weights();
  const std::vector<Limit> limits = state_limits(problem);
  const Exprs now = excesses(problem, limits, x, rest.u);
  std::vector<std::vector<HalfSpace>> of_limits;
  of_limits.reserve(limits.size());
  for (Index k = 0; k < std::ssize(limits); ++k)
    of_limits.push_back(half_spaces(responses, now[k] + backoffs[k], slopes_of(problem, limits[k], joined(x, rest.u)),
                                    offsets, weights));

  const Exprs wanted = v;
  for (int sweep = 0; sweep < kSweeps; ++sweep)
    for (size_t time = 0; time < responses.size(); ++time)
      for (const std::vector<HalfSpace>& spaces : of_limits) {
        const auto& [excess, normal, reach] = spaces[time];
        const Expr violation = max(excess + dot(normal, v), 0);
        for (size_t j = 0; j < v.size(); ++j)
          v[j] = v[j] - violation * (normal[j] / (reach * weights[static_cast<Index>(j)]));
      }
  const Expr doubt = doubt_at(problem, offsets);
  for (size_t j = 0; j < v.size(); ++j) v[j] += doubt * (wanted[j] - v[j]);
  return v;
}

}  // namespace hjb
