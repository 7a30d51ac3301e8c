// Measured data, as read.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "hjb/base/files.hpp"
#include "hjb/problem/problem.hpp"

namespace hjb {

/// Consecutive rows of a Log. A row's inputs are held until the next row.
struct Run {
  Index first = 0, count = 0;
};

struct Log {
  Vector time;            // seconds since the start of each run, strictly rising within it
  Matrix values;          // the states, then the inputs, in the problem's order and units; all finite; angles as logged
  std::vector<Run> runs;  // in order, covering every row; each has at least two
  std::vector<bool> has_column;    // for each state; only a `rate_of` state may lack one, and its values are then 0
  std::vector<std::string> names;  // of the sources
  std::vector<std::string> notes;  // what was dropped or split, in words, for the summary
};

/// A log that is already in memory. NaN marks a missing value.
struct LogTable {
  enum class Kind {
    numbers,
    seconds,  // made from dates or durations; the only such column is the time if none is named so
    labels,   // codes for text, which can only mark runs
  };

  std::string name;
  std::vector<std::string> columns;  // if empty: time (unless the problem has a period), the states, the inputs
  Matrix values;
  std::vector<Kind> kinds;  // of the first columns; the rest are numbers
};

using LogSource = std::variant<Path, LogTable>;

/// Reads the problem's columns from each source. A new source, time going back, a long gap, a change in the run column
/// or a missing value starts a new run. Throws InputError naming the file, the line or column, and the mend.
Log read_logs(const Problem& problem, const std::vector<LogSource>& sources);

/// Writes columns of numbers, atomically: as NumPy if the name ends in .npy, else as CSV.
void write_table(const Path& path, const std::vector<std::string>& columns, const Matrix& values);

}  // namespace hjb
