// Runs of a solution's controller for its report.
#pragma once

#include "hjb/solve.hpp"
#include "hjb/verify/simulate.hpp"

namespace hjb::report {

/// The controller beside the saturated regulator, on the best model.
struct Comparison {
  Vector start;        // the one of the verdict's initial states that shows the difference best
  std::string choice;  // why, in words
  /// From that state, until little more happens or the model can no longer be believed. Angles are wrapped.
  Simulation run, lqr_run;
};
Comparison compare_with_lqr(const Solution& solution);

/// A run on each of the verdict's models, the best first, until little more happens on that one.
std::vector<Simulation> on_every_model(const Solution& solution, const SimulateOptions& options);

/// `states`, a row each, with angles within half a turn of the set point.
Matrix wrapped(const Problem& problem, Matrix states);

}  // namespace hjb::report
