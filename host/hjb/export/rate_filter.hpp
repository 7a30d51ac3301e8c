// The causal filter that makes a policy's derived rates from the measured states, one sample at a time.
#pragma once

#include "hjb/control/policy.hpp"

namespace hjb {

/// Each rate is a backward difference through two equal first-order lags: s / (1 + s lag / 2)^2.
struct RateFilter {
  double period = 0;  // the logs' step, in seconds
  double lag = 0;     // in seconds, beyond the half period of the difference itself
  int memory = 0;     // how many numbers are carried from one sample to the next; all 0 before the first
  /// (x, memory, seconds since the last call) -> (x with its derived rates, memory).
  /// A rate is NaN if its sample is not finite or the time is not positive.
  Program step;
};

/// Empty if the policy has no derived rates.
std::optional<RateFilter> rate_filter(const Policy& policy);

}  // namespace hjb
