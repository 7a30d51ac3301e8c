// A sampled model as fitted to a log, and changes of its states that leave its response as it is.
#pragma once

#include "hjb/identify/state_space.hpp"

namespace hjb {

/// A model with its fitted noise. The estimate's weights are the model's.
struct Fitted {
  StateSpace model;
  Shifts shifts;
  Estimate estimate;
  /// For each fold, the weights from the other folds. Empty if the weights are the likeliest, since one Gauss-Newton
  /// step then finds these.
  std::vector<Vector> held_out{};
  bool has_coloured_noise = false;  // the weights were fitted beside it
};

/// Scales each state but the `sensors` to a unit spread of its column in `filtered`. The model must be linear.
Fitted with_unit_spreads(Fitted fitted, const Matrix& filtered, const std::vector<int>& sensors);

/// Adds a state to the chain that ends at `end`. Nothing excites its own motion yet, which dies away at half of itself
/// in a row. So a fit from here cannot end worse than the smaller model did. The model must be linear.
Fitted with_longer_chain(const Fitted& fitted, Index end);

}  // namespace hjb
