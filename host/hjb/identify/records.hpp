// A log as the prediction-error method sees it: scaled to unit spread, with each signal moved by its dead time.
#pragma once

#include "hjb/logs/series.hpp"

namespace hjb {

/// Dead times in rows.
struct Shifts {
  std::vector<int> drives, sensors;

  int longest() const;
  bool operator==(const Shifts&) const = default;
};

/// value = centre + unit * scaled value.
struct Scaling {
  Vector centre, unit;
};

/// The rows from which a run is long enough to show loads that step.
inline constexpr Index kLongRun = 500;

struct Records {
  Matrix readings;  // a column a sensor; gaps are bridged
  Eigen::ArrayXX<bool> is_reading;
  Matrix drives;          // the inputs, then the disturbances
  std::vector<Run> runs;  // in order; they need not cover every row
  double step = 0;        // seconds between rows
  int averaged = 1;       // rows of the log in each of these

  std::vector<int> sensors;      // the state that each column reads
  Index inputs = 0;              // how many of the drives are inputs
  Scaling of_states, of_drives;  // a state without a sensor has its set point, and a unit of 1

  Index rows() const;
  /// The length of the run that a typical row lies in.
  Index typical_run() const;
};

/// The rows near the states' ranges, or a spread of them from a long log. A log that is sampled far faster than it
/// moves is averaged down. `problem` need not have its ranges.
Records make_records(const Problem& problem, const Series& series, const std::vector<int>& sensors);

/// Rows in which each drive is the one that acts, and each reading is of the present. Every run loses `margin` rows at
/// its start, so that different shifts can be scored on the same rows.
Records aligned(const Records& records, const Shifts& shifts, int margin);

/// The means of each `factor` rows, which must be odd.
Records averaged(const Records& records, int factor);

/// The rows that the slowest sensor takes to move by about its spread, within what the runs can show.
int motion_rows(const Records& records);

/// R'R for a table R, with the CPU's widest instructions. It uses the calling thread alone.
Matrix gram_of(Matrix table);

}  // namespace hjb
