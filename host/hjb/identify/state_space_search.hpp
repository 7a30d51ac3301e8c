// The search for a model with hidden states: its dead times, its order, its loads and its nonlinear terms.
#pragma once

#include "hjb/base/progress.hpp"
#include "hjb/identify/fitted.hpp"

namespace hjb {

/// The rows from which a run can show a dead time, or tell a hidden state from its unknown first value.
inline constexpr Index kRunWithPast = 16;

/// The most likely model for its size, then others of different structure that were fitted on the way. Empty if no
/// model could be fitted. All are scored from `margin` rows into each run.
std::vector<Fitted> search_state_spaces(const Problem& problem, const Records& records,
                                        const std::vector<Shifts>& likely, const Shifts& stated, int margin,
                                        const Progress& progress);

/// How many loads a model of these records should allow for. Short runs cannot show any.
Index load_count(const Records& records);

}  // namespace hjb
