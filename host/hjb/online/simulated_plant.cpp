#include "hjb/online/simulated_plant.hpp"

#include "hjb/verify/simulate.hpp"

namespace hjb::online {
namespace {

Plant true_plant(const Learner& learner) {
  const Policy* policy = learner.warm_start();
  return policy ? plant_to_simulate(learner.problem(), *policy) : plant_as_declared(learner.problem());
}

/// A controller that applies what it is given after the set points. An actor-critic's loop has no delay, so it is run
/// as continuous feedback, whose cost is integrated with the state; its inputs cost d'Rd, as in the paper.
Controller passing_on(const Learner& learner) {
  const bool is_sampled = learner.adaptive_policy() != nullptr;
  const auto step = [is_sampled, inputs = learner.problem().inputs](const Call& call) {
    Command command{Exprs(call.setpoints.end() - std::ssize(inputs), call.setpoints.end())};
    if (is_sampled) return command;
    command.cost = 0;
    for (size_t j = 0; j < inputs.size(); ++j)
      *command.cost += inputs[j].weight * square(command.u[j] - *inputs[j].trim);
    return command;
  };
  return {is_sampled ? learner.period() : 0, 0, step};
}

Program violation_program(const Problem& problem) {
  Graph graph;
  const Exprs x = graph.inputs(problem.states.size());
  const Exprs u = graph.inputs(problem.inputs.size());
  Expr violation;
  const Symbols names = symbols(problem, x, u);
  for (const std::string& formula : range_formulas(problem)) violation = max(violation, parse(formula, names));
  for (const Limit& limit : state_limits(problem)) violation = max(violation, parse(limit.formula, names));
  return graph.compile(Exprs{violation});
}

}  // namespace

SimulatedPlant::SimulatedPlant(const Learner& learner, const Vector& initial_state)
    : plant_(std::make_shared<const Plant>(true_plant(learner))),
      loop_(*plant_, passing_on(learner), learner.period(),
            std::ssize(plant_->problem.tracked()) + plant_->input_count()),
      violation_(violation_program(learner.problem())),
      point_(plant_->visible + plant_->input_count()) {
  start(initial_state);
}

void SimulatedPlant::start(const Vector& initial_state) {
  Vector x = plant_->rest;
  x.head(initial_state.size()) = initial_state;
  loop_.start(x, nominal_drives(plant_->problem));
  cost_ = 0;
  worst_violation_ = 0;
  violating_steps_ = 0;
}

void SimulatedPlant::advance(std::span<const double> u) {
  constexpr double kRounding = 1e-9;
  const auto inputs = Vector::Map(u.data(), std::ssize(u));
  point_ << loop_["x"].leftCols(plant_->visible).transpose(), inputs;
  const double violation = violation_(as_span(point_))[0];
  worst_violation_ = std::max(worst_violation_, violation);
  violating_steps_ += violation > kRounding;

  loop_["setpoints"].rightCols(inputs.size()) = inputs.transpose();
  loop_.advance();
  cost_ += loop_.cost();
}

}  // namespace hjb::online
