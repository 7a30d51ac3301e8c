// Cutting a series into windows, over which noise averages out.
#pragma once

#include "hjb/identify/samples.hpp"
#include "hjb/identify/series.hpp"

namespace hjb {

struct WindowShape {
  int steps = 16;
  int delay = 0;          // rows between an input's row and its effect
  int margin = 0;         // rows left out at the start of each run, so that several delays can share the same windows
  bool tapered = true;    // sin^2 weights, and windows overlap by half; or else flat and end to end
  bool even_odd = false;  // two groups, from the even and from the odd rows, whose noises are independent
  bool relative = false;  // windows near the set point weigh more, as their errors are smaller
};

/// A series in a back end's memory. `problem` must have its ranges.
class WindowedSeries {
 public:
  WindowedSeries(Backend& backend, const Problem& problem, Series series);

  const Series& series() const { return series_; }

  /// Windows whose mean lies beyond 1.5 boxes are left out. Durations sum to 1 in each window, so rows are averages.
  Samples windows(const WindowShape& shape) const;

  /// The share of the rows that lie in runs long enough for such windows.
  double usable_share(const WindowShape& shape) const;

 private:
  Series series_;
  Stored stored_;
  Matrix running_z_;  // sums of z over the rows before each row, then of |z|^2
  int states_, inputs_;
};

}  // namespace hjb
