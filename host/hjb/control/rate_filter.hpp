// The filter by which a policy of format 1 makes its derived rates from the measured states.
#pragma once

#include "hjb/control/policy.hpp"

namespace hjb {

/// Each rate is a backward difference through two equal first-order lags: s / (1 + s lag / 2)^2.
class RateFilter {
 public:
  explicit RateFilter(const Policy& policy);

  /// In seconds, beyond the half period of the difference itself.
  double lag() const { return lag_; }

  /// x with its derived rates. A rate is NaN if its sample is not finite.
  Exprs operator()(Memory& memory, Exprs x) const;

 private:
  Problem problem_;
  std::vector<int> derived_;
  double period_, lag_;
};

}  // namespace hjb
