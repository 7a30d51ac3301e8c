#include "hjb/identify/sensed.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"

namespace hjb {

Problem sensed_part(const Problem& problem) {
  Problem sensed = problem;
  for (State& state : sensed.states) state.dynamics.clear();
  std::erase_if(sensed.states, is_unsensed);
  for (State& state : sensed.states)
    if (sensed.find_state(state.rate_of) < 0) state.rate_of.clear();
  std::erase_if(sensed.states, is_unsensed);

  Graph graph;
  const Exprs x = graph.inputs(problem.states.size());
  const Symbols names = symbols(problem, x, graph.inputs(problem.inputs.size()));
  Expr needs = state_cost(problem, x);
  for (const Constraint& constraint : problem.constraints) needs += parse(constraint.expression, names);
  const Exprs slopes = gradient(needs, x);
  for (int i = 0; i < problem.state_count(); ++i)
    if (const State& state = problem.states[i]; sensed.find_state(state.name) < 0 && (state.limit || !slopes[i].is(0)))
      throw InputError(
          text("'{}' has a cost or a limit but no sensor, so logs cannot show it: solve from the declared "
               "dynamics, or write the cost and limits in what is measured",
               state.name));
  return sensed;
}

Problem with_sensed(Problem whole, const Problem& sensed) {
  for (State& state : whole.states) {
    const int i = sensed.find_state(state.name);
    state.range = i >= 0 ? sensed.states[i].range : state.range.value_or(Range{state.setpoint - 1, state.setpoint + 1});
    if (i >= 0) state.setpoint = sensed.states[i].setpoint;
  }
  whole.inputs = sensed.inputs;
  whole.disturbances = sensed.disturbances;
  return whole;
}

Model with_unsensed(const Model& model, const Problem& sensed, const Problem& whole, double step) {
  if (sensed.state_count() == whole.state_count()) return model;
  const Index n = whole.state_count() + std::ssize(model.hidden);
  Matrix place = Matrix::Zero(n, model.smooth.weights.rows());  // from the model's states to all
  for (int i = 0; i < sensed.state_count(); ++i) place(whole.find_state(sensed.states[i].name), i) = 1;
  place.bottomRightCorner(model.hidden.size(), model.hidden.size()).setIdentity();
  const Matrix place_visible = place.topLeftCorner(whole.state_count(), sensed.state_count());

  Model wide = model;
  wide.smooth.weights = place * model.smooth.weights;
  wide.friction.weights = place * model.friction.weights;
  for (int& sensor : wide.sensors) sensor = whole.find_state(sensed.states[sensor].name);
  wide.delays.sensors = place_visible * model.delays.sensors;
  wide.noise = {place_visible * model.noise.sensors, place * model.noise.process * place.transpose(),
                place * model.noise.loads};

  Basis& basis = wide.smooth.basis;
  for (int i = 0; i < whole.state_count(); ++i) {
    const State& state = whole.states[i];
    if (sensed.find_state(state.name) >= 0) continue;
    basis.terms.push_back({static_cast<int>(basis.factors.size())});
    basis.factors.push_back(offset_formula(state.name, state.setpoint));
    wide.smooth.weights.conservativeResizeLike(Matrix::Zero(n, basis.size()));
    wide.smooth.weights(i, basis.size() - 1) = -0.2 / step;
  }
  return wide;
}

}  // namespace hjb
