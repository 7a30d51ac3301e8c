// Many runs of an actor in the closed loop, with the state known exactly: their costs, and the gradient of the cost
// along them. With an exact state the estimator and the predictor have nothing to do, so they are left out.
#pragma once

#include "hjb/backend/normal_equations.hpp"
#include "hjb/design/regulator.hpp"
#include "hjb/system/ports.hpp"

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

/// Points along the runs that settled, drawn so that sums with `weight` estimate the time integral of a run's
/// quantities over its cost.
struct Visits {
  Matrix points;      // a row a point, for `visit_of`
  Matrix x, costate;  // of each; the costate is the gradient of the actor's value
  Vector value, weight;
};

/// A row of Visits::points on the graph.
struct Visit {
  Exprs coefficients;  // the actor's
  Symbols names;       // that the actor takes
  Exprs v, trim;
  Exprs slope;  // of the Hamiltonian with respect to v: what a second's change in v adds to the run's cost
};

/// Declares a program's inputs as a point, and its first parameters as those of TrainingLoop::parameters.
Visit visit_of(Graph& graph, const RegulatedPlant& plant, const Expansion& actor);

/// Runs in which each v is held, and the actor is not asked.
struct HeldRuns {
  Starts points;  // evenly spaced in time, run after run
  Vector costs;   // from a run's start to each point
  std::vector<Index> offsets;  // run r has the points offsets[r] to offsets[r + 1]
};

/// Its calls take any actor of the same form as the one that it was made with.
class TrainingLoop {
 public:
  /// Under continuous feedback, `steps_per_rate` is the least number of Runge-Kutta steps in the fastest time constant
  /// at the set point.
  TrainingLoop(const Context& context, const RegulatedPlant& plant, const Expansion& actor, double steps_per_rate = 3);

  /// Halves that step while this changes the costs from the last of `starts`. A plant or an actor can be much faster
  /// far from the set point than at it.
  void calibrate(const Expansion& actor, const Starts& starts);

  /// The cost from each start; infinite where the run does not settle.
  Vector costs(const Expansion& actor, const Starts& starts);
  /// The same, with about `count` points of the runs.
  Vector costs(const Expansion& actor, const Starts& starts, Index count, Visits& visits);

  /// From each start, with v held at its row of `held`: up to `points` points, `spacing` steps apart.
  HeldRuns hold(const Starts& starts, const Matrix& held, int points, int spacing);

  /// Gives up on later runs once they take much longer than the last ones that settled.
  void adapt_horizon(double longest);
  Vector bounds;
  double horizon() const { return horizon_; }

  double step() const { return step_; }
  /// The actor's coefficients, then the step.
  Vector parameters(const Expansion& actor) const;
  /// The first columns of Visits::points, which are all but the costates.
  Matrix first_states(const Starts& starts) const;

 private:
  Flights simulate(const Expansion& actor, const Starts& starts, int keep_every, Vector& costs);

  const Context& context_;
  const RegulatedPlant& plant_;
  double horizon_, step_;
  double longest_horizon_;
  double mean_steps_ = 1;     // of the last runs
  double settling_time_ = kInfinity;  // of nearly all of them that settled
  bool keeps_limits_;
  Ports ports_;
  Evaluator tail_;
  std::unique_ptr<Rollouts> rollouts_, held_rollouts_;
};

/// `count` states, uniform over the ranges shrunk towards the set point by `size`.
Matrix draw_states(const Problem& problem, Draws draws, Index count, double size = 1);

/// Uniform states, with any hidden ones nearer to rest. Where states are tracked, three in four are changes of set
/// point.
Starts draw_starts(const RegulatedPlant& plant, Draws draws, Index count);

/// Uniform starts seldom lie near the set point, where a controller spends its life, so a quarter of these are closer
/// in.
Starts training_starts(const RegulatedPlant& plant, Draws draws, Index count);

/// The share of runs that settled.
inline double settled_share(const Vector& costs) { return costs.array().isFinite().cast<double>().mean(); }

/// How much more the first costs are than the second, run by run: the mean of ln(ratio), each clipped to +-1.
/// A run that settles on one side only counts as +-1, but only as far as such runs outnumber their opposites beyond
/// chance: at the edge of what can be recovered, any change wins and loses a few.
double excess(const Vector& costs, const Vector& reference);

}  // namespace hjb
