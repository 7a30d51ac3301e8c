#include "hjb/control/policy.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"
#include "hjb/control/actor.hpp"

namespace hjb {

Exprs StaticLaw::operator()(const Problem& problem, const Exprs& x) const {
  const Rest about{constants(rest.x), constants(rest.u)};
  return saturated(problem, governor(problem, x, about, actor(actor_symbols(problem, x, about))), about.u).u;
}

Plant plant_of(const Policy& policy) {
  if (policy.model) return fitted_plant(policy.problem, *policy.model);
  if (policy.problem.has_dynamics()) return declared_plant(policy.problem);
  throw InputError("there is nothing to simulate: the problem declares no dynamics, and the policy holds no model");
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
  if (!std::ranges::equal(problem.disturbances, own.disturbances, {}, &Disturbance::name, &Disturbance::name))
    throw InputError("the policy and the problem have different disturbances: solve again");
  for (int i = 0; i < own.state_count(); ++i)
    if (problem.states[i].setpoint != own.states[i].setpoint && has_cost(problem, i))
      throw InputError(text("the policy holds '{}' at {}, but the problem's set point is {}: solve again",
                            own.states[i].name, own.states[i].setpoint, problem.states[i].setpoint));
}

Problem under_policy(Problem problem, const Policy& policy) {
  require_same_plant(problem, policy);
  for (int i = 0; State& state : problem.states) {
    const State& own = policy.problem.states[i++];
    state.range = state.range.value_or(*own.range);
    state.setpoint = own.setpoint;
    state.angle = own.angle;
    state.track = own.track;
  }
  for (int k = 0; Disturbance& disturbance : problem.disturbances)
    disturbance.range = policy.problem.disturbances[k++].range;
  for (int j = 0; Input& input : problem.inputs) {
    const Input& own = policy.problem.inputs[j++];
    if (!input.range.contains(own.range.low) || !input.range.contains(own.range.high))
      throw InputError(
          text("the policy drives '{}' within [{}, {}], beyond the problem's limits of [{}, {}]: solve again",
               input.name, own.range.low, own.range.high, input.range.low, input.range.high));
    input.range = own.range;
    input.trim = own.trim;
  }
  problem.solver.saturation = policy.problem.solver.saturation;
  return problem;
}

}  // namespace hjb
