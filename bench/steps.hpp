// The workload `steps`: a fixed amount of rollout work, which bench/baseline_steps.py does in JAX.
#pragma once

#include "hjb/backend/backend.hpp"

namespace hjb::bench {

/// For one step of one run, the best of several repeats.
struct StepTime {
  double wall_us = kInfinity;
  double processor_us = kInfinity;  // of all threads together
};

struct StepsMeasurement {
  StepTime forward, with_costates;
  double mean_cost = 0;     // at the end of a run
  double costate_norm = 0;  // the root mean square of its gradient at the initial state
};

/// 62 Runge-Kutta steps of a quadrotor from each of `runs` initial states, under a cubic actor of 454 terms an input.
StepsMeasurement time_steps(Backend& backend, Index runs);

}  // namespace hjb::bench
