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

/// The names that a formula may use: the parameters, the states with angles wrapped about the set point, and the
/// inputs if `u` is given.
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
Action saturate(const Problem& problem, int input, Expr v);

inline Exprs constants(const Vector& values) { return {values.begin(), values.end()}; }

/// The values of constant expressions.
Vector values(const Exprs& constants);

}  // namespace hjb
