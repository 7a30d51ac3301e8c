// What a controller is to achieve: a cost about the point of rest, and limits on the states.
#pragma once

#include "hjb/system/plant.hpp"

namespace hjb {

/// A point of rest on the graph.
struct Rest {
  Exprs x, u;
};
inline Rest nominal_rest(const Plant& plant) { return {constants(plant.rest), constants(plant.problem.trim())}; }

/// The state that is as far from the nominal set point as x is from `rest`. The cost and the actor are written about
/// that set point, and move with the point of rest in this way.
Exprs about_setpoint(const Problem& problem, const Exprs& x, const Exprs& rest);

/// How far the problem's own states are from `rest`: the most, in scales.
Expr distance_from(const Plant& plant, const Exprs& x, const Exprs& rest);

/// A plant has settled when it stays this near its point of rest, which is about 1% of each range.
inline constexpr double kSettled = 0.02;

/// An input of rest, moved inside the input's limits so that there is room on both sides of it.
Expr inside_limits(const Input& input, Expr trim);

/// The Q of z' Q z. A state that has no curvature gets a small share of the cost at the ends of the ranges.
Matrix cost_curvature(const Problem& problem);

/// The quoted names of the states that the cost names.
std::string costed_states(const Problem& problem);

/// An end of a state's `limit`, or a [[constraint]].
struct Limit {
  std::string name;     // in words
  std::string formula;  // which must not be positive
  double span;          // of the formula over the ranges
};
std::vector<Limit> state_limits(const Problem& problem);

/// How far each limit is passed, as a share of its span; negative inside.
Exprs excesses(const Problem& problem, const std::vector<Limit>& limits, const Exprs& x, const Exprs& u);

}  // namespace hjb
