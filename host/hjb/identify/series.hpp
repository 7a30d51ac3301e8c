// A series made ready for regression: derived rates, excerpts and known ranges.
#pragma once

#include "hjb/base/statistics.hpp"
#include "hjb/logs/series.hpp"

namespace hjb {

/// Fills the `rate_of` states marked in `derived` with the slope of a quadratic Savitzky-Golay filter. That slope is
/// the exact rate of a smoothed signal, so the other columns are smoothed alike, and still obey the same linear
/// dynamics. Each run loses `half_width` rows at both ends, for each rate in a chain of rates.
Series derive_rates(const Problem& problem, Series series, std::vector<bool> derived, int half_width);

/// Evenly spread stretches of a long series, about `rows` in all.
Series excerpt(const Series& series, Index rows);

/// Each row's deviation from the set point, with angles wrapped.
Matrix deviations(const Problem& problem, const Series& series);

/// What each state covers, without its rarest extremes.
std::vector<Range> coverage(const Problem& problem, const Series& series);

}  // namespace hjb
