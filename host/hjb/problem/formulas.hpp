// A problem's formulas on the expression graph. States x and inputs u are always in the user's own units.
#pragma once

#include <numbers>

#include "hjb/expression/parse.hpp"
#include "hjb/problem/problem.hpp"

namespace hjb {

inline constexpr double kTurn = 2 * std::numbers::pi;

/// x - setpoint, with an angle wrapped to within half a turn.
Expr deviation(const State& state, Expr x);

/// z = deviation / box.
Exprs scaled_state(const Problem& problem, const Exprs& x);

/// The names that a formula may use: the parameters, the states with angles wrapped about the set point, and, if `u` is
/// given, the inputs and the disturbances. `u` lists both in that order; disturbances that it lacks are nominal.
Symbols symbols(const Problem& problem, const Exprs& x, const Exprs& u = {});

/// Q(x).
Expr state_cost(const Problem& problem, const Exprs& x);

/// dx/dt as the problem declares it.
Exprs declared_dynamics(const Problem& problem, const Exprs& x, const Exprs& u);

/// What an actor's output v becomes.
struct Action {
  Expr offset;  // phi(v) = u - trim, strictly between the limits
  Expr slope;   // phi'(v)
  Expr cost;    // W = 2 r * (the integral of the inverse of phi from 0 to the offset)
};

/// Equations (6) and (11) of Luo et al., with a bound of its own on each side of the trim.
Action saturate(const Problem& problem, int input, Expr v, Expr trim);
inline Action saturate(const Problem& problem, int input, Expr v) {
  return saturate(problem, input, v, *problem.inputs[input].trim);
}

/// The same W as a function of u, for an input that did not come straight from an actor.
Expr input_cost(const Problem& problem, int input, Expr u, Expr trim);

/// Whether the cost names state `i`. If not, the state needs no set point.
bool has_cost(const Problem& problem, int i);

/// A x, on the graph.
Exprs times(const Matrix& a, std::span<const Expr> x);
inline Exprs head(const Exprs& list, size_t count) { return {list.begin(), list.begin() + count}; }
inline Exprs joined(Exprs first, std::span<const Expr> second) {
  append(first, second);
  return first;
}

inline Exprs constants(const Vector& values) { return {values.begin(), values.end()}; }

/// The values of constant expressions.
Vector values(const Exprs& constants);

}  // namespace hjb
