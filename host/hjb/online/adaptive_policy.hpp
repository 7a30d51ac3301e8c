// A rig's policy, run whole from the real sensors, and corrected as the effect of its inputs changes.
#pragma once

#include "hjb/online/gain_estimator.hpp"
#include "hjb/online/method.hpp"

namespace hjb::online {

/// The same loop as `policy` closes around its model, for a plant on which each input u acts as
/// old trim + factor (u - trim) did on that model. The model takes that effect, and the actor's output is divided by
/// the factor, so the margins that were checked still hold.
Policy with_gains(Policy policy, const Vector& factors, const Vector& trims);

/// Between changes of the factors, this is the controller that `with_gains` exports. Its estimator takes up steady
/// errors of the model as loads, so there is no offset.
class AdaptivePolicy {
 public:
  /// Throws InputError unless `problem` is the policy's, with its limits.
  AdaptivePolicy(const Problem& problem, Policy policy);

  /// As Learner::step, which checks the sizes.
  std::span<const double> step(std::span<const double> readings, std::span<const double> setpoints,
                               std::span<const double> applied);
  /// Starts the estimate afresh at the next step, and holds the input until then.
  std::span<const double> restart();

  /// The warm start, corrected. Where a factor has changed and the plant has rested since, the input's trim moves too,
  /// so that the corrected model rests as the plant did.
  Policy policy() const;

  const Problem& problem() const { return problem_; }
  const Policy& warm_start() const { return warm_start_; }
  const Vector& gain_factors() const { return gains_.factors(); }
  /// Seconds until the loop and its estimator have both settled, roughly.
  double settling_time() const;
  std::uint64_t steps() const { return steps_; }
  StepStatus status() const { return status_; }
  /// Of the last readings of the sensors that the inputs hold, from their set points, in scales.
  double distance() const;
  /// The largest standard deviation of those, in scales.
  double noise() const;

  void keys(auto& key) {
    key("steps", steps_);
    key("gains", gains_);
    key("trims", trims_);
    key("memory", memory_);
    key("readings", readings_);
    key("setpoints", setpoints_);
    key("inputs", u_);
    key("present_rest", present_rest_);
    key("last_rest", last_rest_);
  }
  /// Makes the controller's program for the present factors. Call it after `keys` has read them.
  void rebuild();

 private:
  /// A stretch of steps in which the plant stayed settled at one set of set points.
  struct Stretch {
    Index steps = 0;
    Vector setpoints;
    Vector inputs, disturbances;  // their recent means

    void keys(auto& key) {
      key("steps", steps);
      key("setpoints", setpoints);
      key("inputs", inputs);
      key("disturbances", disturbances);
    }
  };

  void keep_finite(std::span<const double> readings, std::span<const double> setpoints);
  void watch_rest(std::span<const double> disturbances);
  void learn(std::span<const double> readings);
  Vector learned_trims() const;

  Problem problem_;
  Policy warm_start_;
  Plant plant_;            // the warm start's
  std::vector<int> held_;  // the sensors that the inputs hold, the tracked first
  Evaluator controller_;   // of `step_program`
  std::vector<double> arguments_;
  Vector effects_;  // workspace

  std::uint64_t steps_ = 0;
  GainEstimator gains_;
  Vector trims_;
  std::vector<double> memory_;   // the controller's; NaN stands for a lost reading
  Vector readings_, setpoints_;  // the last finite ones; the set points are within their `track`
  Vector u_;
  Stretch present_rest_;
  Stretch last_rest_;  // the latest since the factors changed that outlasted the estimator's transient, if any
  StepStatus status_ = StepStatus::ok;
};

}  // namespace hjb::online
