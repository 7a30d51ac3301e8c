#include "hjb/problem/formulas.hpp"

namespace hjb {
namespace {

/// For a bound of 1 and s >= 0. The two forms of the cost are exact to rounding, below and above s = 1.
Action unit_tanh(Expr s) {
  const Expr m = apply(Op::expm1, -2 * s), t = -m / (2 + m), small = less(s, 1);
  const Expr logarithm = apply(Op::log1p, select(small, -square(t), m / 2));
  return {t, 1 - square(t), s * t + select(small, logarithm / 2, -(s + logarithm))};
}

/// s / sqrt(1 + s^2), which needs no transcendental function.
Action unit_algebraic(Expr s) {
  const Expr root = sqrt(1 + square(s)), t = s / root;
  return {t, 1 / (root * square(root)), t * s / (1 + root)};
}

}  // namespace

Expr deviation(const State& state, Expr x) {
  const Expr offset = x - state.setpoint;
  return state.angle ? offset - kTurn * apply(Op::round, offset / kTurn) : offset;
}

Exprs scaled_state(const Problem& problem, const Exprs& x) {
  Exprs z(x.size());
  for (size_t i = 0; i < x.size(); ++i) z[i] = deviation(problem.states[i], x[i]) / problem.states[i].box();
  return z;
}

Symbols symbols(const Problem& problem, const Exprs& x, const Exprs& u) {
  Symbols table(problem.parameters.begin(), problem.parameters.end());
  for (size_t i = 0; i < x.size(); ++i) {
    const State& state = problem.states[i];
    table[state.name] = state.angle ? state.setpoint + deviation(state, x[i]) : x[i];
  }
  for (size_t j = 0; j < u.size(); ++j) table[problem.inputs[j].name] = u[j];
  return table;
}

Expr state_cost(const Problem& problem, const Exprs& x) { return parse(problem.cost.state, symbols(problem, x)); }

Exprs declared_dynamics(const Problem& problem, const Exprs& x, const Exprs& u) {
  const Symbols table = symbols(problem, x, u);
  Exprs rates;
  for (const State& state : problem.states) rates.push_back(parse(state.dynamics, table));
  return rates;
}

Action saturate(const Problem& problem, int input, Expr v) {
  const Input& actuator = problem.inputs[input];
  const double below = actuator.range.low - *actuator.trim, above = actuator.range.high - *actuator.trim;
  const Action unbounded{v, 1, actuator.weight * square(v)};
  if (std::isinf(below) && std::isinf(above)) return unbounded;

  // The bound carries v's sign, so that s >= 0 without an abs, whose derivative at 0 would be wrong.
  const double lower = std::isinf(below) ? -1 : below, upper = std::isinf(above) ? 1 : above;
  const Expr negative = less(v, 0);
  const auto by_side = [&](auto of_bound) { return select(negative, of_bound(lower), of_bound(upper)); };
  const Expr s = v * by_side([](double bound) { return 1 / bound; });
  const Action unit = problem.solver.saturation == "tanh" ? unit_tanh(s) : unit_algebraic(s);
  const Action bounded{unit.offset * by_side([](double bound) { return bound; }), unit.slope,
                       unit.cost * by_side([&](double bound) { return 2 * actuator.weight * bound * bound; })};

  const Expr is_free = select(negative, std::isinf(below), std::isinf(above));
  return {select(is_free, unbounded.offset, bounded.offset), select(is_free, unbounded.slope, bounded.slope),
          select(is_free, unbounded.cost, bounded.cost)};
}

Vector values(const Exprs& constants) {
  Vector result(constants.size());
  std::ranges::transform(constants, result.begin(), &Expr::value);
  return result;
}

}  // namespace hjb
