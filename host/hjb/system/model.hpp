// A plant as fitted to logs, in the form that a policy file stores.
#pragma once

#include "hjb/system/basis.hpp"

namespace hjb {

/// Dead times, in seconds. What all sensors share counts as the inputs'.
struct Delays {
  Vector inputs;   // then the disturbances
  Vector sensors;  // for each of the problem's states
};

/// What a model leaves to chance, in the user's units.
struct Noise {
  Vector sensors;  // the standard deviation of a reading of each of the problem's states
  Matrix process;  // the covariance that the state gains in a second
  Matrix loads;    // a column a load: its push on dx/dt, where the load's variance grows by 1 in a second
};

/// dx/dt = smooth(x, u) + friction(x, u). The state x is the problem's states, then the hidden ones, and u is the
/// inputs, then the disturbances.
struct Model {
  Expansion smooth;
  Expansion friction;  // steep terms, whose slope at rest would mislead a design

  /// If positive, the model is sampled: the two give (x[k + 1] - x[k]) / step, with u held for this many seconds.
  double step = 0;
  std::vector<State> hidden;
  std::vector<int> sensors;  // the problem's states that had a column
  Delays delays;
  Noise noise;
};

}  // namespace hjb
