// The plant of a simulated episode: the closed loop that everything else simulates, opened at the controller.
#pragma once

#include <memory>

#include "hjb/online/learner.hpp"
#include "hjb/system/simulator.hpp"

namespace hjb::online {

class SimulatedPlant {
 public:
  /// The declared dynamics of the learner's problem, or else its warm start's model. The learner never sees them.
  explicit SimulatedPlant(const Learner& learner, const Vector& initial_state = {});

  /// Begins a run from this state of the problem's own, or if it is empty from rest.
  void start(const Vector& initial_state);

  /// What the learner is given now.
  std::span<const double> readings() { return loop_.read(); }
  /// Holds u for one of the learner's steps.
  void advance(std::span<const double> u);

  const Plant& plant() const { return *plant_; }
  Simulator& loop() { return loop_; }
  /// The problem's own states.
  Vector state() { return loop_["x"].leftCols(plant_->visible).transpose(); }
  /// Of the run so far.
  double cost() const { return cost_; }
  /// The most by which any step of it has broken a limit, at the state where its input was chosen.
  double worst_violation() const { return worst_violation_; }
  /// The steps that broke one by more than rounding.
  Index violating_steps() const { return violating_steps_; }

 private:
  std::shared_ptr<const Plant> plant_;  // shared, since a copy of the loop refers to it too
  Simulator loop_;
  Evaluator violation_;  // of (x, u)
  Vector point_;
  double cost_ = 0, worst_violation_ = 0;
  Index violating_steps_ = 0;
};

}  // namespace hjb::online
