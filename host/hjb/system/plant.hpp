// A plant whose dynamics are known, by declaration or by a fit.
#pragma once

#include <functional>

#include "hjb/system/model.hpp"

namespace hjb {

/// dx/dt, from x and u. Disturbances follow the inputs in u, and are nominal if it lacks them.
using Dynamics = std::function<Exprs(const Exprs&, const Exprs&)>;

/// dz/dt = A z + B (u - trim), or z[k + 1] = A z[k] + B (u[k] - trim), in the scaled state z.
struct Linear {
  Matrix a, b;
};

/// A state and the inputs that keep it there.
struct RestPoint {
  Vector x, u;
};

struct Plant {
  Problem problem;  // with every range and trim known, and the hidden states after its own
  int visible = 0;  // how many states the user's problem has
  Dynamics smooth, friction;
  double step = 0;   // as in Model
  double reach = 0;  // how many scales from the set point the dynamics can be believed
  bool is_fitted = false;
  bool has_products = false;  // of its signals, which mean nothing far from the logs that they were fitted to
  std::vector<int> sensors;
  Delays delays;
  Noise noise;

  Vector rest;           // the state at the nominal set point, with no load; the inputs are then at their trims
  Linear linear;         // of `smooth`, there
  double stiffness = 0;  // the fastest rate of the whole dynamics there, in 1/s

  int state_count() const { return problem.state_count(); }
  int input_count() const { return problem.input_count(); }

  /// dx/dt with friction, and with `push` added if it is given.
  Exprs rates(const Exprs& x, const Exprs& u, const Exprs& push = {}) const;
  /// The state after u and `push` have been held for `duration` seconds.
  Exprs advance(const Exprs& x, const Exprs& u, const Exprs& push, double duration) const;
  /// `linear` with its input held for `duration` seconds.
  Linear sampled(double duration) const;
  /// The M for which a linear plant moves by M dz/dt in `duration` seconds.
  Matrix propagator(double duration) const;
};

/// The declared dynamics, with unknown trims found from them. Throws InputError if there are none, if a state has no
/// range, or if the set point is not an equilibrium that the inputs can hold.
Plant declared_plant(const Problem& problem);

/// The declared dynamics as they are, whether or not the trims hold the set point. `problem` must have its ranges and
/// trims.
Plant plant_as_declared(const Problem& problem);

/// `problem` must have its ranges and trims. The trims are replaced by the inputs that hold the model at rest.
Plant fitted_plant(const Problem& problem, const Model& model);

/// The plant that controllers are trained on: every state read exactly, and no delay or friction.
Plant idealised(Plant plant);

/// `problem` with its unknown trims found from the declared dynamics. Throws InputError if there are no dynamics, or no
/// inputs within the limits hold the set point.
Problem with_declared_trims(Problem problem);

/// The trims, then the nominal disturbances.
Vector nominal_drives(const Problem& problem);

/// The Jacobian of `function` at `point`.
Matrix differentiate(const std::function<Exprs(const Exprs&)>& function, const Vector& point);
/// The Jacobian of a function of x with respect to z, at the set point.
Matrix jacobian(const Problem& problem, const std::function<Exprs(const Exprs&)>& function);

}  // namespace hjb
