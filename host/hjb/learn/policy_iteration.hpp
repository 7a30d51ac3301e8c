// Algorithm 1 of Luo et al.: off-policy policy iteration, which needs samples and no model.
#pragma once

#include "hjb/learn/bellman.hpp"
#include "hjb/learn/contender.hpp"
#include "hjb/learn/simulated.hpp"

namespace hjb {

/// Bases of `degree` and one less if that is positive, else the problem's, else of degree 4 and 3. The initial policy
/// is the problem's, or else the regulator. Throws InputError past the limit on unknowns.
Approximation make_approximation(const Plant& plant, int degree);

/// Sample sets of rising size. Each is iterated on until the weights settle, so only a few iterations need the last.
using SampleLadder = std::vector<Samples>;

/// The sizes of a ladder that ends in `count` samples.
std::vector<Index> ladder_sizes(Index count, Index unknowns);

/// A ladder of simulated samples, each rung stored if it fits in the back end's memory.
SampleLadder simulate_ladder(Backend& backend, const SimulatedSamples& simulated, Index count, Index unknowns);

/// Iterates (37). `method` names the result. Throws Refusal if there are too few samples or a system is singular, and
/// MachineError, before it allocates, if the system cannot fit.
Contender iterate_policy(const Context& context, const Problem& problem, const Approximation& approximation,
                         const SampleLadder& ladder, Weighting weighting, const std::string& method,
                         int max_iterations);

}  // namespace hjb
