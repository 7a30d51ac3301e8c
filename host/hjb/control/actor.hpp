// The HJB law about a point of rest, and the limits on what it asks for.
#pragma once

#include "hjb/system/objective.hpp"

namespace hjb {

/// Whether the state is an angle whose range is a whole turn.
bool goes_round(const State& state);

/// The name by which an actor knows the set point of tracked state `i`.
std::string setpoint_name(const Problem& problem, int i);

/// The names that an actor's factors may use: each state as if the point of rest were the nominal set point, each
/// input for its last value likewise, and each tracked state's set point. Empty lists are nominal.
Symbols actor_symbols(const Problem& problem, const Exprs& x, const Rest& rest, const Exprs& setpoints = {},
                      const Exprs& applied = {});

struct Actuation {
  Exprs u;
  Expr cost;  // W
};

/// u = rest + phi(v), within the inputs' ranges but for rounding.
Actuation saturated(const Problem& problem, const Exprs& v, const Exprs& rest);

/// The inputs nearest to `wanted` that the rate limits allow, `period` seconds after `applied`. A step is shortened by
/// what rounding to `epsilon` could add to it.
Exprs rate_limited(const Problem& problem, Exprs wanted, const Exprs& applied, double period, double epsilon = 0);

}  // namespace hjb
