#include "hjb/logs/split.hpp"

#include <utility>

#include "hjb/base/text.hpp"
#include "hjb/logs/clocks.hpp"
#include "hjb/logs/headings.hpp"

namespace hjb::logs {
namespace {

/// Replaces stamps by evenly spaced times, if those are what a clock with this tick would have stamped so.
bool fit_even_steps(std::span<double> stamps, double tick) {
  auto time = Vector::Map(stamps.data(), std::ssize(stamps));
  const double half = (time.size() - 1) / 2.0;
  const double mean = time.mean();
  const auto row = Eigen::ArrayXd::LinSpaced(time.size(), -half, half);
  const double step = (row * (time.array() - mean)).sum() / row.square().sum();
  if (!((time.array() - mean - step * row).abs() <= 0.75 * tick).all()) return false;
  time = mean + step * row;
  return true;
}

/// Spreads the rows of each tick evenly up to the next tick. The first and last ticks may be partial, so their rows
/// cannot be placed: they get no time.
void spread_between_ticks(std::span<double> time) {
  for (size_t first = 0, end = 0; first < time.size(); first = end) {
    const double stamp = time[first];
    while (end < time.size() && time[end] == stamp) ++end;
    const bool is_partial = first == 0 || end == time.size();
    for (size_t k = first; k < end; ++k)
      time[k] = is_partial ? kMissing : std::lerp(stamp, time[end], (k - first) / static_cast<double>(end - first));
  }
}

class Splitter {
 public:
  Splitter(Table& table, const Request& request) : table_(table), request_(request), time_(table.time.values) {}

  Recordings split() && {
    const bool always_rises = std::ranges::adjacent_find(time_, std::greater_equal()) == time_.end();
    note_missing_readings();
    if (!request_.has_clock()) start_runs_at_empty_rows();
    if (!always_rises) start_runs_at_reversals();
    std::vector<size_t> bounds = table_.starts;
    bounds.insert(bounds.end(), {0, table_.rows});
    std::ranges::sort(bounds);
    bounds.erase(std::ranges::unique(bounds).begin(), bounds.end());

    Recordings recordings;
    for (size_t k = 1; k < bounds.size(); ++k) {
      if (!always_rises) refine_coarse_clock(bounds[k - 1], bounds[k]);
      Range span = kNowhere;
      for (const double instant : times(bounds[k - 1], bounds[k])) span = hull(span, {instant, instant});
      recordings.push_back({.span = span});
    }
    const auto clock = std::make_shared<const std::vector<double>>(std::move(time_));
    for (size_t k = 0; k < table_.signals.size(); ++k) {
      const std::vector<Signal> parts = take_signal(k, clock, bounds);
      for (size_t r = 0; r < parts.size(); ++r)
        recordings[r].signals.push_back(always_rises ? parts[r]
                                                     : without_repeats(parts[r], request_.signals[k].is_held));
    }
    std::erase_if(recordings, [](const Recording& recording) { return recording.span == kNowhere; });
    take_notes();
    return recordings;
  }

 private:
  std::span<double> times(size_t first, size_t end) { return std::span(time_).subspan(first, end - first); }

  void note_missing_readings() {
    for (size_t k = 0; k < table_.signals.size(); ++k) {
      const Column& column = table_.signals[k];
      if (!column.is_present() || column.values.size() == table_.rows) continue;
      table_.notes.push_back(text("'{}' has no reading in {} of {}{}", printable(column.heading),
                                  table_.rows - column.values.size(), counted(table_.rows, "row"),
                                  request_.signals[k].is_held ? ", and is held" : ""));
    }
  }

  /// Without time stamps, an empty row ends a run, unless the inputs are left out of other rows too.
  void start_runs_at_empty_rows() {
    const auto is_full = [&](const Column& column) {
      return !column.is_present() || column.values.size() == table_.rows;
    };
    if (std::ranges::all_of(table_.signals, is_full)) return;
    std::vector<bool> is_empty(table_.rows, true);
    size_t fullest_input = 0;
    for (size_t k = 0; k < table_.signals.size(); ++k) {
      const Column& column = table_.signals[k];
      for (size_t reading = 0; reading < column.values.size(); ++reading) is_empty[column.row_of(reading)] = false;
      if (request_.signals[k].is_held) fullest_input = std::max(fullest_input, column.values.size());
    }
    const size_t empty_rows = std::ranges::count(is_empty, true);
    const size_t other_rows = table_.rows - empty_rows;
    if (2 * empty_rows > other_rows || 2 * fullest_input <= other_rows) return;
    for (size_t row = 0; row < table_.rows; ++row) {
      if (!is_empty[row]) continue;
      table_.starts.insert(table_.starts.end(), {row, row + 1});
      time_[row] = kMissing;
    }
  }

  /// Messages of different signals may be out of order. Time goes back only where one signal's own does.
  void start_runs_at_reversals() {
    std::vector<std::pair<size_t, size_t>> reversals;  // the row, and that of the reading before
    for (const Column& column : table_.signals)
      for (size_t k = 1; k < column.values.size(); ++k)
        if (time_[column.row_of(k)] < time_[column.row_of(k - 1)])
          reversals.emplace_back(column.row_of(k), column.row_of(k - 1));
    for (const size_t start : table_.starts) reversals.emplace_back(start, 0);
    std::ranges::sort(reversals);
    const std::vector<size_t> given = table_.starts;
    size_t start = 0;
    for (const auto& [row, earlier_row] : reversals) {
      if (std::ranges::binary_search(given, row)) start = row;
      if (earlier_row < start || row == start) continue;
      start = row;
      table_.starts.push_back(row);
      ++reversals_;
    }
  }

  /// Stamps that often repeat while the states move on come from a clock that is coarser than the sampling.
  bool is_clock_coarse(size_t first, size_t end) const {
    bool has_states = false;
    for (size_t k = 0; k < table_.signals.size(); ++k)
      has_states = has_states || (table_.signals[k].is_present() && !request_.signals[k].is_held);
    size_t repeats = 0;
    size_t moving = 0;
    for (size_t k = 0; k < table_.signals.size(); ++k) {
      const Column& column = table_.signals[k];
      if (has_states && request_.signals[k].is_held) continue;
      size_t own_repeats = 0;
      for (size_t reading = column.readings_before(first) + 1, last = column.readings_before(end); reading < last;
           ++reading) {
        if (time_[column.row_of(reading)] != time_[column.row_of(reading - 1)]) continue;
        ++own_repeats;
        moving += column.values[reading] != column.values[reading - 1];
      }
      repeats = std::max(repeats, own_repeats);
    }
    const bool is_mostly_repeats = 2 * repeats > end - first;
    return moving >= 3 && 100 * moving >= end - first && 10 * moving >= repeats && (has_states || is_mostly_repeats);
  }

  void refine_coarse_clock(size_t first, size_t end) {
    const double tick = median_step(times(first, end));
    if (tick == 0 || !std::ranges::is_sorted(times(first, end))) return;
    for (size_t row = first + 1; row <= end; ++row) {
      if (row < end && time_[row] - time_[row - 1] <= kGap * tick) continue;
      if (is_clock_coarse(first, row)) {
        if (!fit_even_steps(times(first, row), tick)) spread_between_ticks(times(first, row));
        retimed_ += row - first;
      }
      first = row;
    }
  }

  /// A part for each recording. A column with a reading in every row shares the table's clock.
  std::vector<Signal> take_signal(size_t k, const Signal::Numbers& clock, const std::vector<size_t>& bounds) {
    Column& column = table_.signals[k];
    if (const double scale = request_.signals[k].scale; scale != 1)
      for (double& value : column.values) value = std::clamp(value * scale, -kLargestReading, kLargestReading);
    std::vector<size_t> readings(bounds.size());
    std::ranges::transform(bounds, readings.begin(), [&](size_t row) { return column.readings_before(row); });
    const auto time =
        column.rows.empty() ? clock : std::make_shared<const std::vector<double>>(times_of(column, *clock));
    const Signal whole(time, std::make_shared<const std::vector<double>>(std::move(column.values)));
    column.rows = std::vector<size_t>();
    std::vector<Signal> parts;
    for (size_t r = 1; r < readings.size(); ++r) parts.push_back(whole.slice(readings[r - 1], readings[r]));
    return parts;
  }

  /// Of an input's readings with one stamp, the last was applied. If a state's differ, the stamp is wrong for some of
  /// them, and all are dropped.
  Signal without_repeats(const Signal& signal, bool is_held) {
    std::vector<size_t> dropped;
    for (size_t first = 0, end = 0; first < signal.size(); first = end) {
      bool is_unplaced = std::isnan(signal.time[first]);
      for (end = first + 1; end < signal.size() && signal.time[end] <= signal.time[first]; ++end)
        is_unplaced = is_unplaced || (!is_held && signal.values[end] != signal.values[first]);
      const size_t count = end - first - (is_unplaced ? 0 : 1);
      for (size_t k = 0; k < count; ++k) dropped.push_back(first + k);
      (is_unplaced ? unplaced_ : duplicates_) += count;
    }
    return signal.without(dropped);
  }

  void take_notes() {
    const auto note = [&](size_t count, std::string_view noun, fmt::format_string<std::string> pattern) {
      if (count > 0) table_.notes.push_back(text(pattern, counted(count, noun)));
    };
    note(table_.unstamped_rows, "row", "dropped {} without a time");
    note(reversals_, "place", "time goes back, and a new run starts, in {}");
    note(retimed_, "row", "the clock is coarser than the sampling, so {} were spaced evenly in time");
    note(duplicates_, "duplicated reading", "dropped {}");
    note(unplaced_, "reading", "dropped {} whose shared time stamps do not say when they were taken");
  }

  Table& table_;
  const Request& request_;
  std::vector<double>& time_;
  size_t reversals_ = 0;
  size_t retimed_ = 0;
  size_t duplicates_ = 0;
  size_t unplaced_ = 0;
};

}  // namespace

Recordings split_into_recordings(Table& table, const Request& request) { return Splitter(table, request).split(); }

}  // namespace hjb::logs
