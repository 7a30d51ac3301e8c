// Keeping the states' limits by looking ahead: a command governor (Bemporad, Casavola and Mosca, 1997).
//
// An actor's v is the regulator's K z plus an offset. If that offset were held, the linear closed loop would pass
// through known states. The governor moves the offset as little as it can to keep each of them inside the limits.
#pragma once

#include "hjb/system/objective.hpp"

namespace hjb {

struct Governor {
  /// For each time ahead, farthest first: the change in (x, u) from now and from rest, for a unit of each of (x - rest,
  /// v). Empty if the problem has no limits.
  std::vector<Matrix> responses;
  Vector backoffs;  // for each of `state_limits`: how far inside it to aim, as a share of its span

  /// v, changed so that the limits are kept.
  Exprs operator()(const Problem& problem, const Exprs& x, const Rest& rest, Exprs v) const;
};

}  // namespace hjb
