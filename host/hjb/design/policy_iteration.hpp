// Algorithm 1 of Luo et al.: off-policy policy iteration, which needs samples and no model.
#pragma once

#include "hjb/design/bellman.hpp"
#include "hjb/design/simulated.hpp"
#include "hjb/design/trained_actor.hpp"
#include "hjb/identify/windows.hpp"

namespace hjb {

/// Bases of `degree` and one less if that is positive, else the problem's, else of degree 4 and 3. The initial policy
/// is the problem's, or else the regulator. Throws InputError past the limit on unknowns.
Approximation make_approximation(const RegulatedPlant& plant, int degree);

/// The windows of the direct method: long and tapered, in even and odd halves, and weighted towards the set point.
inline WindowShape direct_windows(int least_steps = 0) {
  return {.steps = std::max(80, least_steps), .even_odd = true, .relative = true};
}

/// `count` samples of the declared plant, stored if they fit in memory beside a system of `unknowns`.
Samples simulate_samples(Backend& backend, const SimulatedSamples& simulated, Index count, Index unknowns);

/// Iterates (37). With very many simulated samples the early iterations use a share of them, and the last few use all.
/// `method` names the result. Throws Refusal if there are too few samples or a system is singular, and
/// MachineError, before it allocates, if the system cannot fit.
TrainedActor iterate_policy(const Context& context, const Problem& problem, const Approximation& approximation,
                            const Samples& samples, Weighting weighting, const std::string& method, int max_iterations);

}  // namespace hjb
