// A value function for an actor that came without one.
#pragma once

#include "hjb/design/training_loop.hpp"

namespace hjb {

/// A polynomial fitted to the actor's costs and costates, or a network if the actor is one. `degree` = 0 chooses one.
/// With hidden states it is quadratic, and takes them at rest.
Expansion fit_critic(const Context& context, const RegulatedPlant& plant, const Expansion& actor, std::uint64_t seed,
                     int degree);

}  // namespace hjb
