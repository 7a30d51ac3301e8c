// The model-based iteration (12)-(14) of Luo et al., with the value's gradient taken from costates along rollouts.
#pragma once

#include "hjb/design/improvement.hpp"
#include "hjb/design/trained_actor.hpp"

namespace hjb {

/// Improves on the regulator at rising degrees, up to `degree` if that is positive. `submit` gets the actor of each,
/// and says whether to go on. Steps that gain far less than `worthwhile`, in log cost, end a degree.
void refine(const Context& context, const RegulatedPlant& plant, std::uint64_t seed, int degree, double worthwhile,
            const std::function<bool(const TrainedActor&)>& submit);

}  // namespace hjb
