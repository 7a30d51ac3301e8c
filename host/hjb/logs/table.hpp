// What the reader of each file format is asked for, and what it returns.
#pragma once

#include <cmath>
#include <cstddef>
#include <limits>
#include <optional>
#include <string>
#include <vector>

namespace hjb::logs {

inline constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();

struct Wanted {
  std::string heading;
  bool required = true;
};

struct Request {
  std::optional<std::string> time;  // its heading; empty means t or time
  std::vector<Wanted> signals;
  std::string run;       // the heading of the run column, if any
  bool lenient = false;  // whether text among a signal's numbers is a missing value, not an error
};

struct Column {
  std::string heading;  // as in the file; empty if the column is absent
  std::string unit;     // if the file states one
  std::vector<double> values;

  bool is_present() const { return !heading.empty(); }
};

struct Table {
  std::string name;
  Column time;                        // counted from `origin`, which keeps the digits of epoch times
  std::optional<long double> origin;  // the first time stamp
  std::vector<Column> signals;        // as requested
  size_t rows = 0;
  std::vector<size_t> starts;  // the rows, in order, at which the file itself starts a new run
  std::vector<std::string> notes;

  void add_time(long double stamp) {
    if (!origin && std::isfinite(stamp)) origin = stamp;
    time.values.push_back(static_cast<double>(stamp - origin.value_or(0)));
  }
};

}  // namespace hjb::logs
