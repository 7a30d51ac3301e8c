#include "hjb/system/simulator.hpp"

#include "hjb/base/statistics.hpp"

namespace hjb {

Simulator::Simulator(const Plant& plant, const Controller& controller, double step, Index setpoints)
    : plant_(plant), step_(controller.period > 0 ? controller.period : step) {
  Graph graph;
  const Conditions conditions{
      .setpoints = ports_.add(graph, "setpoints", setpoints),
      .disturbances = ports_.add(graph, "disturbances", plant.problem.disturbances.size()),
      .push = ports_.add(graph, "push", plant.state_count()),
      .rest = {ports_.add(graph, "rest x", plant.state_count()), ports_.add(graph, "rest u", plant.input_count())},
      .noise = ports_.add(graph, "noise", plant.visible),
      .injection = ports_.add(graph, "injection", plant.input_count())};
  const LoopStep loop = close_loop(graph, ports_, plant, controller, conditions, step_);
  Exprs observed = joined(loop.readings, loop.u);
  append(observed, Exprs{loop.cost, distance_from(plant, loop.next_x, conditions.rest.x)});
  evaluate_ = Evaluator(graph.compile(joined(ports_.next(), observed)));
  read_ = Evaluator(graph.compile(loop.readings));
  readings_ = std::ssize(loop.readings);
  observed_.setZero(std::ssize(observed));
  state_.setZero(1, ports_.size());
}

void Simulator::start(const Vector& x, const Vector& drives) {
  const Problem& problem = plant_.problem;
  const std::vector<int> tracked = problem.tracked();
  state_.setZero();
  start_loop(ports_, plant_, x.transpose(), drives.transpose(), state_);
  (*this)["setpoints"].leftCols(tracked.size()) = problem.setpoint()(tracked).transpose();
  (*this)["disturbances"] = drives.tail(problem.disturbance_count()).transpose();
  (*this)["rest x"] = plant_.rest.transpose();
  (*this)["rest u"] = problem.trim().transpose();
}

void Simulator::draw_noise(double share, std::uint64_t seed, std::uint64_t number) {
  for (int i = 0; i < plant_.visible && share > 0; ++i)
    (*this)["noise"](0, i) = share * plant_.problem.states[i].range->width() * normal(seed, number, i);
}

void Simulator::advance() {
  const std::span<const double> results = evaluate_(ports_values());
  std::ranges::copy(results.first(state_.size()), state_.data());
  std::ranges::copy(results.last(observed_.size()), observed_.data());
}

}  // namespace hjb
