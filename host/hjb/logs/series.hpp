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

/// Ends a run at each row where one value lies far from all others of its column, and notes it.
void drop_glitches(const Problem& problem, Log& log);

/// Unwraps angles within each run, and resamples to the median step, keeping the area under each held input.
Series resample(const Problem& problem, const Log& log);

}  // namespace hjb
