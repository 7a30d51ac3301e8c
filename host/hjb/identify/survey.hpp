// The first look at a series, before any model: did the plant move, and where?
#pragma once

#include "hjb/identify/series.hpp"

namespace hjb {

/// Throws Refusal if a logged state or an input never changes, and InputError if a logged rate is not the rate that
/// the problem says it is.
void survey_signals(const Problem& problem, const Series& series, const std::vector<bool>& has_column);

/// `problem`, with each range narrowed to what the series covers, or taken from it, and each unknown trim guessed as
/// the input's mean, or 0 if that is near. Throws Refusal if the series misses the set point or most of a range.
Problem with_covered_ranges(Problem problem, const Series& series);

/// The standard deviation of each input.
Vector input_spreads(const Problem& problem, const Series& series);

}  // namespace hjb
