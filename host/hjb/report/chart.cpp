#include "hjb/report/chart.hpp"

#include <array>

#include "hjb/base/text.hpp"
#include "hjb/report/chart/scale.hpp"
#include "hjb/report/chart/shapes.hpp"

namespace hjb {
namespace {

using namespace chart;

// In pixels. Margins are the same for every chart, so that neighbours line up.
constexpr int kLeft = 58, kRight = 16, kTop = 30, kBottom = 42, kColourBar = 46, kLegendRow = 17;
constexpr double kLetter = 6.4;  // a generous mean width
constexpr auto kInk = "#1f2933", kLimitColour = "#c62828";

/// `words` at a point, cut short to fit `room` pixels.
std::string label(double x, double y, std::string_view words, std::string_view attributes, double room = 200) {
  size_t end = std::min(words.size(), static_cast<size_t>(room / kLetter));
  while (end > 0 && end < words.size() && (words[end] & 0xC0) == 0x80) --end;  // not within a UTF-8 character
  return text(R"(<text x="{:.1f}" y="{:.1f}" {}>{}{}</text>)", x, y, attributes, escaped(words.substr(0, end)),
              end < words.size() ? "…" : "");
}

std::string stroke(const std::string& path, std::string_view colour, double width, std::string_view attributes = "") {
  if (path.empty()) return "";
  return text(R"(<path d="{}" fill="none" stroke="{}" stroke-width="{}" {}/>)", path, escaped(colour), width,
              attributes);
}

std::string rectangle(double x, double y, double width, double height, std::string_view attributes) {
  return text(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" {}/>)", x, y, width, height, attributes);
}

std::string draw_marks(const Pixels& pixels, Mark mark, const std::string& colour) {
  switch (mark) {
    case Mark::line: return stroke(line_path(pixels), colour, 1.7);
    case Mark::dashed: return stroke(line_path(pixels), colour, 1.5, R"(stroke-dasharray="5 4")");
    case Mark::points: return stroke(dots_path(pixels), colour, 2.8, R"(opacity="0.6")");
    case Mark::line_and_points: return draw_marks(pixels, Mark::line, colour) + stroke(dots_path(pixels), colour, 5.5);
    case Mark::cross: break;
  }
  std::string path;
  for (const auto [x, y] : pixels)
    if (!std::isnan(x + y)) path += text("M{:.1f} {:.1f}m-4-4l8 8m0-8l-8 8", x, y);
  return stroke(path, "#fff", 4.5) + stroke(path, colour, 2);
}

/// From blue at -1, through white, to red at 1.
std::string heat_colour(double heat) {
  using Rgb = Eigen::Vector3d;
  const Rgb white{250, 250, 248}, middle = heat < 0 ? Rgb{130, 183, 216} : Rgb{244, 165, 120},
                                  end = heat < 0 ? Rgb{33, 92, 160} : Rgb{178, 44, 43};
  const double t = 2 * std::min(std::abs(heat), 1.0);
  const Rgb rgb = t < 1 ? Rgb(white + t * (middle - white)) : Rgb(middle + (t - 1) * (end - middle));
  return text("rgb({:.0f},{:.0f},{:.0f})", rgb[0], rgb[1], rgb[2]);
}

Range hull(const Range& a, const Range& b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

Range data_range(const Chart& chart, Vector Curve::* values, bool log) {
  Range all = extent({}), tame = all;
  for (const Curve& curve : chart.curves) {
    const Range part = extent(curve.*values, log);
    all = hull(all, part);
    if (!curve.strays) tame = hull(tame, part);
  }
  const double room = (tame.high - tame.low) / 2;
  if (!(room > 0)) return all;
  return {std::max(all.low, log ? tame.low / 10 : tame.low - room),
          std::min(all.high, log ? tame.high * 10 : tame.high + room)};
}

Range with_near_limits(const Range& data, const Range& limits) {
  const double near = 3 * (data.high - data.low);
  Range range = data;
  if (data.low - limits.low < near) range.low = std::min(data.low, limits.low);
  if (limits.high - data.high < near) range.high = std::max(data.high, limits.high);
  return range;
}

/// A chart, drawn with its origin at the top left corner of the plotting area.
class Drawing {
 public:
  explicit Drawing(const Chart& chart)
      : chart_(chart),
        width_(chart.width - kLeft - kRight - (chart.heat_map ? kColourBar : 0)),
        height_(chart.height - kTop - kBottom),
        x_(chart.x, data_range(chart, &Curve::x, chart.x.log), 0, width_, 0.03),
        y_(chart.y, with_near_limits(data_range(chart, &Curve::y, chart.y.log), chart.limits), height_, 0, 0.07) {
    draw_axes();
    if (chart.heat_map) draw_heat_map(*chart.heat_map);
    out_ += text(R"(<svg width="{}" height="{}">)", width_, height_);  // which clips
    draw_limit(y_(chart.limits.low), height_);
    draw_limit(y_(chart.limits.high), 0);
    for (size_t k = chart.curves.size(); k-- > 0;) draw_curve(k);  // the first lies on top
    out_ += "</svg>" + rectangle(0, 0, width_, height_, R"(fill="none" stroke="#b8c0c8")");
    draw_legend();
  }

  std::string placed() const { return text(R"svg(<g transform="translate({} {})">{}</g>)svg", kLeft, kTop, out_); }
  int height() const { return chart_.height + legend_rows_ * kLegendRow; }

 private:
  std::string colour(size_t k) const { return chart_.curves[k].colour.empty() ? palette(k) : chart_.curves[k].colour; }

  void draw_axes() {
    std::string major, minor;
    for (const auto& [value, words] : x_.ticks(64)) {
      (words.empty() ? minor : major) += text("M{:.1f} 0v{}", x_(value), height_);
      if (!words.empty()) out_ += label(x_(value), height_ + 15, words, R"(text-anchor="middle")");
    }
    for (const auto& [value, words] : y_.ticks(38)) {
      (words.empty() ? minor : major) += text("M0 {:.1f}h{}", y_(value), width_);
      if (!words.empty()) out_ += label(-5, y_(value) + 4, words, R"(text-anchor="end")");
    }
    out_ += stroke(minor, "#f4f6f8", 1) + stroke(major, "#e4e8ec", 1);
    out_ += label(0, -10, chart_.title, text(R"(font-size="12.5" font-weight="600" fill="{}")", kInk),
                  chart_.width - kLeft - kRight);
    out_ += label(width_ / 2, height_ + 32, chart_.x.label, R"(text-anchor="middle")", width_);
    out_ += label(-height_ / 2, 12 - kLeft, chart_.y.label, R"svg(text-anchor="middle" transform="rotate(-90)")svg",
                  height_ + kTop);
  }

  /// Shades from a limit's pixel to an edge of the plot.
  void draw_limit(double y, double edge) {
    if (!Range{0, height_}.contains(y)) return;
    out_ +=
        rectangle(0, std::min(y, edge), width_, std::abs(y - edge), text(R"(fill="{}" opacity="0.09")", kLimitColour));
    out_ += stroke(line_path({{0, y}, {width_, y}}), kLimitColour, 0.8);
  }

  void draw_curve(size_t k) {
    const Curve& curve = chart_.curves[k];
    Pixels pixels(std::min(curve.x.size(), curve.y.size()));
    for (Index i = 0; i < std::ssize(pixels); ++i) pixels[i] = {x_(curve.x[i]), y_(curve.y[i])};
    out_ += draw_marks(pixels, curve.mark, colour(k));
  }

  /// Paints each band of values over the lower ones, and onto a colour bar.
  void draw_heat_map(const HeatMap& map) {
    const Range data = extent(map.values.reshaped());
    if (data.low > data.high) return;
    const Scale bar({}, data, height_, 0, 0);
    const double centre = map.centre.value_or(data.low), reach = std::max(data.high - centre, centre - data.low);
    std::vector<double> levels{data.low};
    for (const Tick& tick : bar.ticks(height_ / 14))
      if (data.low < tick.value && tick.value < data.high) levels.push_back(tick.value);
    levels.push_back(data.high);
    for (size_t k = 0; k + 1 < levels.size(); ++k) {
      const double heat = reach > 0 ? ((levels[k] + levels[k + 1]) / 2 - centre) / reach : 0;
      const std::string fill = text(R"(fill="{}")", heat_colour(map.centre ? heat : -heat));
      out_ +=
          text(R"(<path d="{}" fill-rule="evenodd" {}/>)", contour_path(map.values, levels[k], width_, height_), fill);
      out_ += rectangle(width_ + 8, 0, 9, k == 0 ? height_ : bar(levels[k]), fill);
    }
    for (const Tick& tick : bar.ticks(38)) out_ += label(width_ + 21, bar(tick.value) + 4, tick.label, "");
  }

  void draw_legend() {
    constexpr double kSample = 18, kGap = 5;
    const double right = chart_.width - kLeft;
    double x = kInfinity;
    for (size_t k = 0; k < chart_.curves.size(); ++k) {
      const Curve& curve = chart_.curves[k];
      if (curve.label.empty()) continue;
      const double width = kSample + 4 * kGap + kLetter * curve.label.size();
      if (x + width > right) {
        x = 0;
        ++legend_rows_;
      }
      const double y = height_ + kBottom + (legend_rows_ - 0.7) * kLegendRow;
      const bool alone = curve.mark == Mark::points || curve.mark == Mark::cross;
      out_ += draw_marks(alone ? Pixels{{x + kSample / 2, y}} : Pixels{{x, y}, {x + kSample, y}},
                         curve.mark == Mark::points ? Mark::line_and_points : curve.mark, colour(k));
      out_ += label(x + kSample + kGap, y + 4, curve.label, "", right - kSample - 5 * kGap);
      x += width;
    }
  }

  const Chart& chart_;
  double width_, height_;
  Scale x_, y_;
  int legend_rows_ = 0;
  std::string out_;
};

}  // namespace

std::string svg(const Chart& chart) {
  const Drawing drawing(chart);
  const int width = chart.width, height = drawing.height();
  return text(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" role="img" )"
              R"(aria-label="{2}" font-family="system-ui,sans-serif" font-size="11" fill="#52606d" )"
              R"(stroke-linecap="round" stroke-linejoin="round">{3}{4}</svg>)"
              "\n",
              width, height, escaped(chart.title), rectangle(0, 0, width, height, R"(fill="#fff")"), drawing.placed());
}

std::string palette(size_t index) {
  constexpr std::array<const char*, kPaletteSize> kColours{"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                                           "#e69f00", "#56b4e9", "#5d3a9b", "#4d4d4d"};
  return kColours[index % kColours.size()];
}

std::string escaped(std::string_view words) {
  std::string result;
  for (const char letter : words) {
    if (std::string_view("<>&\"'").find(letter) != std::string_view::npos) {
      result += text("&#{};", int{letter});
    } else {
      result += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;  // XML forbids most control characters
    }
  }
  return result;
}

}  // namespace hjb
