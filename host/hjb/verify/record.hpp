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
  Progress progress{};
};

/// The declared plant under its saturated regulator, plus a random probe that is held for ten rows. The columns are
/// named and scaled as the problem reads them.
///
/// A problem that needs a controller with memory is recorded as a rig would be: in one run, from its sensors alone,
/// with steps of its set points and disturbances and a fifth of the probe. Any other gives short runs from random
/// states, with time starting again in each.
LogTable record(const Problem& problem, const RecordOptions& options = {});

}  // namespace hjb
