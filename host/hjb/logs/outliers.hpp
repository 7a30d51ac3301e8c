// Readings that the plant did not cause: bad-value codes and spikes.
#pragma once

#include "hjb/logs/signal.hpp"

namespace hjb::logs {

/// For each recording, some of its readings of one signal, in order.
using Selection = std::vector<std::vector<size_t>>;

/// Tells a state's response to a step of an input from a fault of its sensor.
class InputSteps {
 public:
  InputSteps(const Recordings& recordings, const Request& request);

  /// Whether an input steps at this reading of a state, or in the two steps before it.
  bool precede(size_t recording, const Signal& state, size_t reading) const;

  /// Whether steps precede most of the selected readings, and more often than chance would have it.
  bool explain(const std::vector<Signal>& state, const Selection& selection) const;

 private:
  const Recordings& recordings_;
  std::vector<std::pair<size_t, double>> inputs_;  // the number of each, and the least change that is a step
};

/// Stretches of one value, such as -9999, that the signal leaps to and from, and that lies far from its other values.
Selection find_codes(const std::vector<Signal>& parts, const Wanted& wanted, const InputSteps& steps);

/// Up to three readings in succession that leave the course of their neighbours, which goes on as before.
Selection find_spikes(const std::vector<Signal>& parts, const Wanted& wanted, const InputSteps& steps);

/// Removes both, and notes how many. Where an input's reading is removed, the input is unknown until the next.
void remove_outliers(Recordings& recordings, const Request& request, std::vector<std::string>& notes);

size_t count_of(const Selection& selection);

}  // namespace hjb::logs
