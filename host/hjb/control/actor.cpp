#include "hjb/control/actor.hpp"

#include <numbers>

namespace hjb {

bool goes_round(const State& state) { return state.angle && state.box() > 0.9 * std::numbers::pi; }

std::string setpoint_name(const Problem& problem, int i) {
  return problem.unused_name(problem.states[i].name + "_setpoint");
}

Symbols actor_symbols(const Problem& problem, const Exprs& x, const Rest& rest, const Exprs& setpoints,
                      const Exprs& applied) {
  Exprs last = constants(problem.trim());
  for (size_t j = 0; j < applied.size(); ++j) last[j] += applied[j] - rest.u[j];
  Symbols names = symbols(problem, about_setpoint(problem, x, rest.x), last);
  for (size_t k = 0; const int i : problem.tracked())
    names[setpoint_name(problem, i)] = setpoints.empty() ? problem.states[i].setpoint : setpoints[k++];
  return names;
}

// Where the input of rest lies beyond a limit, the excess goes to v, which then holds the input at that limit.
Actuation saturated(const Problem& problem, const Exprs& v, const Exprs& rest) {
  Actuation actuation;
  for (int j = 0; j < problem.input_count(); ++j) {
    const Expr trim = inside_limits(problem.inputs[j], rest[j]);
    const Action action = saturate(problem, j, v[j] + (rest[j] - trim), trim);
    actuation.u.push_back(trim + action.offset);
    actuation.cost += action.cost;
  }
  return actuation;
}

Exprs rate_limited(const Problem& problem, Exprs wanted, const Exprs& applied, double period, double epsilon) {
  for (int j = 0; j < problem.input_count(); ++j) {
    if (!problem.inputs[j].rate_limit || applied.empty()) continue;
    const double exact = *problem.inputs[j].rate_limit * period;
    const Expr step = max(exact - epsilon * (2 * exact + abs(applied[j])), exact / 2);
    wanted[j] = clamp(wanted[j], applied[j] - step, applied[j] + step);
  }
  return wanted;
}

}  // namespace hjb
