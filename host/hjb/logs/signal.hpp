// Signals on their own clocks.
#pragma once

#include <memory>
#include <random>
#include <span>

#include "hjb/logs/table.hpp"

namespace hjb::logs {

/// A step this many times the median is a gap. A loop on a desktop system jitters by about half as much.
inline constexpr double kGap = 10;

/// Readings that are within this share of a step of each other count as simultaneous.
inline constexpr double kSameInstant = 0.1;

/// The readings of one column, all finite, at strictly rising times in seconds. Copies and slices share their numbers,
/// and so do the signals of one clock.
class Signal {
 public:
  using Numbers = std::shared_ptr<const std::vector<double>>;

  Signal() = default;
  Signal(Numbers clock, Numbers readings);
  Signal(std::vector<double> clock, std::vector<double> readings);

  size_t size() const { return values.size(); }
  size_t readings_before(double instant) const { return std::ranges::lower_bound(time, instant) - time.begin(); }

  Signal slice(size_t first, size_t end) const;

  /// From the last reading at or before the start of `span` to the first at or after its end.
  Signal around(Range span) const;

  /// Without these readings, which are in order.
  Signal without(const std::vector<size_t>& readings) const;

  /// An angle without jumps of whole turns, which starts within half a turn of `start`.
  Signal unwrapped(double start) const;

  std::span<const double> time;
  std::span<const double> values;

 private:
  Numbers clock_;
  Numbers readings_;
};

/// The file, or the files, that hold a recording.
struct Origin {
  std::string name;
  std::vector<Label> columns;  // as requested
};

/// The signals of one stretch of time.
struct Recording {
  std::shared_ptr<const Origin> origin;
  std::vector<Signal> signals;  // as requested; empty where the column is absent
  Range span;
  std::vector<Range> lapses;  // where an input's readings were wrong, so that it is not known
};

using Recordings = std::vector<Recording>;

/// Signal k of each recording.
std::vector<Signal> signals_of(std::span<const Recording> recordings, size_t k);

/// `measure(signal, k)` at a few thousand readings k that have `margin` readings before them, in rising order and
/// without NaN. The readings are drawn at random, since an even stride could fall in step with a periodic input.
std::vector<double> sorted_sample(std::span<const Signal> signals, size_t margin, const auto& measure) {
  constexpr size_t kSampleSize = 4096;
  size_t total = 0;
  for (const Signal& signal : signals) total += signal.size();
  const size_t longest_stride = 2 * (total / kSampleSize) + 1;
  std::minstd_rand draw;  // NOLINT(bugprone-random-generator-seed): the same log must give the same result
  std::vector<double> sample;
  size_t next = 0;
  for (const Signal& signal : signals) {
    const size_t count = signal.size() - std::min(margin, signal.size());
    for (; next < count; next += 1 + draw() % longest_stride)
      if (const double value = measure(signal, margin + next); !std::isnan(value)) sample.push_back(value);
    next -= count;
  }
  std::ranges::sort(sample);
  return sample;
}

/// The value that a `share` of a sorted sample lie below; 0 if it is empty.
double quantile_of(const std::vector<double>& sorted, double share);

/// Where all but the outer hundredths of a sorted sample lie.
inline Range bulk_of(const std::vector<double>& sorted) {
  return {quantile_of(sorted, 0.01), quantile_of(sorted, 0.99)};
}

inline double width_of(Range range) { return range.high - range.low; }
inline double distance_from(Range range, double value) {
  return std::max({range.low - value, value - range.high, 0.0});
}
inline Range hull(Range a, Range b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }
inline Range overlap(Range a, Range b) { return {std::max(a.low, b.low), std::min(a.high, b.high)}; }
inline constexpr Range kNowhere{kInfinity, -kInfinity};

std::vector<double> sorted_values(std::span<const Signal> signals);

/// The sizes of the changes from one reading to the next.
std::vector<double> sorted_changes(std::span<const Signal> signals);

/// The median of the steps that rise, from a sample of them; 0 if there are none.
double median_step(std::span<const double> time);

}  // namespace hjb::logs
