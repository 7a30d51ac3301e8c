// From a log to a model of the plant, with the evidence for how far it can be trusted.
#pragma once

#include "hjb/backend/normal_equations.hpp"
#include "hjb/control/policy.hpp"
#include "hjb/identify/windows.hpp"

namespace hjb {

/// What the verdict needs to know about a fit.
struct Evidence {
  Vector errors;        // for each state: its held-out rms error over its rms rate
  Vector least_errors;  // the same for the closest model tried, which may have terms that were left out as unsafe
  Vector offset;        // the fitted dx/dt at the set point and trim, which the model leaves out
  Vector input_gains;   // for each input: the most that leaving it out multiplies a state's held-out error
  Vector input_shares;  // for each input: the share of its spread that the states and other inputs do not explain
  double setpoint_distance = 0;   // from the mean of the data, in their standard deviations, per state
  std::vector<Model> resampled;   // refits on halves and bootstraps of the log
  std::vector<Model> rewindowed;  // refits with half and twice the window

  /// Average rates over some windows of the last fifth of the log, and what the rest of it predicts. A column a state.
  Matrix measured, predicted;
};

struct Fit {
  Problem problem;  // with every range and trim known; a range reaches no farther than the logs
  std::shared_ptr<const WindowedSeries> data;
  WindowShape shape;
  DerivedRates derived_rates;
  Index windows = 0;
  Model model;
  Evidence evidence;
  std::vector<std::string> notes;  // what was found, in words
};

/// Finds the ranges, the rates, the window, the input's delay, the trims and a sparse model.
/// Throws Refusal if the log is too short, or the plant did not move, or not near the set point.
Fit fit_model(const Context& context, const Problem& problem, Log log);

}  // namespace hjb
