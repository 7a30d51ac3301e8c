// Looking beyond an actor's own basin: holding an input for a while, and only then handing over to the actor.
//
// The costates say how to improve a run, but not that a quite different run would be better, nor anything about a run
// that does not settle. This is the rollout algorithm of Bertsekas, Tsitsiklis and Wu (1997), which does both.
#pragma once

#include "hjb/design/training_loop.hpp"

namespace hjb {

/// The states from which holding some v first is clearly better than the actor.
struct Shortcuts {
  Starts points;
  Matrix held;      // that v, a row a point
  Vector gain;      // in log cost, and at most 1
  Index tried = 0;  // states in all

  /// The numbers of those within the ranges that gain more than `least`.
  std::vector<Index> within_ranges(const Plant& plant, double least = 0) const;
  Shortcuts only(const std::vector<Index>& numbers) const;
};

/// Holds a random v from each start, and runs the actor from several points on the way. How far apart those lie
/// changes with the number of the `batch`.
Shortcuts look_ahead(TrainingLoop& loop, const RegulatedPlant& plant, const Expansion& actor, const Starts& starts,
                     Draws draws, int batch);

/// The same with `count` held runs that end on the actor's way home, at some of `visits`, and are followed back in
/// time.
///
/// About an unstable motion the best basin can be so narrow that no random run enters it. Back in time that motion is
/// stable, so these runs all lie in the basin, and its edge moves out as the actor learns them. There are none under
/// sampled feedback, whose steps cannot be undone.
Shortcuts look_back(TrainingLoop& loop, const RegulatedPlant& plant, const Expansion& actor, const Visits& visits,
                    Index count, Draws draws, int batch);

/// The mean gain of the shortcuts ahead, within the ranges. It is near 0 where `actor` is in the best basin, and
/// settles from every state that can be brought back.
double lookahead_gain(const Context& context, const RegulatedPlant& plant, const Expansion& actor, std::uint64_t seed);

}  // namespace hjb
