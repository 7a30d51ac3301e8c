// One run of the closed loop, a step at a time, under conditions that its caller may change between steps.
#pragma once

#include "hjb/system/closed_loop.hpp"

namespace hjb {

class Simulator {
 public:
  /// `step` is the seconds of a step under continuous feedback. The controller takes `setpoints` set points.
  Simulator(const Plant& plant, const Controller& controller, double step, Index setpoints);

  /// Starts a run from x, with the inputs and disturbances at `drives` until then, and the controller's memory empty.
  void start(const Vector& x, const Vector& drives);

  /// The conditions "setpoints", "disturbances", "push", "rest x", "rest u", "noise" and "injection", or the state "x".
  auto operator[](const std::string& name) { return ports_.of(state_, name); }

  /// Calls the controller, and moves the plant on.
  void advance();

  /// Of the step that `advance` took.
  auto readings() const { return observed_.head(readings_); }
  auto inputs() const { return observed_.segment(readings_, plant_.input_count()); }
  double cost() const { return observed_.tail(2)[0]; }
  /// From the point of rest, in scales, at its end.
  double distance() const { return observed_.tail(2)[1]; }

  double step() const { return step_; }

 private:
  const Plant& plant_;
  double step_;
  Index readings_ = 0;
  Ports ports_;
  Evaluator evaluate_;
  Matrix state_;  // one row
  Vector observed_;
};

}  // namespace hjb
