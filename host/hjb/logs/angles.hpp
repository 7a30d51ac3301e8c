// Catching angles, and their rates, that are not in radians.
#pragma once

#include "hjb/logs/log.hpp"
#include "hjb/logs/table.hpp"

namespace hjb::logs {

/// How a signal's changes follow the integral of a supposed rate, by least squares over all runs.
struct RateFit {
  double slope = 0, correlation = 0;
};

RateFit fit_rate(const Table& table, const std::vector<Run>& runs, int signal, int rate, bool is_angle);

/// Throws InputError, with the `scale` that mends it, if the file's units or its numbers say that an angle or its rate
/// is not in radians. The table is already scaled and cut into runs.
void require_radians(const Problem& problem, const Table& table, const std::vector<Run>& runs);

}  // namespace hjb::logs
