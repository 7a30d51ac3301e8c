#include "hjb/control/policy.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"

namespace hjb {

Exprs control(const Policy& policy, const Exprs& x) {
  const Problem& problem = policy.problem;
  Exprs u = policy.actor(symbols(problem, x));
  for (int j = 0; j < problem.input_count(); ++j) u[j] = *problem.inputs[j].trim + saturate(problem, j, u[j]).offset;
  return u;
}

Program guarded_controller(const Policy& policy, const std::vector<Range>& limits) {
  Graph graph;
  const Exprs x = graph.inputs(policy.problem.states.size());
  Exprs u = control(policy, x);
  Expr usable = 1;
  for (const Expr state : x) usable = usable * is_finite(state);
  for (size_t j = 0; j < u.size(); ++j) {
    const Input& input = policy.problem.inputs[j];
    const Range range = limits.empty() ? input.range : limits[j];
    u[j] = select(usable * is_finite(u[j]), u[j], *input.trim);
    if (std::isfinite(range.low)) u[j] = max(u[j], range.low);
    if (std::isfinite(range.high)) u[j] = min(u[j], range.high);
  }
  return graph.compile(u);
}

Program value_function(const Policy& policy) {
  Graph graph;
  return graph.compile(policy.critic(symbols(policy.problem, graph.inputs(policy.problem.states.size()))));
}

void require_same_plant(const Problem& problem, const Policy& policy) {
  const Problem& own = policy.problem;
  if (problem.state_names() != own.state_names() || problem.input_names() != own.input_names())
    throw InputError(text("the policy is for states ({}) and inputs ({}), but the problem has ({}) and ({})",
                          join(own.state_names()), join(own.input_names()), join(problem.state_names()),
                          join(problem.input_names())));
  for (int i = 0; i < own.state_count(); ++i)
    if (problem.states[i].setpoint != own.states[i].setpoint)
      throw InputError(text("the policy holds '{}' at {}, but the problem's set point is {}: solve again",
                            own.states[i].name, own.states[i].setpoint, problem.states[i].setpoint));
}

Problem under_policy(Problem problem, const Policy& policy) {
  require_same_plant(problem, policy);
  for (int i = 0; State& state : problem.states) {
    const State& own = policy.problem.states[i++];
    state.range = state.range.value_or(*own.range);
    state.angle = own.angle;
  }
  for (int j = 0; Input& input : problem.inputs) {
    const Input& own = policy.problem.inputs[j++];
    if (!input.range.contains(own.range.low) || !input.range.contains(own.range.high))
      throw InputError(
          text("the policy drives '{}' within [{}, {}], beyond the problem's limits of [{}, {}]: solve again",
               input.name, own.range.low, own.range.high, input.range.low, input.range.high));
    input.range = own.range, input.trim = own.trim;
  }
  problem.solver.saturation = policy.problem.solver.saturation;
  return problem;
}

}  // namespace hjb
