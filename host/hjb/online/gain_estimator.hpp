// Learns by what factor each input's effect differs from a policy's model, from the errors of that policy's estimator.
#pragma once

#include <cstdint>

#include "hjb/control/policy.hpp"

namespace hjb::online {

/// A prediction-error fit. The estimator is a filter of the readings and the inputs, so if it is given each input's
/// distance from its trim times a factor k, its residuals are e(k) = e(1) + S (k - 1). One more copy of it for each
/// input gives a column of S. The factors are those that minimise the sum of |e(k)|^2, with old residuals forgotten.
///
/// Under feedback, noise and loads can look like a change of gain. So a fit counts only if it explains most of the
/// residuals, and explains them much better than a load does.
class GainEstimator {
 public:
  explicit GainEstimator(const Policy& policy);

  /// Takes a call's readings, and the inputs of the period before it. True if the factors have changed.
  bool observe(std::span<const double> readings, const Vector& applied);
  /// The next readings do not follow the last.
  void restart();

  const Vector& factors() const { return factors_; }
  /// How many calls the estimator takes to explain a step of a load.
  Index settling_steps() const { return settling_steps_; }

  void keys(auto& key) {
    key("factors", factors_);
    key("memory", memory_);
    key("steps", steps_);
    key("moments", moments_);
  }

 private:
  std::span<const double> find_residuals(std::span<const double> readings, const Vector& applied);
  void calibrate(const Plant& plant);
  double squared_residuals(const Vector& factors) const;
  bool review();

  Evaluator filters_;  // (memory, readings, applied) -> (memory, [e(1) S])
  std::vector<double> arguments_;
  Index sensors_ = 0, settling_steps_ = 0;
  Vector least_information_;  // on each factor: what a small step of its input gives

  Vector factors_;
  std::vector<double> memory_;  // of all the copies; NaN stands for a lost reading
  Index steps_ = 0;             // since the last restart
  Matrix moments_;              // [e(1) S]' [e(1) S], summed with forgetting
};

}  // namespace hjb::online
