#include "hjb/design/training_step.hpp"

#include "hjb/design/knob.hpp"

namespace hjb {
namespace {

const double kLimitZone = knob("ZONE", 0.05);  // of a limit's span: how far inside it its cost begins

/// The governor keeps the limits where the loop is linear. Beyond that an actor must learn to, from this cost. At a
/// limit itself it is as large as the cost of the states at the ends of their ranges.
Expr limits_cost(const Problem& problem, const Exprs& x, const Exprs& u) {
  Expr sum;
  for (const Expr excess : excesses(problem, state_limits(problem), x, u)) sum += square(max(1 + excess / kLimitZone, 0));
  return cost_curvature(problem).trace() * sum;
}

}  // namespace

TrainingStep::TrainingStep(Graph& graph, Ports& ports, const RegulatedPlant& plant, Law law, bool prices_limits)
      : plant(plant), law(std::move(law)) {
    const bool tracks = !plant.problem.tracked().empty();
    conditions.setpoints = ports.add(graph, "setpoints", plant.problem.tracked().size());
    const Exprs rest = ports.add(graph, "rest", tracks ? plant.state_count() + plant.input_count() : 0);
    conditions.rest = tracks ? Rest{head(rest, plant.state_count()), {rest.begin() + plant.state_count(), rest.end()}}
                             : nominal_rest(plant);
    // This push stands for the friction that is left out, so that the plant can rest exactly.
    for (const Expr rate : plant.rates(conditions.rest.x, conditions.rest.u)) conditions.push.push_back(-rate);

    const auto control = [&](const Call& call) {
      applied = call.applied;
      const Actuation actuation = act(call.readings);
      if (!plant.problem.has_rate_limit()) return Command{actuation.u, {}, actuation.cost};
      return Command{rate_limited(plant.problem, actuation.u, applied, plant.period)};
    };
    const Expr duration = graph.parameters(1)[0];
    loop = close_loop(graph, ports, plant, {plant.period, 0, control}, conditions, duration);
    if (prices_limits) loop.cost += duration * limits_cost(plant.problem, loop.next_x, loop.u);
    cost_before = ports.add(graph, "cost", 1)[0];
    ports.set("cost", {cost_before + loop.cost});
  }

Actuation TrainingStep::act(const Exprs& x) {
    names = actor_symbols(plant.problem, x, conditions.rest, conditions.setpoints, applied);
    v = law(names);
    return saturated(plant.problem, v, conditions.rest.u);
  }

Expr TrainingStep::is_inside() const {
    Expr inside = less(cost_before + loop.cost, kInfinity);
    for (const Expr z : scaled_state(plant.problem, loop.next_x))
      inside = inside * less(square(z), plant.reach * plant.reach);
    return inside;
  }

Expr TrainingStep::tail_cost(const Exprs& x) const {
  const Exprs z = scaled_state(plant.problem, about_setpoint(plant.problem, x, conditions.rest.x));
  return dot(z, times(plant.lqr.p, z));
}

}  // namespace hjb
