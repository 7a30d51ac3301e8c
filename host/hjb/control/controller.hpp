// A policy as the program that runs on the rig. The verdict, `simulate` and the exported code all use this one.
#pragma once

#include "hjb/control/policy.hpp"
#include "hjb/system/closed_loop.hpp"

namespace hjb {

/// The number format that a controller will run in.
struct Precision {
  std::vector<Range> limits{};  // the inputs' ranges, rounded inwards; empty for the exact ones
  double epsilon = std::numeric_limits<double>::epsilon();
};

/// Estimator, point of rest, predictor, actor, governor and limits. `plant` is the one that it was designed for.
Controller make_controller(const Plant& plant, const Expansion& actor, const Governor& governor,
                           const Estimator& estimator, double period, const Precision& precision = {});

/// A law that takes the readings as the exact state, called every `period` seconds or continuously.
Controller make_controller(const Problem& problem, const StaticLaw& law, double period,
                           const Precision& precision = {});

Controller make_controller(const Policy& policy, const Precision& precision = {});

/// (memory, readings, set points, applied inputs) -> (u, memory).
Program step_program(const Problem& problem, const Controller& controller);

/// The static law alone, x -> u. Its outputs are within their limits for every x, and are the trim where x or u is not
/// finite. Throws InputError if the policy has none.
Program guarded_controller(const Policy& policy, const Precision& precision = {});

/// A policy's controller with its memory: `controller_step` of the exported C, as an object. It never allocates after
/// it is made.
class RunningController {
 public:
  explicit RunningController(const Policy& policy);

  /// Call it once every `period()` seconds. `readings` holds each state, then each disturbance, with NaN for no
  /// reading; `setpoints` has one for each tracked state; `applied` is what the inputs really were in the last period,
  /// and if empty is what the last call returned. The result stays valid until the next call. Throws InputError if a
  /// size is wrong.
  std::span<const double> step(std::span<const double> readings, std::span<const double> setpoints = {},
                               std::span<const double> applied = {});

  /// Forgets the past, so that the next call starts the estimate afresh.
  void reset();

  double period() const { return period_; }

 private:
  double period_ = 0;
  size_t memory_ = 0, readings_, setpoints_, inputs_;
  Evaluator evaluate_;
  std::vector<double> arguments_;
};

}  // namespace hjb
