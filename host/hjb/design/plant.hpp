// A plant whose dynamics are known, by declaration or by a fit, and its linear-quadratic regulator.
#pragma once

#include <functional>

#include "hjb/control/policy.hpp"

namespace hjb {

/// dx/dt, from x and u.
using Dynamics = std::function<Exprs(const Exprs&, const Exprs&)>;

Dynamics declared(const Problem& problem);
/// The problem's declared dynamics, or else those that `policy` was solved on, with any friction. `policy` must outlive
/// them. Throws InputError if there are none.
Dynamics known_dynamics(const Problem& problem, const Policy& policy);
/// A fitted model without its friction, which is what controllers are designed for.
Dynamics frictionless(const Problem& problem, const Model& model);

/// dz/dt = A z + B (u - trim) near the set point, in the scaled state z.
struct Linear {
  Matrix a, b;
};

Linear linearise(const Problem& problem, const Dynamics& dynamics);

/// The Jacobian of `function` at `point`.
Matrix differentiate(const std::function<Exprs(const Exprs&)>& function, const Vector& point);

/// The Jacobian of a function of x with respect to z, at the set point.
Matrix jacobian(const Problem& problem, const std::function<Exprs(const Exprs&)>& function);

/// v = gain z, with the cost z' P z.
struct Lqr {
  Matrix gain, p;
};

/// Empty if the plant cannot be stabilised.
std::optional<Lqr> design_lqr(const Problem& problem, const Linear& linear);

/// The P of the cost z' P z of any gain. Empty if the gain does not stabilise the plant.
std::optional<Matrix> cost_of_gain(const Problem& problem, const Linear& linear, const Matrix& gain);

struct Plant {
  Problem problem;  // with every range and trim known
  Dynamics dynamics;
  double reach;  // how many boxes from the set point the dynamics can be believed
  Linear linear;
  Lqr lqr;

  /// The largest and the smallest rate of the linear modes, in 1/s.
  double fastest_rate() const;
  double slowest_rate() const;
  /// Where to probe each input: within its limits, and not far beyond what the regulator asks for.
  std::vector<Range> probing_ranges() const;
};

/// Throws Refusal if the plant cannot be stabilised.
Plant make_plant(const Problem& problem, Dynamics dynamics, double reach);

/// The plant whose inputs act `delay` seconds late, through two lags each. Those are further states, after its own.
Plant with_delay(Plant plant, double delay);

/// `problem` with its unknown trims found from the declared dynamics. Throws InputError if there are no dynamics, or no
/// inputs within the limits hold the set point.
Problem with_declared_trims(Problem problem);

/// The declared plant. Also throws InputError if a state has no range.
Plant declared_plant(const Problem& problem);

}  // namespace hjb
