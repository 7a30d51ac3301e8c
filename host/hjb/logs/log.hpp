// Measured data, as read. `read_logs` takes these steps, each with its header; recordings.cpp chains the first four:
//
//   sources    a file or a table in memory, into a Table for each clock (delimited, arrays; locate finds the columns)
//   clocks     their times into seconds
//   merge      tables of one stretch of time into Recordings, in which each Signal keeps its own times (split)
//   outliers   bad-value codes and spikes out
//   runs       recordings cut wherever a signal is not known
//
// Identification then puts the runs on one even clock, with `resample` of series.hpp.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "hjb/base/files.hpp"
#include "hjb/base/progress.hpp"
#include "hjb/logs/signal.hpp"
#include "hjb/problem/problem.hpp"

namespace hjb {

/// Consecutive rows of a Series. A row's inputs are held until the next row.
struct Run {
  Index first = 0, count = 0;
};

/// Each signal on its own clock. `resample` puts them on one.
struct Log {
  logs::Recordings runs;  // the states, the inputs, then the disturbances, in the problem's units; angles as logged
  size_t fastest = 0;     // the state that is logged fastest
  double step = 0;        // its median step, in seconds
  bool states_may_end = false;
  std::vector<bool> has_column;    // for each state; only a `rate_of` state may lack one
  std::vector<std::string> names;  // of the sources
  std::vector<std::string> notes;  // what was dropped or split, in words, for the summary

  /// Of the fastest state.
  Index readings() const;
};

/// A log that is already in memory. NaN marks a missing value.
struct LogTable {
  enum class Kind {
    numbers,
    seconds,  // made from dates or durations; the only such column is the time if none is named so
    labels,   // codes for text, which can only mark runs
  };

  std::string name;
  std::vector<std::string> columns;  // if empty: time (unless the problem has a period), then the signals in order
  Matrix values;
  std::vector<Kind> kinds;  // of the first columns; the rest are numbers
};

using LogSource = std::variant<Path, LogTable>;

struct ReadOptions {
  /// For a log that is to be predicted: a run lasts while its inputs are known, and a state keeps its last reading.
  bool states_may_end = false;
  Progress progress{};
};

/// Reads the problem's columns, and drops bad-value codes and spikes. Sources that each lack some columns are merged by
/// time. Any other source, time going back, a change in the run column, a long gap in a state's readings or a long
/// stretch with an unknown input starts a new run. Throws InputError naming the file, the line or column, and the
/// remedy.
Log read_logs(const Problem& problem, const std::vector<LogSource>& sources, const ReadOptions& options = {});

/// Writes columns of numbers, atomically: as NumPy if the name ends in .npy, else as CSV. Throws InputError if two
/// columns have one name.
void write_table(const Path& path, const std::vector<std::string>& columns, const Matrix& values);

}  // namespace hjb
