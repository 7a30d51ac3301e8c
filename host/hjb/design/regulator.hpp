// The linear-quadratic regulator, from which every actor starts and against which it is measured.
#pragma once

#include "hjb/control/governor.hpp"

namespace hjb {

/// u - trim = gain z minimises the integral of z' Q z + (u - trim)' R (u - trim), which is then z' P z. The gain has a
/// row an input. For a sampled loop the input is held, and the integral is a sum over the periods.
struct Lqr {
  Matrix gain, p;
};

/// The idealised plant that actors are trained on, with its regulator.
struct RegulatedPlant : Plant {
  int own_states = 0;  // the problem's; the hidden ones follow
  /// The period that training takes. Sampling much faster than the loop hardly changes the best law, so training
  /// saves time with a longer period there, or with continuous feedback, which is 0.
  double period = 0;
  Lqr lqr;
  std::vector<std::string> unseen;  // states that the cost was extended to, since their motion would never die away

  /// The largest and the smallest rate of the linear modes, in 1/s.
  double fastest_rate() const;
  double slowest_rate() const;
  /// How fast the closed loop's slowest mode grows under `gain`, in 1/s: negative if it is stable.
  double growth_under(const Matrix& gain) const;
  /// Where to probe each input: within its limits, and not far beyond what the regulator asks for.
  std::vector<Range> probing_ranges() const;
};

/// For a controller that is called every `period` seconds, or 0 for continuous feedback. The inputs' weights are
/// multiplied by `caution`. Throws FailedCheck, naming the state, if the plant cannot be stabilised.
RegulatedPlant regulate(const Plant& plant, double period = 0, double caution = 1);

/// The P of the cost z' P z of any gain, under continuous feedback. Empty if the gain does not stabilise the plant.
std::optional<Matrix> cost_of_gain(const Plant& plant, const Matrix& gain);

/// The governor of the regulator's closed loop, with no back-off yet.
Governor design_governor(const RegulatedPlant& plant);

/// The saturated regulator as an actor.
Expansion lqr_actor(const RegulatedPlant& plant);

/// The slope of an actor at the set point, like Lqr::gain.
Matrix linear_gain(const Problem& problem, const Expansion& actor);

}  // namespace hjb
