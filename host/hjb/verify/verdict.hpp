// Whether a controller can be trusted: one experiment, with the program that is exported, on every model that the logs
// cannot rule out.
#pragma once

#include "hjb/base/finding.hpp"
#include "hjb/design/trials.hpp"
#include "hjb/verify/margins.hpp"

namespace hjb {

/// The worst approach to a limit.
struct Approach {
  Limit limit;
  double room = 0;  // in the limit's own units, over the set-point changes and loads; negative if it is passed
  double kept = 1;  // the share of the initial states inside it from which it is kept
};

struct Verdict {
  std::optional<Finding> failure;

  // All that follows is filled in only if the controller came through the trials.
  size_t models = 0;
  RequiredMargins required;
  /// The shares of initial states within the ranges that settle on the best model, less those lost on the worst.
  double settled = 0, lqr_settled = 0;
  double cost_ratio = 1;    // the geometric mean of the cost over the saturated regulator's, where both settle
  Matrix initial_states;    // a row each
  Vector costs, lqr_costs;  // from each, on the best model; infinite where it does not settle

  std::vector<Margins> margins;  // for each input, on the best model
  Vector activity;               // each input's rms motion at rest, under the sensors' noise
  std::vector<Approach> approaches;

  /// Each input's effect, in words. No check can see an input that was logged with the wrong sign, but a reader can.
  std::vector<std::string> effects;
  std::vector<std::string> cautions;

  bool passed() const { return !failure; }
  /// The cause and the remedy; empty if the controller passed.
  std::string refusal() const { return failure ? failure->message() : ""; }
};

/// The first trial that the controller fails, if any.
std::optional<Finding> first_failure(const Trials& trials, const Controller& controller);

struct Comparison {
  const Controller& regulator;  // saturated LQR, with the same estimator
  double largest_excess;        // of the controller's log cost over the regulator's
  std::uint64_t seed;
};

/// The trials, then runs from initial states across the ranges beside the regulator. It leaves the margins out.
Verdict verify(const Context& context, const RegulatedPlant& design, const Trials& trials, const Controller& controller,
               const Comparison& comparison);

}  // namespace hjb
