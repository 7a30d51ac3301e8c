// A neural actor, for laws that a polynomial cannot hold, such as a swing-up.
#pragma once

#include "hjb/backend/normal_equations.hpp"
#include "hjb/design/regulator.hpp"
#include "hjb/design/trained_actor.hpp"

namespace hjb {

/// The regulator near the set point, and a network elsewhere.
TrainedActor train_network(const Context& context, const RegulatedPlant& plant, std::uint64_t seed);

}  // namespace hjb
