// What the reader of each file format is asked for, and what it returns.
#pragma once

#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "hjb/base/progress.hpp"
#include "hjb/problem/problem.hpp"

namespace hjb::logs {

inline constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();

/// So that sums of squares stay finite, a larger number counts as missing.
inline constexpr double kLargestReading = 1e100;

struct Wanted {
  std::string heading;
  bool required = true;
  bool is_held = false;  // an input or a disturbance, which keeps its value until its next reading
  bool is_angle = false;
  double scale = 1;
  Range range;  // of a held signal: the values that it may take on purpose
};

struct Request {
  LogFormat format;
  std::vector<Wanted> signals;
  bool lenient = false;  // text among a signal's numbers is a missing value, not an error
  bool partial = false;  // other files may hold the signals that this one lacks
  std::string file;      // this file's name without its extension, for a heading given as "file:heading"
  Progress progress{};

  bool has_clock() const { return !format.period; }
};

/// What a file says about a column.
struct Label {
  std::string heading;  // empty if the column is absent
  std::string unit;
  int position = -1;  // among the file's columns

  bool is_present() const { return position >= 0; }
};

struct Column : Label {
  std::vector<double> values;  // the readings only, so that a file with a row for each message stays small
  std::vector<size_t> rows;    // of each reading; empty while none was missing

  size_t row_of(size_t reading) const { return rows.empty() ? reading : rows[reading]; }

  size_t readings_before(size_t row) const {
    return rows.empty() ? std::min(row, values.size()) : std::ranges::lower_bound(rows, row) - rows.begin();
  }

  void add(size_t row, double value) {
    if (!(std::abs(value) < kLargestReading)) return;
    if (row != values.size()) {
      while (rows.size() < values.size()) rows.push_back(rows.size());
      rows.push_back(row);
    }
    values.push_back(value);
  }
};

inline constexpr std::array<std::string_view, 3> kDateOrders{"dmy", "mdy", "ymd"};

/// A date in days since 1970, under each of kDateOrders that makes it a date.
using Date = std::array<std::optional<int>, kDateOrders.size()>;

struct Clock : Label {
  struct Day {
    size_t first_row;
    Date date;
  };

  std::vector<double> values;  // of each row, counted from `origin`, which keeps the digits of epoch times
  long double origin = 0;
  std::vector<Day> days;      // if the stamps have dates; the values are then times of day
  double cycle = 0;           // the seconds after which stamps without a date start again, if they do
  bool is_sixtieths = false;  // the stamps look like 12:30, and the values count in their last field

  void add(long double stamp) {
    if (values.empty()) origin = stamp;
    values.push_back(static_cast<double>(stamp - origin));
  }
};

/// The columns of one file that share a clock.
struct Table {
  std::string name;
  std::vector<std::string> headings;  // all of the file's, for messages
  Clock time;
  Label run;
  std::vector<Column> signals;  // as requested
  size_t rows = 0;
  size_t unstamped_rows = 0;   // left out, since their readings have no time
  std::vector<size_t> starts;  // the rows, in order, at which the file itself starts a new run
  std::vector<std::string> notes;

  void start_run() {
    if (starts.empty() || starts.back() != rows) starts.push_back(rows);
  }

  /// `value_of(k)` is the row's value of signal k, or NaN. Returns whether the row could be placed in time.
  bool add_row(long double stamp, const auto& value_of) {
    const bool is_placed = !time.is_present() || std::abs(stamp) < kLargestReading;
    bool is_lost = false;
    for (size_t k = 0; k < signals.size(); ++k) {
      if (!signals[k].is_present()) continue;
      const double value = value_of(k);
      if (is_placed) signals[k].add(rows, value);
      is_lost = is_lost || (!is_placed && !std::isnan(value));
    }
    if (is_placed && time.is_present()) time.add(stamp);
    rows += is_placed;
    unstamped_rows += is_lost;
    return is_placed;
  }

  /// Saves copying the columns as they grow to `factor` times their length.
  void reserve(double factor) {
    time.values.reserve(static_cast<size_t>(factor * time.values.size()));
    for (Column& signal : signals) {
      signal.values.reserve(static_cast<size_t>(factor * signal.values.size()));
      signal.rows.reserve(static_cast<size_t>(factor * signal.rows.size()));
    }
  }
};

/// After so many rows, a reader estimates how many there are.
inline constexpr size_t kRowsToEstimate = 1 << 14;

}  // namespace hjb::logs
