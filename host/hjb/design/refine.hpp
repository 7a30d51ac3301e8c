// The model-based iteration (12)-(14) of Luo et al., with the value's gradient taken from costates along rollouts.
#pragma once

#include "hjb/design/trained_actor.hpp"
#include "hjb/design/training_loop.hpp"

namespace hjb {

/// Monomials of z, tempered so that the actor grows only linearly outside the data. An angle whose range is a whole
/// turn enters by its sine and cosine. The last value of a rate-limited input, and each tracked set point, are factors
/// too.
Basis actor_basis(const Problem& problem, int degree);

/// Improves on the regulator at rising degrees, up to `degree` if that is positive. `submit` gets the actor of each,
/// and says whether to go on. Steps that gain far less than `worthwhile`, in log cost, end a degree.
void refine(const Context& context, const RegulatedPlant& plant, std::uint64_t seed, int degree, double worthwhile,
            const std::function<bool(const TrainedActor&)>& submit);

}  // namespace hjb
