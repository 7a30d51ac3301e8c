// A log on one even clock, which is what identification works on.
#pragma once

#include "hjb/logs/log.hpp"

namespace hjb {

struct Series {
  Matrix values;  // the states, the inputs, then the disturbances; all finite
  std::vector<Run> runs;
  double step = 0;  // seconds between rows

  /// For each row and state. Where it is false, the sensor gave no reading, and the value only bridges the gap.
  Eigen::ArrayXX<bool> is_reading;
};

/// Unwraps angles within each run, and resamples to the log's step, keeping the area under each held input. A state
/// without a column is 0.
Series resample(const Problem& problem, const Log& log);

}  // namespace hjb
