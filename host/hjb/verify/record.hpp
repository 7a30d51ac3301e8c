// A simulated probing experiment, of the kind that gives a good log.
#pragma once

#include <cstdint>

#include "hjb/logs/log.hpp"

namespace hjb {

struct RecordOptions {
  Index rows = 50'000;
  double step = 0;     // seconds between rows; 0 takes the problem's log period, or chooses one
  double noise = 0;    // the sensors' standard deviation, as a share of each state's range
  double probing = 1;  // the probing signal's size, as a share of each input's range
  std::uint64_t seed = 1;
};

/// Short runs from random states of the declared plant, under its saturated regulator plus a random probe that is held
/// for ten rows. Time starts again with each run. The columns are named and scaled as the problem reads them.
LogTable record(const Problem& problem, const RecordOptions& options = {});

}  // namespace hjb
