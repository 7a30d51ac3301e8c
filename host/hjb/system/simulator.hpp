// One run of the closed loop, a step at a time, under conditions that its caller may change between steps.
#pragma once

#include <cstdint>

#include "hjb/system/closed_loop.hpp"

namespace hjb {

/// Whether a plant at this distance from its point of rest has settled, where a reading has the standard deviation
/// `noise`. Both are in scales, of which a range has about two.
inline bool is_settled(double distance, double noise) { return distance < kSettled + 3 * noise; }

class Simulator {
 public:
  /// `step` is the seconds of a step under continuous feedback. The controller takes `setpoints` set points.
  Simulator(const Plant& plant, const Controller& controller, double step, Index setpoints);

  /// Starts a run from x, with the inputs and disturbances at `drives` until then, and the controller's memory empty.
  void start(const Vector& x, const Vector& drives);

  /// The conditions "setpoints", "disturbances", "push", "rest x", "rest u", "noise" and "injection", or the state "x".
  auto operator[](const std::string& name) { return ports_.of(state_, name); }

  /// Gives the next readings Gaussian noise, whose standard deviation is `share` of each state's range. Each `number`
  /// has a draw of its own.
  void draw_noise(double share, std::uint64_t seed, std::uint64_t number);

  /// What the controller will read at the next step.
  std::span<const double> read() { return read_(ports_values()); }

  /// Calls the controller, and moves the plant on.
  void advance();

  /// Of the step that `advance` took.
  auto readings() const { return observed_.head(readings_); }
  auto inputs() const { return observed_.segment(readings_, plant_.input_count()); }
  double cost() const { return observed_.tail(2)[0]; }
  /// From the point of rest, in scales, at its end.
  double distance() const { return observed_.tail(2)[1]; }

  /// Whether it ended at its point of rest, to within that share of noise.
  bool has_settled(double noise) const { return is_settled(distance(), 2 * noise); }

  double step() const { return step_; }

 private:
  std::span<const double> ports_values() const { return {state_.data(), static_cast<size_t>(state_.size())}; }

  const Plant& plant_;
  double step_;
  Index readings_ = 0;
  Ports ports_;
  Evaluator evaluate_, read_;
  Matrix state_;  // one row
  Vector observed_;
};

}  // namespace hjb
