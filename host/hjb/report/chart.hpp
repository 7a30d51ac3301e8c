// Charts as SVG, which stands alone as a file or inline in a page. It has no scripts, ids or outside resources.
#pragma once

#include <string_view>

#include "hjb/problem/problem.hpp"

namespace hjb {

struct Axis {
  std::string label;
  bool log = false;
  Range range{};       // an infinite end is fitted to the data
  bool whole = false;  // it counts something, so ticks fall on whole numbers
};

enum class Mark { line, dashed, points, line_and_points, cross };

/// Values that are not finite, or not positive on a log axis, leave gaps. A long curve is thinned, keeping its peaks.
struct Curve {
  std::string label;  // for the legend; empty for no entry
  Vector x, y;
  Mark mark = Mark::line;
  std::string colour{};  // as in CSS; by default the next of `palette`
  bool strays = false;   // if so, it may leave the chart rather than dwarf the other curves
};

/// Filled contours of a function, from an even grid that spans both axes, whose ranges must be given.
struct HeatMap {
  Matrix values;                   // a row an x, a column a y; what is not finite stays blank
  std::optional<double> centre{};  // colours diverge from this value, if given
};

struct Chart {
  std::string title;
  Axis x, y;
  std::vector<Curve> curves{};
  Range limits{};  // of y: what lies beyond is shaded. A limit far from the data is left out of view
  std::optional<HeatMap> heat_map{};
  int width = 640, height = 400;  // in pixels; a legend adds to the height
};

std::string svg(const Chart& chart);

/// Colours that colour-blind readers can tell apart (after Okabe and Ito). They repeat after kPaletteSize.
inline constexpr int kPaletteSize = 8;
std::string palette(size_t index);

/// `words` as the text of an HTML or SVG element or attribute.
std::string escaped(std::string_view words);

}  // namespace hjb
