// SVG path data for lines, dots and contours, with no more detail than can be seen.
#pragma once

#include <string>
#include <vector>

#include "hjb/base/matrix.hpp"

namespace hjb::chart {

struct Pixel {
  double x, y;
};
using Pixels = std::vector<Pixel>;

/// A line through `pixels`, broken at each one that is NaN.
std::string line_path(const Pixels& pixels);

/// A stroke of no length at each pixel, which a round cap makes a dot. Crowds are thinned, and outliers kept.
std::string dots_path(const Pixels& pixels);

/// The outline of where `values` >= `level`, for the even-odd rule. Rows run across `width`, and columns up `height`.
std::string contour_path(const Matrix& values, double level, double width, double height);

}  // namespace hjb::chart
