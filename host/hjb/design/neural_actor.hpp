// A neural actor, for laws that a polynomial cannot hold, such as a swing-up.
#pragma once

#include "hjb/design/improvement.hpp"
#include "hjb/design/trained_actor.hpp"

namespace hjb {

/// The mean gain in log cost that `look_ahead` finds over `actor`. It is near 0 where the actor is in the best basin
/// and settles from every state that can be brought back, and a network then has nothing to add.
double lookahead_gain(const Context& context, const RegulatedPlant& plant, const Expansion& actor, std::uint64_t seed);

/// The regulator near the set point, and a network elsewhere.
TrainedActor train_network(const Context& context, const RegulatedPlant& plant, std::uint64_t seed);

}  // namespace hjb
