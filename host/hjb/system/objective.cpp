#include "hjb/system/objective.hpp"

#include "hjb/base/text.hpp"

namespace hjb {

Matrix cost_curvature(const Problem& problem) {
  const Vector box = problem.box();
  Matrix q =
      box.asDiagonal() * jacobian(problem, [&](const Exprs& x) { return gradient(state_cost(problem, x), x); }) / 2;
  if (!q.allFinite()) q.setZero();
  const Vector at_ends = Vector::NullaryExpr(box.size(), [&](Index i) {
    const Range range = *problem.states[i].range;
    Vector low = problem.setpoint();
    Vector high = low;
    low[i] = range.low;
    high[i] = range.high;
    return std::max(state_cost(problem, constants(low)).value(), state_cost(problem, constants(high)).value());
  });
  for (Index i = 0; i < box.size(); ++i)
    if (q(i, i) <= 0) q(i, i) = 1e-2 * at_ends[i] + 1e-12 * at_ends.maxCoeff();
  return q;
}

std::string costed_states(const Problem& problem) {
  std::vector<std::string> names;
  for (int i = 0; i < problem.state_count(); ++i)
    if (has_cost(problem, i)) names.push_back(text("'{}'", problem.states[i].name));
  return join(names);
}

Exprs about_setpoint(const Problem& problem, const Exprs& x, const Exprs& rest) {
  Exprs moved = x;
  for (size_t i = 0; i < x.size(); ++i) moved[i] += problem.states[i].setpoint - rest[i];
  return moved;
}

Expr inside_limits(const Input& input, Expr trim) {
  constexpr double kLeastRoom = 0.01;  // of the range, or of the nominal room if the range is endless
  const auto [low, high] = input.range;
  if (trim.is(*input.trim) && low < *input.trim && *input.trim < high) return trim;
  const double span = input.range.is_finite() ? input.range.width()
                                              : std::min(std::abs(*input.trim - low), std::abs(high - *input.trim));
  if (std::isfinite(low)) trim = max(trim, low + kLeastRoom * span);
  if (std::isfinite(high)) trim = min(trim, high - kLeastRoom * span);
  return trim;
}

std::vector<Limit> state_limits(const Problem& problem) {
  std::vector<Limit> limits;
  for (const State& state : problem.states) {
    const auto [low, high] = state.limit.value_or(Range());
    const double width = state.range->width();
    if (std::isfinite(low))
      limits.push_back({text("{} >= {:g}", state.name, low), text("{} - {}", low, state.name), width});
    if (std::isfinite(high))
      limits.push_back({text("{} <= {:g}", state.name, high), offset_formula(state.name, high), width});
  }
  // A constraint's span is how much it changes across the ranges, to first order, or else its room at the set point.
  for (const auto& [formula] : problem.constraints) {
    const auto excess = [&](const Exprs& x) {
      return Exprs{parse(formula, symbols(problem, x, constants(problem.trim())))};
    };
    const double room = std::abs(excess(constants(problem.setpoint()))[0].value());
    const double slope = jacobian(problem, excess).cwiseAbs().sum();
    limits.push_back({formula + " <= 0", formula, 2 * std::max({room, std::isfinite(slope) ? slope : 0, 1e-300})});
  }
  return limits;
}

Exprs excesses(const Problem& problem, const std::vector<Limit>& limits, const Exprs& x, const Exprs& u) {
  const Symbols names = symbols(problem, x, u);
  Exprs shares;
  for (const Limit& limit : limits) shares.push_back(parse(limit.formula, names) / limit.span);
  return shares;
}

Expr distance_from(const Plant& plant, const Exprs& x, const Exprs& rest) {
  Expr distance;
  for (const Expr z : head(scaled_state(plant.problem, about_setpoint(plant.problem, x, rest)), plant.visible))
    distance = max(distance, select(is_finite(z), abs(z), kInfinity));
  return distance;
}

}  // namespace hjb
