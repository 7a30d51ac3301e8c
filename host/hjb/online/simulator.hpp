// The plant of a simulated episode. The learner never sees it.
#pragma once

#include "hjb/online/task.hpp"

namespace hjb::online {

/// Takes one RK4 step for each of the learner's, with the input held, and integrates the cost with it.
class Simulator {
 public:
  /// The plant is the task's declared dynamics, or else its warm start's model.
  Simulator(const Task& task, const Vector& start);

  void advance(std::span<const double> u);

  std::span<const double> state() const { return as_span(inputs_).first(states_); }
  double cost() const { return cost_; }
  /// The most by which any step so far has broken a limit, at the state where its input was chosen.
  double worst_violation() const { return worst_violation_; }
  /// The steps that broke one by more than rounding.
  Index violating_steps() const { return violating_steps_; }

 private:
  size_t states_;
  Evaluator step_;
  Vector inputs_;  // of `step_`: x, then u
  double cost_ = 0, worst_violation_ = 0;
  Index violating_steps_ = 0;
};

}  // namespace hjb::online
