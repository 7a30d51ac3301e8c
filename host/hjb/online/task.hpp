// All that the online learner is told of a problem: the cost, the limits, the bases and g(x), but not the drift.
//
// Throughout this folder, dx/dt = f(x) + g(x) d, where d = u - trim, and a step costs Q(x) + d'Rd.
#pragma once

#include <functional>
#include <optional>

#include "hjb/control/policy.hpp"

namespace hjb::online {

inline constexpr int kMostTerms = 300;  // of the critic, and of the drift

/// In the order in which they give way when no input meets them all: the last first, and a range never.
enum class LimitKind { range, input, state };

struct RankedLimit {
  LimitKind kind;
  std::string formula;  // <= 0
};

/// The inequalities values + normals' d <= 0, one for each RankedLimit.
struct Inequalities {
  Vector values;
  Matrix normals;
};

/// The task's formulas at one state.
struct Point {
  Vector offset;        // x - setpoint, with angles wrapped
  double cost = 0;      // Q
  Vector terms;         // the critic's basis, phi
  Matrix term_slopes;   // its gradient, a column a term
  Matrix gain;          // g
  Vector known_drift;   // the part of f that a warm start or `rate_of` gives
  Vector friction;      // a warm start's; the critic leaves it out
  Vector drift_terms;   // the basis of the rest of f; the offsets come first
  Inequalities limits;  // a state limit has no normal here: a barrier gives it one
  Matrix limit_slopes;  // the gradient of each state limit
};

/// Fills in each absent range and trim. A range comes from the warm start, or else reaches as far as `initial_state`
/// does; a trim comes from the dynamics, or else from the warm start. Throws InputError where the learner cannot work.
Problem complete_problem(Problem problem, const std::optional<Policy>& warm_start, const Vector& initial_state);

/// The finite ends of the inputs' ranges, each as a formula that must not be positive.
std::vector<std::string> range_formulas(const Problem& problem);

/// g, a list an input: the slope at `u` of the declared dynamics, or else of the warm start's model.
std::vector<Exprs> input_gain(const Problem& problem, const std::optional<Policy>& warm_start, const Exprs& x,
                              const Exprs& u);

/// The drift that is known without learning, from a warm start or `rate_of`. Both parts vanish at the set point.
struct KnownDrift {
  Exprs smooth, friction;
};
KnownDrift known_drift(const Problem& problem, const std::optional<Policy>& warm_start, const Exprs& x);

class Task {
 public:
  /// `problem` is complete. Throws InputError for a setting, a basis or a constraint that the learner cannot use.
  Task(Problem problem, std::optional<Policy> warm_start);

  /// False unless every value is finite. Allocates nothing if `point` has been filled before.
  bool evaluate(const Vector& x, Point& point);

  /// The number of limits of this kind or an earlier one. They come first.
  Index limits_up_to(LimitKind kind) const;

  /// 1 for each critic term that is curved at the set point, else 0.
  Vector quadratic_terms() const { return (curvatures.colwise().norm().array() > 0).cast<double>().transpose(); }

  Problem problem;
  std::optional<Policy> warm_start;
  Vector setpoint, scales, trim, input_weights;
  double pace;  // a rate, in 1/s, that is slow beside the step: the unit of the learner's own constants
  Basis critic_basis, drift_basis;
  std::vector<RankedLimit> limits;
  Matrix curvatures;           // each critic term's Hessian at the set point, in scales, as a column
  Point origin;                // at the set point
  std::vector<Point> samples;  // fixed states, spread over the ranges and denser near the set point

 private:
  void compile();
  void find_curvatures();
  void spread_samples();
  void check_state_limits() const;

  Evaluator formulas_;
  std::vector<std::function<void(const double*, Point&)>> fillers_;  // each takes its outputs to their place
};

}  // namespace hjb::online
