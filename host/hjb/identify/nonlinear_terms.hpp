// Which nonlinear terms a state-space model lacks, by the score test: how much of the filter's errors their
// sensitivities explain, beyond those of the weights that it has.
#pragma once

#include "hjb/identify/state_space.hpp"

namespace hjb {

/// The sum of the folds of `PredictionError::information`, with a prior of unit spread on each parameter. Without it, a
/// noise level that no longer matters leaves a column of rounding errors in proportion to r, which would explain all.
Matrix with_prior(const std::vector<Matrix>& information);

/// A linear model with every product of two or three of its signals, each of weight 0.
StateSpace with_all_products(StateSpace model, const Estimate& estimate, const Records& records);

/// Larger models that are worth fitting, with their new weights near 0: one with more products, and a few with
/// another knee. `weight_price` is what a weight must gain, in the cost of an Estimate summed over the sensors.
std::vector<StateSpace> nonlinear_extensions(StateSpace model, const Estimate& estimate, const Records& records,
                                             double weight_price);

}  // namespace hjb
