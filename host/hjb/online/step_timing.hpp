// How long the online learner takes over a step.
#pragma once

#include "hjb/online/learner.hpp"

namespace hjb::online {

struct StepTiming {
  Index steps = 0;
  double median_us = 0, p999_us = 0;  // the second is the 99.9th percentile
};

/// Times each call of `Learner::step` by the wall clock, whose own reading is included, in simulated episodes from
/// `start`.
StepTiming time_steps(const Problem& problem, const Vector& start, Method method = Method::automatic,
                      Index steps = 200'000);

}  // namespace hjb::online
