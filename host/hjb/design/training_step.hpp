// One step of the closed loop that actors are trained in, on the graph.
#pragma once

#include "hjb/control/actor.hpp"
#include "hjb/design/regulator.hpp"
#include "hjb/system/closed_loop.hpp"

namespace hjb {

/// The state is known exactly, so the estimator and the predictor have nothing to do and are left out.
struct TrainingStep {
  /// v, from the names that an actor takes.
  using Law = std::function<Exprs(const Symbols&)>;

  /// Adds its inputs to `ports`, and one parameter: the step's duration. With `prices_limits` the cost rises steeply
  /// near the states' limits.
  TrainingStep(Graph& graph, Ports& ports, const RegulatedPlant& plant, Law law, bool prices_limits);

  /// Also keeps the names and v.
  Actuation act(const Exprs& x);

  /// Whether the step ends with a finite cost, where the dynamics can be believed.
  Expr is_inside() const;

  /// The regulator's cost to go, which stands for the rest of a settled run.
  Expr tail_cost(const Exprs& x) const;

  /// What the cost to go depends on, before and after the step: the state and, if sampled, the last inputs.
  Exprs before() const { return joined(loop.x, applied); }
  Exprs after() const { return plant.period > 0 ? joined(loop.next_x, loop.u) : loop.next_x; }
  /// A sampled loop also carries the Hamiltonian's slope back, since it needs the costate after the step.
  size_t carried() const { return before().size() + applied.size(); }

  const RegulatedPlant& plant;
  Law law;
  Conditions conditions;
  Symbols names;
  Exprs applied, v;
  LoopStep loop;
  Expr cost_before;
};

}  // namespace hjb
