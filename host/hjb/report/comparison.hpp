// A solution's controller beside the saturated regulator, on the plant that its verdict flew.
#pragma once

#include "hjb/solve.hpp"
#include "hjb/verify/simulate.hpp"

namespace hjb::report {

/// The solution's policy with another actor, and with the verdict's plant as all there is to simulate.
Policy on_checked_plant(const Solution& solution, const Expansion& actor);

struct Comparison {
  Vector costs, lqr_costs;  // from the same random starts; infinite where a run does not settle

  Vector start;        // the one of them that shows the difference best
  std::string choice;  // why, in words

  /// From that start, until little more happens or the model can no longer be believed. Angles are wrapped.
  Simulation run, lqr_run;
};

Comparison compare_with_lqr(const Solution& solution);

/// `states`, a row each, with angles within half a turn of the set point.
Matrix wrapped(const Problem& problem, Matrix states);

}  // namespace hjb::report
