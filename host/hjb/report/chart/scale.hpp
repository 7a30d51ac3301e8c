// From values to pixels along one axis, with ticks at round numbers.
#pragma once

#include "hjb/report/chart.hpp"

namespace hjb::chart {

struct Tick {
  double value;
  std::string label;  // empty for a minor tick
};

/// About `count` round numbers, evenly spaced within `range`.
std::vector<Tick> round_ticks(const Range& range, double count);

/// The range of those `values` that an axis can show; low > high if there are none.
Range extent(const Vector& values, bool log = false);

class Scale {
 public:
  /// Shows `data`, or the axis's own range, between two pixels. `padding` is the share added at each fitted end.
  Scale(const Axis& axis, Range data, double first_pixel, double last_pixel, double padding);

  /// NaN for a value that has no place.
  double operator()(double value) const;

  std::vector<Tick> ticks(double pixels_apart) const;

 private:
  double warp(double value) const { return log_ ? std::log10(value) : value; }

  bool log_, whole_;
  Range shown_;  // warped
  double first_pixel_, last_pixel_;
};

}  // namespace hjb::chart
