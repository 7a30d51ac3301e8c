// Many runs of an actor in the closed loop, with the state known exactly: their costs, and the gradient of the cost
// along them.
#pragma once

#include "hjb/backend/normal_equations.hpp"
#include "hjb/design/starts.hpp"
#include "hjb/system/ports.hpp"

namespace hjb {

/// Points along the runs, drawn so that sums with `weight` estimate the time integral of a run's
/// quantities over its cost.
struct Visits {
  Matrix points;      // a row a point, for `visit_of`
  Matrix x, costate;  // of each; the costate is the gradient of the actor's value
  Vector value, weight;
};

struct VisitPlan {
  Index count = 0;              // about
  double unsettled_weight = 0;  // of a run that is still under way at the horizon
  double steepest = 30;         // gradient of a run's log cost, per scale, that still gets its full weight
};

/// An entry a start.
struct TrainingRuns {
  Vector costs;    // infinite where the run does not settle
  Vector bounds;   // the same, but a run that is still under way at the horizon has a little more than its cost so far
  Vector seconds;  // until it ended
  Visits visits;   // if they were asked for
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
  Starts points;               // evenly spaced in time, run after run
  Vector costs;                // up to each point, from some fixed one of its run
  std::vector<Index> offsets;  // run r has the points offsets[r] to offsets[r + 1]
};

struct LoopOptions {
  /// Under continuous feedback, the least number of Runge-Kutta steps in the fastest time constant at the set point.
  double steps_per_rate = 3;
  bool prices_limits = false;  // see TrainingStep
};

/// Its calls take any actor of the same form as the one that it was made with.
class TrainingLoop {
 public:
  TrainingLoop(const Context& context, const RegulatedPlant& plant, const Expansion& actor, LoopOptions options = {});

  /// Halves the step while this changes the costs from the last of `starts`. A plant or an actor can be much faster
  /// far from the set point than at it.
  void calibrate(const Expansion& actor, const Starts& starts);

  TrainingRuns run(const Expansion& actor, const Starts& starts);
  TrainingRuns run(const Expansion& actor, const Starts& starts, VisitPlan plan);
  Vector costs(const Expansion& actor, const Starts& starts) { return run(actor, starts).costs; }

  /// From each start, with v held at its row of `held`: up to `points` points, `spacing` steps apart. With a negative
  /// `spacing` the runs end at the starts instead, which needs continuous feedback.
  HeldRuns hold(const Starts& starts, const Matrix& held, int points, int spacing);

  /// The seconds after which a run is given up.
  double horizon() const { return horizon_; }
  void set_horizon(double seconds) { horizon_ = seconds; }

  double step() const { return step_; }
  /// The actor's coefficients, then the step.
  Vector parameters(const Expansion& actor) const;
  /// The first columns of Visits::points, which are all but the costates.
  Matrix first_states(const Starts& starts) const;
  /// The reverse.
  Starts starts_at(const Matrix& points) const;

 private:
  Flights simulate(const Expansion& actor, const Starts& starts, int keep_every, TrainingRuns& runs);
  double tail_at(const Vector& state);

  const Context& context_;
  const RegulatedPlant& plant_;
  double horizon_, step_;
  double mean_steps_ = 1;  // of the last runs
  bool prices_limits_;
  Ports ports_;
  Evaluator tail_;
  std::unique_ptr<Rollouts> rollouts_, held_rollouts_;
};

/// The share of runs that settled.
inline double settled_share(const Vector& costs) { return costs.array().isFinite().cast<double>().mean(); }

/// How much more the first costs are than the second, run by run: the mean of ln(ratio), each clipped to +-1.
/// A run that settles on one side only counts as +-1, but only as far as such runs outnumber their opposites beyond
/// chance: at the edge of what can be recovered, any change wins and loses a few.
double excess(const Vector& costs, const Vector& reference);

}  // namespace hjb
