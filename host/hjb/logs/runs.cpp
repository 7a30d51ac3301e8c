#include "hjb/logs/runs.hpp"

#include <span>
#include <utility>

#include "hjb/base/text.hpp"
#include "hjb/logs/headings.hpp"

namespace hjb::logs {
namespace {

/// A step this many times the median is a gap. A loop on a desktop system jitters by about half as much.
constexpr double kGap = 10;

/// The median of the steps that are not 0, from an even sample of them; 0 if there are none.
double median_step(std::span<const double> time) {
  const size_t block = time.size() / 4096 + 1;
  std::vector<double> steps;
  for (size_t k = 1; k < time.size(); ++k) {
    if (time[k] == time[k - 1]) continue;
    steps.push_back(time[k] - time[k - 1]);
    k += block - 1;
  }
  if (steps.empty()) return 0;
  const auto middle = steps.begin() + (steps.size() - 1) / 2;
  std::ranges::nth_element(steps, middle);
  return *middle;
}

/// Replaces stamps by evenly spaced times, if those are what a clock with this tick would have stamped so.
bool fit_even_steps(std::span<double> stamps, double tick) {
  auto time = Vector::Map(stamps.data(), std::ssize(stamps));
  const double half = (time.size() - 1) / 2.0, mean = time.mean();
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
    for (size_t k = first; k < end; ++k)
      time[k] = first == 0 || end == time.size()
                    ? kMissing
                    : std::lerp(stamp, time[end], (k - first) / static_cast<double>(end - first));
  }
}

class Cutter {
 public:
  Cutter(Table& table, int states) : table_(table), time_(table.time.values) {
    for (int i = 0; Column& signal : table.signals) {
      if (signal.is_present()) signals_.push_back(&signal);
      if (++i == states) states_ = signals_.size();
    }
  }

  std::vector<Run> cut() && {
    const std::vector<bool> is_whole = find_whole_rows();
    auto start = table_.starts.begin();
    for (size_t first = 0, end = 0; first < table_.rows; first = std::max(end, first + 1)) {
      if (!is_whole[first]) continue;
      while (start != table_.starts.end() && *start <= first) ++start;
      const size_t limit = start == table_.starts.end() ? table_.rows : *start;
      for (end = first + 1; end < limit && is_whole[end] && time_[end] >= time_[end - 1];) ++end;
      reversals_ += end < limit && is_whole[end];
      cut_at_gaps(first, end);
    }
    table_.rows = kept_;
    time_.resize(kept_);
    for (Column* signal : signals_) signal->values.resize(kept_);
    take_notes();
    return std::move(runs_);
  }

 private:
  std::span<double> times(size_t first, size_t end) { return std::span(time_).subspan(first, end - first); }

  std::vector<bool> find_whole_rows() {
    constexpr double kLargest = 1e100;  // so that sums of squares stay finite
    std::vector<bool> is_whole(table_.rows, true);
    std::vector<std::string> counts;
    const auto check = [&](const Column& column) {
      size_t missing = 0;
      for (size_t row = 0; row < table_.rows; ++row)
        if (!(std::abs(column.values[row]) < kLargest)) is_whole[row] = false, ++missing;
      if (missing > 0) counts.push_back(text("{} in '{}'", missing, printable(column.heading)));
    };
    check(table_.time);
    for (const Column* signal : signals_) check(*signal);
    if (!counts.empty())
      table_.notes.push_back(text("dropped {} with missing values ({})",
                                  counted(std::ranges::count(is_whole, false), "row"), join(counts)));
    return is_whole;
  }

  void cut_at_gaps(size_t first, size_t end) {
    const double step = median_step(times(first, end));
    for (size_t row = first + 1; row < end; ++row) {
      if (time_[row] - time_[row - 1] <= kGap * step) continue;
      ++gaps_;
      mend_repeats(std::exchange(first, row), row, step);
    }
    mend_repeats(first, end, step);
  }

  bool has_new_state(size_t row) const {
    const auto differs = [&](const Column* state) { return state->values[row] != state->values[row - 1]; };
    return std::any_of(signals_.begin(), signals_.begin() + states_, differs);
  }

  /// Stamps that often repeat while the state moves on come from a clock that is coarser than the sampling.
  void mend_repeats(size_t first, size_t end, double tick) {
    size_t repeats = 0, moving = 0;
    for (size_t row = first + 1; row < end; ++row)
      if (time_[row] == time_[row - 1]) ++repeats, moving += has_new_state(row);
    if (tick > 0 && moving >= 3 && 100 * moving >= end - first && 10 * moving >= repeats) {
      if (!fit_even_steps(times(first, end), tick)) spread_between_ticks(times(first, end));
      retimed_ += end - first;
    }
    keep_rising(first, end);
  }

  /// Of rows with one stamp and one state, the last holds the input that was applied. If their states differ, the
  /// stamp is wrong for some of them: all are dropped, and the run ends.
  void keep_rising(size_t first, size_t end) {
    for (size_t row = first, next = 0; row < end; row = next) {
      bool conflict = std::isnan(time_[row]);
      for (next = row + 1; next < end && time_[next] == time_[row]; ++next) conflict |= has_new_state(next);
      if (conflict) {
        unplaced_ += next - row;
        close_run();
      } else {
        duplicates_ += next - row - 1;
        keep(next - 1);
      }
    }
    close_run();
  }

  void keep(size_t row) {
    if (kept_ > run_first_ && time_[row] - run_start_ <= time_[kept_ - 1]) close_run();  // by rounding
    if (kept_ == run_first_) run_start_ = time_[row];
    time_[kept_] = time_[row] - run_start_;
    if (row != kept_)
      for (Column* signal : signals_) signal->values[kept_] = signal->values[row];
    ++kept_;
  }

  void close_run() {
    if (kept_ == run_first_ + 1) ++lone_, --kept_;
    if (kept_ > run_first_) runs_.push_back({static_cast<Index>(run_first_), static_cast<Index>(kept_ - run_first_)});
    run_first_ = kept_;
  }

  void take_notes() {
    const auto note = [&](size_t count, std::string_view noun, fmt::format_string<std::string> pattern) {
      if (count > 0) table_.notes.push_back(text(pattern, counted(count, noun)));
    };
    note(reversals_, "place", "time goes back, and a new run starts, in {}");
    note(gaps_, "long gap", "a new run starts after {} in time");
    note(retimed_, "row", "the clock is coarser than the sampling, so {} were spaced evenly in time");
    note(duplicates_, "duplicated row", "dropped {}");
    note(unplaced_, "row", "dropped {} whose shared time stamps do not say when they were taken");
    note(lone_, "run", "dropped {} of a single row");
  }

  Table& table_;
  std::vector<double>& time_;
  std::vector<Column*> signals_;  // those present
  size_t states_ = 0;             // among them

  std::vector<Run> runs_;
  size_t kept_ = 0, run_first_ = 0;  // kept rows move up to the front of the table
  double run_start_ = 0;
  size_t reversals_ = 0, gaps_ = 0, retimed_ = 0, duplicates_ = 0, unplaced_ = 0, lone_ = 0;
};

}  // namespace

std::vector<Run> cut_into_runs(Table& table, int states) { return Cutter(table, states).cut(); }

}  // namespace hjb::logs
