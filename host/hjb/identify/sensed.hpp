// Logs cannot show a state that has no sensor and is no rate, so identification leaves it out.
#pragma once

#include "hjb/system/model.hpp"

namespace hjb {

inline bool is_unsensed(const State& state) { return !state.measured && state.rate_of.empty(); }

/// `problem` without its dynamics and such states. Throws InputError if the cost or a limit needs one.
Problem sensed_part(const Problem& problem);

/// `whole` with what was found about the states of its sensed part.
Problem with_sensed(Problem whole, const Problem& sensed);

/// A model of the sensed part, with each other state as one that nothing moves and that returns to its set point.
Model with_unsensed(const Model& model, const Problem& sensed, const Problem& whole, double step);

}  // namespace hjb
