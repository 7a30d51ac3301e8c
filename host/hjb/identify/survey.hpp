// The first look at a series, before any model: did the plant move, and where?
#pragma once

#include "hjb/identify/series.hpp"

namespace hjb {

/// Throws FailedCheck if the log is too short or a signal never changes, and InputError if a logged rate is not the
/// rate that the problem says it is.
void survey_signals(const Problem& problem, const Series& series, const std::vector<bool>& has_column);

/// A state that the cost does not name needs no set point. This guesses one where the default of 0 is implausible, and
/// returns those states. Throws FailedCheck if another set point lies well outside the data.
std::vector<int> place_setpoints(Problem& problem, const Series& series, const std::vector<bool>& has_column);

/// A state's range, narrowed to little more than what is covered, or taken from that.
Range supported_range(const State& state, Range covered);

/// `problem`, with the supported range of each state that moves, and each unknown trim guessed as the input's mean, or
/// 0 if that is near.
Problem with_covered_ranges(Problem problem, const Series& series);

/// The standard deviation of each input.
Vector input_spreads(const Problem& problem, const Series& series);

}  // namespace hjb
