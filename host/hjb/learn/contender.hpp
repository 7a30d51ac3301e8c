// A controller that competes to become the policy.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hjb/policy/basis.hpp"

namespace hjb {

/// One iteration of a method.
struct Iterate {
  Matrix actor;
  Vector critic;      // empty for the rollout method
  double change = 0;  // the norm of the step in all weights
};

struct Contender {
  std::string method;  // lqr, paper, direct or rollout
  Expansion actor;
  std::optional<Expansion> critic;
  std::vector<Iterate> history;
  bool converged = true;
  Index samples = 0;  // or windows, or the starts of rollouts

  /// From rollouts on common starts: the share that settle, and `excess` over the regulator.
  double settled = 0, excess = 0;
};

}  // namespace hjb
