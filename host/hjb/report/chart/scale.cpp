#include "hjb/report/chart/scale.hpp"

#include "hjb/base/text.hpp"

namespace hjb::chart {
namespace {

constexpr double kHugest = 1e300, kTiniest = 1e-300;  // so that spans and steps stay normal numbers
constexpr double kFinest = 1e-9;                      // a span this much smaller than its values is a constant

/// The nearest of 1, 2 and 5 times a power of ten.
double round_step(double step) {
  const double power = std::pow(10, std::floor(std::log10(step)));
  for (const auto& [multiple, bound] : {std::pair(1, 1.5), {2, 3.2}, {5, 7.0}})
    if (step / power < bound) return multiple * power;
  return 10 * power;
}

/// Such as 0.002, 150 or 2e6.
std::string tick_label(double value) {
  if (value == 0) return "0";
  const int exponent = static_cast<int>(std::floor(std::log10(std::abs(value)) + 1e-12));
  if (exponent >= -3 && exponent < 5) return text("{:.12g}", value);
  return text("{:.12g}e{}", value / std::pow(10, exponent), exponent);
}

/// Powers of ten, with the digits between them where there is room.
std::vector<Tick> decade_ticks(const Range& decades, double count) {
  const double room = count / (decades.high - decades.low);  // labels a decade
  const int stride = room >= 0.7 ? 1 : static_cast<int>(round_step(1.4 / room));
  std::vector<Tick> ticks;
  for (int decade = static_cast<int>(std::floor(decades.low)); decade <= decades.high; ++decade) {
    if (decade % stride != 0) continue;
    for (int digit = 1; digit <= (room >= 1 ? 9 : 1); ++digit) {
      const double value = digit * std::pow(10, decade);
      const bool labelled = digit == 1 || (room >= 2.5 && (digit == 2 || digit == 5));
      if (decades.contains(std::log10(value))) ticks.push_back({value, labelled ? tick_label(value) : ""});
    }
  }
  return ticks;
}

}  // namespace

std::vector<Tick> round_ticks(const Range& range, double count) {
  const double step = round_step((range.high - range.low) / count), first = std::ceil(range.low / step - 1e-9);
  std::vector<Tick> ticks;
  for (int k = 0; k <= 2 * count && first + k <= range.high / step + 1e-9; ++k)
    ticks.push_back({(first + k) * step, tick_label((first + k) * step)});
  return ticks;
}

Range extent(const Vector& values, bool log) {
  Range range{kInfinity, -kInfinity};
  for (const double value : values)
    if (std::abs(value) < kHugest && (!log || value > kTiniest))
      range = {std::min(range.low, value), std::max(range.high, value)};
  return range;
}

Scale::Scale(const Axis& axis, Range data, double first_pixel, double last_pixel, double padding)
    : log_(axis.log), whole_(axis.whole), first_pixel_(first_pixel), last_pixel_(last_pixel) {
  shown_ = data.low <= data.high ? Range{warp(data.low), warp(data.high)} : Range{0, 1};
  const Range given{warp(axis.range.low), warp(axis.range.high)};
  if (std::isfinite(given.low)) shown_.low = given.low;
  if (std::isfinite(given.high)) shown_.high = given.high;
  const double span = shown_.high - shown_.low, size = std::abs(shown_.low);
  if (span <= kFinest * size + kTiniest) {
    const double half = log_ || size < kTiniest / kFinest ? 1 : size / 10;
    shown_ = {shown_.low - half, shown_.low + half};
    return;
  }
  if (!std::isfinite(given.low)) shown_.low -= padding * span;
  if (!std::isfinite(given.high)) shown_.high += padding * span;
}

double Scale::operator()(double value) const {
  constexpr double kFarthest = 100;  // in lengths of the axis: viewers misdraw huge coordinates
  const double warped = warp(value);
  if (!std::isfinite(warped)) return std::nan("");
  const double share = std::clamp((warped - shown_.low) / (shown_.high - shown_.low), -kFarthest, kFarthest);
  return first_pixel_ + share * (last_pixel_ - first_pixel_);
}

std::vector<Tick> Scale::ticks(double pixels_apart) const {
  const double count = std::max(3.0, std::abs(last_pixel_ - first_pixel_) / pixels_apart);
  if (!log_) return round_ticks(shown_, whole_ ? std::min(count, shown_.high - shown_.low) : count);
  if (shown_.high - shown_.low < 1) return round_ticks({std::pow(10, shown_.low), std::pow(10, shown_.high)}, count);
  return decade_ticks(shown_, count);
}

}  // namespace hjb::chart
