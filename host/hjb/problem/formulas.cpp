#include "hjb/problem/formulas.hpp"

namespace hjb {
namespace {

/// For a bound of 1 and s >= 0. With t = tanh(s), the integral of artanh from 0 to t is s t + ln(1 - t^2) / 2. Above
/// s = 1, where 1 - t^2 cancels, the same is s t - ln cosh(s), and ln cosh(s) = s + ln(1 + m / 2) with m = e^-2s - 1.
Action unit_tanh(Expr s) {
  const Expr m = apply(Op::expm1, -2 * s);
  const Expr t = -m / (2 + m);
  const Expr small = less(s, 1);
  const Expr logarithm = apply(Op::log1p, select(small, -square(t), m / 2));
  return {t, 1 - square(t), s * t + select(small, logarithm / 2, -(s + logarithm))};
}

/// t = s / sqrt(1 + s^2), which needs no transcendental function. The integral of its inverse is 1 - sqrt(1 - t^2), or
/// t s / (1 + root) without the cancellation.
Action unit_algebraic(Expr s) {
  const Expr root = sqrt(1 + square(s));
  const Expr t = s / root;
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
  if (u.empty()) return table;
  auto next = u.begin();
  for (const Input& input : problem.inputs) table[input.name] = *next++;
  for (const Disturbance& disturbance : problem.disturbances) {
    const double nominal = disturbance.range ? disturbance.nominal() : 0;
    table[disturbance.name] = next != u.end() ? *next++ : nominal;
  }
  return table;
}

Expr state_cost(const Problem& problem, const Exprs& x) { return parse(problem.cost.state, symbols(problem, x)); }

Exprs declared_dynamics(const Problem& problem, const Exprs& x, const Exprs& u) {
  const Symbols table = symbols(problem, x, u);
  Exprs rates;
  for (const State& state : problem.states) rates.push_back(parse(state.dynamics, table));
  return rates;
}

Action saturate(const Problem& problem, int input, Expr v, Expr trim) {
  const Input& actuator = problem.inputs[input];
  const auto [low, high] = actuator.range;
  const Action unbounded{v, 1, actuator.weight * square(v)};
  if (std::isinf(low) && std::isinf(high)) return unbounded;

  // The bound carries v's sign, so that s >= 0 without an abs, whose derivative at 0 would be wrong.
  const Expr lower = std::isinf(low) ? -1 : low - trim;
  const Expr upper = std::isinf(high) ? 1 : high - trim;
  const Expr negative = less(v, 0);
  const auto by_side = [&](auto of_bound) { return select(negative, of_bound(lower), of_bound(upper)); };
  const Expr s = v * by_side([](Expr bound) { return 1 / bound; });
  const Action unit = problem.solver.saturation == "tanh" ? unit_tanh(s) : unit_algebraic(s);
  const Action bounded{unit.offset * by_side([](Expr bound) { return bound; }), unit.slope,
                       unit.cost * by_side([&](Expr bound) { return 2 * actuator.weight * bound * bound; })};
  const Expr is_free = select(negative, std::isinf(low), std::isinf(high));
  return {select(is_free, unbounded.offset, bounded.offset), select(is_free, unbounded.slope, bounded.slope),
          select(is_free, unbounded.cost, bounded.cost)};
}

// With t = (u - trim) / bound, the integral of the inverse of the unit saturation is
// ((1 + t) ln(1 + t) + (1 - t) ln(1 - t)) / 2 for tanh, and 1 - sqrt(1 - t^2) for the algebraic one.
Expr input_cost(const Problem& problem, int input, Expr u, Expr trim) {
  constexpr double kNearlyOne = 1 - 1e-9;  // the slope is infinite at the limit itself
  const Input& actuator = problem.inputs[input];
  const auto [low, high] = actuator.range;
  const Expr offset = u - trim;
  const Expr negative = less(offset, 0);
  const Expr bound = select(negative, std::isinf(low) ? -1 : low - trim, std::isinf(high) ? 1 : high - trim);
  const Expr t = min(offset / bound, kNearlyOne);
  const Expr doubled = problem.solver.saturation == "tanh"
                           ? (1 + t) * apply(Op::log1p, t) + (1 - t) * apply(Op::log1p, -t)
                           : 2 * square(t) / (1 + sqrt(1 - square(t)));
  const Expr is_free = select(negative, std::isinf(low), std::isinf(high));
  return actuator.weight * select(is_free, square(offset), square(bound) * doubled);
}

bool has_cost(const Problem& problem, int i) {
  Graph graph;
  const Exprs x = graph.inputs(problem.states.size());
  return !gradient(state_cost(problem, x), x)[i].is(0);
}

Exprs times(const Matrix& a, std::span<const Expr> x) {
  Exprs product(a.rows());
  for (Index i = 0; i < a.rows(); ++i)
    for (Index k = 0; k < a.cols(); ++k) product[i] += a(i, k) * x[k];
  return product;
}

Vector values(const Exprs& constants) {
  Vector result(constants.size());
  std::ranges::transform(constants, result.begin(), &Expr::value);
  return result;
}

}  // namespace hjb
