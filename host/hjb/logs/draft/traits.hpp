// What a column's name and readings say about the kind of signal that it is.
#pragma once

#include "hjb/logs/headings.hpp"
#include "hjb/logs/signal.hpp"

namespace hjb::logs {

struct Extent {
  Range seen = kNowhere;
  double readings = 0;
  double mean = 0;
  double fingerprint = 0;  // equal for copies of a column

  bool varies() const { return seen.low < seen.high; }
};

Extent extent_of(const std::vector<Signal>& parts);

/// An angle's readings are first moved by whole turns to within half a turn of `centre`.
Extent extent_of_angle(const std::vector<Signal>& parts, double centre);

/// The direction in which an angle mostly points.
double circular_mean(const std::vector<Signal>& parts);

/// Whether it counts rows or time, perhaps starting again when it overflows.
bool is_counter(const Heading& heading, const std::vector<Signal>& parts);

/// 2 pi or 360, if the signal fills that span and jumps across it where it would otherwise move a little; else 0.
double wrapping_turn(const std::vector<Signal>& parts);

/// Whether a word in its name marks a set point.
bool is_named_as_setpoint(const Heading& heading);

/// 2 if it is the state's name with such a mark, 1 if it has the mark and the state's number, else 0.
int setpoint_affinity(const Heading& heading, const Heading& state);

/// The root of the mean square of their difference, at the state's readings.
double tracking_error(const Recordings& recordings, size_t state, size_t setpoint);

}  // namespace hjb::logs
