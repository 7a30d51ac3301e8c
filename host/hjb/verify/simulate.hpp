// One closed-loop run of a policy.
#pragma once

#include "hjb/base/progress.hpp"
#include "hjb/control/policy.hpp"
#include "hjb/system/schedule.hpp"

namespace hjb {

struct SimulateOptions {
  Vector start{};       // the problem's states; empty for rest at the nominal set point
  double duration = 0;  // seconds; 0 runs until the state has settled after the last change, or clearly will not
  std::vector<Change> setpoints{};  // of tracked states
  /// Of an input, a load that adds to it, unknown to the controller; of a disturbance, its value.
  std::vector<Change> loads{};
  double noise = 0;  // the sensors' standard deviation, as a share of each state's range
  std::uint64_t seed = 1;
  Progress progress{};
};

struct Simulation {
  double cost = 0;                   // the integral of Q + W about the point of rest; infinite if the run diverged
  bool settled = false;              // it ended within 1% of the ranges of that point, or within the noise
  std::vector<std::string> columns;  // t, the states, the inputs, and the cost so far
  Matrix trajectory;                 // a row a step
};

/// Runs the policy's controller on the declared dynamics of `problem` or, without them, on the policy's model, with
/// their delays. Throws InputError.
Simulation simulate(const Problem& problem, const Policy& policy, const SimulateOptions& options);

inline Simulation simulate(const Problem& problem, const Policy& policy, const Vector& start, double duration = 0) {
  return simulate(problem, policy, SimulateOptions{start, duration});
}

/// The same for any plant and controller. `options.duration` must be given, and `step` is for continuous feedback.
Simulation simulate(const Plant& plant, const Controller& controller, const SimulateOptions& options, double step);

/// The plant that `simulate` runs, with the cost of `problem`, which must have its ranges and trims.
Plant plant_to_simulate(const Problem& problem, const Policy& policy);

}  // namespace hjb
