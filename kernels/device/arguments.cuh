// What the host passes to the kernels. Both sides compile this file, so they agree on its layout.
// Tables are column-major, and whatever counts samples has 64 bits.
#pragma once

#include "hjb/base/philox.hpp"

namespace hjb::gpu {

using Long = long long;

// ---- Sources. Each gives input number `input` of sample number `sample` of a launch. ----

struct StoredInputs {
  const double* table;  // at the first sample of the launch
  Long pitch;

  constexpr double operator()(Long sample, int input) const { return table[input * pitch + sample]; }
};

struct DrawnInputs {
  unsigned long long seed;
  Long first;

  constexpr double operator()(Long sample, int input) const { return uniform(seed, first + sample, input); }
};

/// The nodes of `Windows`. Position j of window w is sample number j * windows + w.
struct NodeInputs {
  struct Read {
    int field, shift;
  };

  const double* series;
  Long series_rows;
  const Read* reads;
  int read_count;
  const double* taps;
  Long positions;
  const Long* starts;
  Long windows;

  constexpr double operator()(Long sample, int input) const {
    const Long position = sample / windows;
    if (input >= read_count) return taps[(input - read_count) * positions + position];
    const Long row = starts[sample % windows] + position + reads[input].shift;
    return series[reads[input].field * series_rows + (row < 0 ? 0 : row < series_rows ? row : series_rows - 1)];
  }
};

// ---- Results. ----

/// A table to fill, with a row for each of `count` samples.
struct Rows {
  double* table;
  Long pitch, count;
};

/// Points along runs, a point's numbers side by side. Run r owns the points from offsets[r] to offsets[r + 1].
struct Trail {
  double* points;  // null to keep none
  const Long* offsets;
  int every;  // steps from one point to the next
};

struct Runs {
  const double* starts;  // a column a run
  double* ends;          // a column a run: its last y, then its last outcome
  int* steps;
  Long count;
  int max_steps;
};

}  // namespace hjb::gpu
