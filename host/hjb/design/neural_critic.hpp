// The value function of a neural actor, which has ridges where the best way home changes.
#pragma once

#include "hjb/design/training_loop.hpp"

namespace hjb {

/// The regulator's z' P z near the set point, and elsewhere a network that is fitted to the actor's costs to go. The
/// plant has no hidden states.
Expansion fit_neural_critic(const Context& context, const RegulatedPlant& plant, const Expansion& actor,
                            std::uint64_t seed);

}  // namespace hjb
