// An actor that is a candidate for the policy.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hjb/system/basis.hpp"

namespace hjb {

/// One iteration of a method.
struct Iterate {
  Matrix actor;  // empty for a network
  Vector critic;      // empty for the rollout method
  double change = 0;  // the norm of the step in all weights
};

struct TrainedActor {
  std::string method;  // lqr, paper, direct, rollout or neural
  Expansion actor;
  std::optional<Expansion> critic;
  std::vector<Iterate> history;
  bool converged = true;
  Index samples = 0;  // or windows, or the starts of rollouts

  Vector costs;       // from the starts that all candidates share; infinite where a run does not settle
  double excess = 0;  // of those over the regulator's
};

}  // namespace hjb
