// A refit in which each sensor's error may wander, as after a filter or under a slow interference.
//
// A model with white errors takes a wandering one for a motion of the plant. Its fit then leans on the logged inputs,
// which under feedback tell the true state, and can end far from the plant if the probe is weak.
#pragma once

#include "hjb/identify/fitted.hpp"

namespace hjb {

/// `fitted` with the weights that are likeliest beside such errors, or empty if that gains less than `least_gain` in
/// the cost of an Estimate. The result's noise is white again, since that is what a controller's filter takes, but it
/// has the refit's cost.
std::optional<Fitted> refit_beside_coloured_noise(const Fitted& fitted, const Records& aligned, double least_gain);

}  // namespace hjb
