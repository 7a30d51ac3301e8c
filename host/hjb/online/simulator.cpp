#include "hjb/online/simulator.hpp"

#include "hjb/expression/runge_kutta.hpp"

namespace hjb::online {
namespace {

/// From x and u, to the next x, the step's cost and the largest violation.
Program step_program(const Task& task) {
  const Problem& problem = task.problem;
  Graph graph;
  Exprs x = graph.inputs(problem.states.size());
  const Exprs u = graph.inputs(problem.inputs.size());
  Expr effort, violation;
  for (size_t j = 0; j < u.size(); ++j) effort += task.input_weights[j] * square(u[j] - task.trim[j]);
  for (const Limit& limit : task.limits) violation = max(violation, parse(limit.formula, symbols(problem, x, u)));

  const auto rates = [&](Exprs state) {
    state.pop_back();
    Exprs result = plant_dynamics(problem, task.warm_start, state, u);
    result.push_back(state_cost(problem, state) + effort);
    return result;
  };
  x.emplace_back(0);
  Exprs outputs = runge_kutta(rates, x, problem.online.step);
  outputs.push_back(violation);
  return graph.compile(outputs);
}

}  // namespace

Simulator::Simulator(const Task& task, const Vector& start)
    : states_(start.size()), step_(step_program(task)), inputs_(start.size() + task.trim.size()) {
  inputs_ << start, task.trim;
}

void Simulator::advance(std::span<const double> u) {
  std::ranges::copy(u, inputs_.data() + states_);
  const std::span<const double> outputs = step_(as_span(inputs_));
  std::ranges::copy(outputs.first(states_), inputs_.data());
  cost_ += outputs[states_];
  worst_violation_ = std::max(worst_violation_, outputs.back());
  violating_steps_ += outputs.back() > 1e-9;
}

}  // namespace hjb::online
