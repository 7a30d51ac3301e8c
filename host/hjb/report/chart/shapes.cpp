#include "hjb/report/chart/shapes.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "hjb/base/text.hpp"

namespace hjb::chart {
namespace {

using Stroke = std::span<const Pixel>;

bool is_gap(const Pixel& pixel) { return std::isnan(pixel.x + pixel.y); }

std::string coordinates(const Pixel& pixel) { return text("{:.1f} {:.1f}", pixel.x, pixel.y); }

/// The first, highest, lowest and last point of each stay in one column of pixels.
Pixels column_extremes(Stroke stroke) {
  Pixels kept;
  for (auto first = stroke.begin(); first != stroke.end();) {
    const auto end =
        std::find_if(first, stroke.end(), [&](const Pixel& pixel) { return std::abs(pixel.x - first->x) >= 1; });
    const auto [top, bottom] = std::ranges::minmax_element(first, end, {}, &Pixel::y);
    kept.insert(kept.end(), {*first, *std::min(top, bottom), *std::max(top, bottom), end[-1]});
    first = end;
  }
  return kept;
}

double distance_to_segment(const Pixel& pixel, const Pixel& from, const Pixel& to) {
  const double dx = to.x - from.x, dy = to.y - from.y, px = pixel.x - from.x, py = pixel.y - from.y;
  const double along = std::clamp((px * dx + py * dy) / (dx * dx + dy * dy + 1e-12), 0.0, 1.0);
  return std::hypot(px - along * dx, py - along * dy);
}

/// Continues a path from the first point of `stroke`, by Douglas and Peucker's simplification.
void continue_path(Stroke stroke, std::string& path) {
  constexpr double kUnseen = 0.15;  // in pixels
  const auto distance = [&](const Pixel& pixel) { return distance_to_segment(pixel, stroke.front(), stroke.back()); };
  const auto farthest = std::ranges::max_element(stroke, {}, distance);
  if (distance(*farthest) <= kUnseen) {
    path += ' ' + coordinates(stroke.back());
    return;
  }
  continue_path({stroke.begin(), farthest + 1}, path);
  continue_path({farthest, stroke.end()}, path);
}

std::string stroke_path(Stroke stroke) {
  std::string path = 'M' + coordinates(stroke.front());
  continue_path(stroke, path);
  return path;
}

using GridPoint = std::array<Index, 2>;
using Crossing = std::array<GridPoint, 2>;  // neighbours, the first inside a contour and the second outside

/// Marching squares: for each crossing, the next along its contour.
std::map<Crossing, Crossing> link_crossings(Index rows, Index columns, const auto& inside) {
  std::map<Crossing, Crossing> next;
  for (Index j = -1; j < columns; ++j) {
    for (Index i = -1; i < rows; ++i) {
      const std::array<GridPoint, 4> corners{{{i, j}, {i + 1, j}, {i + 1, j + 1}, {i, j + 1}}};
      const auto corner = [&](int k) { return corners[k % 4]; };
      for (int leaves = 0; leaves < 4; ++leaves) {
        if (!inside(corner(leaves)) || inside(corner(leaves + 1))) continue;
        int returns = leaves + 2;
        while (!inside(corner(returns))) ++returns;
        next[{corner(leaves), corner(leaves + 1)}] = {corner(returns), corner(returns - 1)};
      }
    }
  }
  return next;
}

}  // namespace

std::string line_path(const Pixels& pixels) {
  std::string path;
  for (auto end = pixels.begin();;) {
    const auto first = std::find_if_not(end, pixels.end(), is_gap);
    if (first == pixels.end()) return path;
    end = std::find_if(first, pixels.end(), is_gap);
    path += stroke_path(column_extremes({first, end}));
  }
}

std::string dots_path(const Pixels& pixels) {
  constexpr size_t kMostDots = 1500;
  std::map<std::pair<double, double>, Pixel> cells;
  for (int size = 1; size == 1 || cells.size() > kMostDots; ++size) {
    cells.clear();
    for (const Pixel& pixel : pixels)
      if (!is_gap(pixel)) cells.insert({{std::floor(pixel.x / size), std::floor(pixel.y / size)}, pixel});
  }
  std::string path;
  for (const auto& [cell, pixel] : cells) path += text("M{}h0", coordinates(pixel));
  return path;
}

std::string contour_path(const Matrix& values, double level, double width, double height) {
  const auto value = [&](const GridPoint& point) {
    const auto [i, j] = point;
    const bool known = i >= 0 && j >= 0 && i < values.rows() && j < values.cols() && std::isfinite(values(i, j));
    return known ? values(i, j) : -kInfinity;
  };
  const auto place = [&](const Crossing& crossing) {
    const auto& [in, out] = crossing;
    const double share = (value(in) / 2 - level / 2) / (value(in) / 2 - value(out) / 2);  // halved, not to overflow
    return Pixel{width * std::lerp(in[0], out[0], share) / (values.rows() - 1),
                 height * (1 - std::lerp(in[1], out[1], share) / (values.cols() - 1))};
  };
  auto next = link_crossings(values.rows(), values.cols(), [&](const GridPoint& at) { return value(at) >= level; });
  std::string path;
  while (!next.empty()) {
    Pixels loop;
    for (auto link = next.extract(next.begin()); link; link = next.extract(link.mapped()))
      loop.push_back(place(link.key()));
    path += stroke_path(loop) + 'z';
  }
  return path;
}

}  // namespace hjb::chart
