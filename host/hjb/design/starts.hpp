// The states that training runs start from.
#pragma once

#include "hjb/backend/backend.hpp"
#include "hjb/design/regulator.hpp"

namespace hjb {

/// Where runs start, and where they are to come to rest. A row a run.
struct Starts {
  Matrix x;
  Matrix u{};          // until then; empty for the trims
  Matrix setpoints{};  // of the tracked states; empty for the nominal ones
  Matrix rest{};       // x, then u, at those set points

  Index size() const { return x.rows(); }
  Starts last(Index count) const;
  Starts rows(const std::vector<Index>& runs) const;
};

/// `count` states, uniform over the ranges shrunk towards the set point by `size`.
Matrix draw_states(const Problem& problem, Draws draws, Index count, double size = 1);

/// Uniform states, with any hidden ones nearer to rest. Where states are tracked, three in four are changes of set
/// point.
Starts draw_starts(const RegulatedPlant& plant, Draws draws, Index count);

/// Uniform starts seldom lie near the set point, where a controller spends its life, so a quarter of these are closer
/// in.
Starts training_starts(const RegulatedPlant& plant, Draws draws, Index count);

/// For a law that must hold far from the set point too. A plant is mostly started slowly, from any angle, and that is
/// rare among uniform states. So are the narrow valleys of the cost to go, such as a link that is carried upright.
Starts global_starts(const RegulatedPlant& plant, Draws draws, Index count);

}  // namespace hjb
