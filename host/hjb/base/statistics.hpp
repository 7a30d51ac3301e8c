// Summaries of a sample, and normal draws.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "hjb/base/matrix.hpp"
#include "hjb/base/philox.hpp"

namespace hjb {

/// The value that a `share` of `values` lie below.
inline double quantile(Vector values, double share) {
  const auto nth = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), nth, values.end());
  return *nth;
}

/// The standard deviation.
inline double spread(const Eigen::Ref<const Vector>& values) {
  return std::sqrt((values.array() - values.mean()).square().mean());
}

/// Field number `field` of sample number `sample`, normal with unit variance: Box and Muller's transform.
inline double normal(std::uint64_t seed, std::uint64_t sample, unsigned field) {
  return std::sqrt(-2 * std::log((1 + uniform(seed, sample, 2 * field)) / 2)) *
         std::cos(std::numbers::pi * uniform(seed, sample, 2 * field + 1));
}

}  // namespace hjb
