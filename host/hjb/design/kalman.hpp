// The estimator's gains, and their tuning.
#pragma once

#include "hjb/control/estimator.hpp"
#include "hjb/design/trials.hpp"

namespace hjb {

/// What the filter assumes beyond the fitted noise, as standard deviations gained in a period.
struct FilterTuning {
  double loads = 1e-3;  // in the units of `load_directions`. This sets how fast a load is found, and matters most
  double inputs = 0;    // in the inputs' scales, for errors in their effect: it recovers the regulator's own margins
  double states = 0;    // in scales, for what the model misses far from its data
  double biases = 1;    // as a share of the least that a sensor can show in the loop's slowest time constant
};

/// The steady Kalman filter of the plant with drifting loads, and a drifting bias on each sensor that the inputs do not
/// hold. `settling` is the loop's slowest time constant.
Estimator design_estimator(const Plant& plant, double period, double settling, const FilterTuning& tuning);

/// The estimator on `plant` with which the actor settles in the trials of every model, margins included, and costs
/// least on the first `structures` of them.
Estimator tune_estimator(const Trials& trials, size_t structures, const Plant& plant, const RegulatedPlant& design,
                         const Expansion& actor, const Governor& governor, double period, const Progress& progress);

}  // namespace hjb
