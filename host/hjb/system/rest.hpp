// The point of rest: the steady state that holds the tracked states exactly, and otherwise has the least state cost.
#pragma once

#include "hjb/system/objective.hpp"

namespace hjb {

/// What a point of rest depends on. Empty lists are nominal.
struct Demand {
  Exprs setpoints;     // of the tracked states
  Exprs disturbances;  // as measured
  Exprs push;          // of the loads, on dx/dt
  Exprs biases;        // what each state's sensor adds to it
};

class RestSolver {
 public:
  explicit RestSolver(const Plant& plant);

  /// One step of Newton's method with the nominal Jacobian. It is exact for a linear plant.
  Rest improve(const Rest& rest, const Demand& demand) const;

  /// The converged point for each row of `demands`, which holds the set points, and then the disturbances and the push
  /// unless those are nominal. A row of the result holds x, then u.
  Matrix find_all(const Matrix& demands) const;
  /// The same for one demand, in which empty vectors are nominal.
  RestPoint find(const Vector& setpoints, const Vector& disturbances = {}, const Vector& push = {}) const;

  /// A tracked state that the inputs cannot move at rest, apart from the others; -1 if there is none.
  int unreachable() const { return unreachable_; }
  /// The sensors whose readings the inputs hold against any load: the tracked, then the costliest that they can.
  std::vector<int> held() const;

 private:
  Plant plant_;
  Vector input_scale_;
  Matrix gain_;        // from the errors that `improve` lists to the step in (z, u)
  Matrix equilibria_;  // a basis of the directions in (z, scaled u) along which the plant stays at rest
  int unreachable_ = -1;
};

/// How far each input can usefully move from its trim: half its range, or what the cost makes of one scale of error.
Vector input_scales(const Problem& problem);

}  // namespace hjb
