// Many closed-loop runs of an actor on a plant: their costs, and the gradient of the cost along them.
#pragma once

#include "hjb/backend/normal_equations.hpp"
#include "hjb/design/plant.hpp"

namespace hjb {

/// The rates of (x, J) under u = trim + phi(v), where J is the cost so far.
Exprs closed_loop_rates(const Problem& problem, const Dynamics& dynamics, const Exprs& x, const Exprs& v);

/// Points along the runs that settled, drawn so that sums with `weight` estimate the time integral of a run's
/// quantities over its cost.
struct Visits {
  Matrix x, costate;  // a row a point; the costate is the gradient of the actor's value
  Vector value, weight;
};

class ClosedLoop {
 public:
  /// `steps_per_rate` is the least number of Runge-Kutta steps in the fastest time constant at the set point.
  ClosedLoop(const Context& context, const Plant& plant, const Basis& actor, double steps_per_rate = 3);

  /// Halves the step while that changes the costs from the first of `starts`. A plant or an actor can be much faster
  /// far from the set point than at it.
  void calibrate(const Matrix& weights, const Matrix& starts);

  /// The cost from each row of `starts`; infinite where the run does not settle.
  Vector costs(const Matrix& weights, const Matrix& starts);

  /// The same, with about `count` points of the runs.
  Vector costs(const Matrix& weights, const Matrix& starts, Index count, Visits& visits);

 private:
  Flights fly(const Matrix& weights, const Matrix& starts, int keep_every, Vector& costs);

  const Context& context_;
  const Plant& plant_;
  double horizon_, step_;
  double mean_steps_ = 1;  // of the last runs
  Evaluator tail_;
  std::unique_ptr<Rollouts> rollouts_;
};

/// `count` states, uniform over the ranges shrunk towards the set point by `size`.
Matrix draw_starts(const Problem& problem, Draws draws, Index count, double size = 1);

/// Uniform starts seldom lie near the set point, where a controller spends its life, so a quarter of these are closer
/// in.
Matrix training_starts(const Problem& problem, Draws draws, Index count);

/// The share of runs that settled.
inline double settled_share(const Vector& costs) { return costs.array().isFinite().cast<double>().mean(); }

/// How much more the first costs are than the second, run by run: the mean of ln(ratio), each clipped to +-1.
/// A run that settles on one side only counts as +-1, but only as far as such runs outnumber their opposites beyond
/// chance: at the edge of what can be recovered, any change wins and loses a few.
double excess(const Vector& costs, const Vector& reference);

/// The saturated regulator as an actor.
Expansion lqr_actor(const Plant& plant);

/// The slope of an actor at the set point, like Lqr::gain.
Matrix linear_gain(const Problem& problem, const Expansion& actor);

}  // namespace hjb
