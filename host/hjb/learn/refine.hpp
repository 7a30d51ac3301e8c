// The model-based iteration (12)-(14) of Luo et al., with the value's gradient taken from costates along rollouts.
#pragma once

#include "hjb/learn/closed_loop.hpp"
#include "hjb/learn/contender.hpp"

namespace hjb {

/// Monomials of z, tempered so that the actor grows only linearly outside the data.
Basis actor_basis(const Problem& problem, int degree);

/// Improves on the regulator, and returns an actor for each degree that it tried: rising degrees while they pay, or up
/// to `degree` if that is positive. A rough model, by its relative `model_error`, cannot pay for small gains.
std::vector<Contender> refine(const Context& context, const Plant& plant, std::uint64_t seed, int degree,
                              double model_error);

/// A polynomial fitted to an actor's costs and costates. `degree` = 0 chooses one.
Expansion fit_critic(const Context& context, const Plant& plant, const Expansion& actor, std::uint64_t seed,
                     int degree);

}  // namespace hjb
