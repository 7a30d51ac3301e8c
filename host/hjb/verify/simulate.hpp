// One closed-loop run of a policy.
#pragma once

#include "hjb/control/policy.hpp"

namespace hjb {

struct Simulation {
  double cost = 0;                   // the integral of Q + W; infinite if the run diverged
  bool settled = false;              // it ended within 1% of the ranges of the set point
  std::vector<std::string> columns;  // t, the states, the inputs, and the cost so far
  Matrix trajectory;                 // a row a step
};

/// Runs `policy` on the declared dynamics of `problem` or, without them, on the policy's fitted model. With
/// `duration` = 0 it runs until the state has settled, or clearly will not. Throws InputError.
Simulation simulate(const Problem& problem, const Policy& policy, const Vector& start, double duration = 0);

}  // namespace hjb
