// Catching angles, and their rates, that are not in radians.
#pragma once

#include "hjb/logs/signal.hpp"

namespace hjb::logs {

/// How a signal's changes follow the integral of a supposed rate, by least squares over all runs.
struct RateFit {
  double slope = 0, correlation = 0;
};

RateFit fit_rate(std::span<const Recording> runs, size_t signal, size_t rate, bool is_angle);

/// Throws InputError, with the `scale` that corrects it, if the file's units or its numbers say that an angle or its
/// rate is not in radians.
void require_radians(const Problem& problem, const Recordings& runs);

}  // namespace hjb::logs
