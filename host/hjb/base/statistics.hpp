// Summaries of a sample.
#pragma once

#include <algorithm>
#include <cmath>

#include "hjb/base/matrix.hpp"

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

}  // namespace hjb
