// Cutting recordings into runs, throughout which every signal is known.
#pragma once

#include "hjb/logs/signal.hpp"

namespace hjb::logs {

/// The state that is logged fastest, whose readings set the even clock.
struct Pace {
  size_t signal = 0;
  double step = 0;  // in seconds; 0 if no signal has two readings in one recording
};

Pace find_pace(const Recordings& recordings, const Request& request);

/// A run ends at a long gap in a state's readings, unless `states_may_end`, and where an input is long unknown. A run's
/// signals reach to the readings around its span. Only the signals that are `used` count.
Recordings cut_into_runs(const Recordings& recordings, const Request& request, const std::vector<bool>& used, Pace pace,
                         bool states_may_end, std::vector<std::string>& notes);

}  // namespace hjb::logs
