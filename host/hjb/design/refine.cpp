#include "hjb/design/refine.hpp"

#include "hjb/base/text.hpp"
#include "hjb/control/actor.hpp"
#include "hjb/system/rest.hpp"

namespace hjb {
namespace {

constexpr int kHighestDegree = 7;
constexpr Index kStarts = 512, kVisits = 10'000;  // of each iteration
constexpr int kCalibrationPeriod = 6;             // iterations

// How long a degree is iterated on. A brisk gain in log cost earns more iterations; two idle ones end it.
constexpr int kFirstIterations = 15, kLaterIterations = 10, kMostIterations = 60;
constexpr double kBriskGain = 0.015, kIdleShare = 0.04;  // the second is a share of the worthwhile gain

constexpr double kLeastCurvature = 0.01;  // keeps a saturated input's step finite
constexpr double kRidge = 1e-5;
constexpr double kShortestFirstTry = 0.25;  // of the Gauss-Newton step

bool goes_round(const State& state) { return state.angle && state.box() > 0.9 * std::numbers::pi; }

/// The slope of each of an actor's first factors with respect to its z.
Vector factor_slopes(const Problem& problem) {
  return Vector::NullaryExpr(problem.state_count(),
                             [&](Index i) { return goes_round(problem.states[i]) ? problem.states[i].box() : 1; });
}

/// A row of the damped Gauss-Newton step towards (14), for one input. The inputs are a visit and its weight, and the
/// parameters are those of `visit_of` and then a unit vector that picks the input.
///
/// The Hamiltonian H = costate . f(x, u) + Q + W(u), with u = trim + phi(v), has dH/dv = 2 r phi'(v) (v - v*), where
/// v* = -G' costate / 2r is the improved policy of (14). So the descent -dH/dv / 2r is phi' e, with e = v* - v. Near v*
/// the curvature of H / 2r is phi'. Far from it H is nearly linear, as the input saturates, and a longer e must not
/// mean a longer step, so the curvature grows by sqrt(1 + (e / room)^2). A sampled input also moves the state that its
/// own costate belongs to, which adds B' P B / period to r. The step d in the weights then minimises
/// sum weight curvature (features . d - descent / curvature)^2, which is least squares on these rows.
Program update_row(const RegulatedPlant& plant, const Basis& basis) {
  const Problem& problem = plant.problem;
  Vector stiffening = Vector::Ones(plant.input_count());
  if (plant.period > 0) {
    const Matrix b = plant.sampled(plant.period).b;
    stiffening += (b.transpose() * plant.lqr.p * b).diagonal().cwiseQuotient(plant.period * problem.input_weights());
  }

  Graph graph;
  const Visit visit = visit_of(graph, plant, basis);
  const Expr weight = graph.inputs(1)[0];
  const Exprs picked = graph.parameters(problem.inputs.size());
  Expr curvature, descent;
  for (int j = 0; j < problem.input_count(); ++j) {
    const Input& input = problem.inputs[j];
    const Expr own_descent = -visit.slope[j] / (2 * input.weight);
    const Expr slope = saturate(problem, j, visit.v[j], visit.trim[j]).slope;
    const Expr per_room =
        select(less(visit.v[j], 0), 1 / (input.range.low - visit.trim[j]), 1 / (input.range.high - visit.trim[j]));
    curvature += picked[j] * (sqrt(square(stiffening[j] * slope) + square(own_descent * per_room)) + kLeastCurvature);
    descent += picked[j] * own_descent;
  }
  const Expr scale = sqrt(weight * curvature);
  Exprs row = visit.features->times(scale);
  row.push_back(weight * descent / scale);
  return graph.compile(row);
}

/// Policy iteration at one degree.
class Refiner {
 public:
  Refiner(const Context& context, const RegulatedPlant& plant, const Basis& basis)
      : context_(context), plant_(plant), loop_(context, plant, basis), equations_(context, update_row(plant, basis)) {}

  /// Takes one step on these starts, and returns the `excess` of the new costs over the old.
  double improve(Matrix& weights, const Starts& starts) {
    if (steps_++ % kCalibrationPeriod == 0) loop_.calibrate(weights, starts);
    const Vector costs = loop_.costs(weights, starts, kVisits, visits_);
    settled_ = settled_share(costs);
    const Matrix direction = newton_direction(weights);
    length_ = std::clamp(2 * length_, kShortestFirstTry, 1.0);
    for (int attempt = 0; attempt < 5; ++attempt, length_ /= 2) {
      const Matrix trial = weights + length_ * direction;
      if (!is_stable(trial)) continue;
      const Vector tried = loop_.costs(trial, starts);
      if (const double change = excess(tried, costs); change < 0 && settled_share(tried) >= settled_) {
        weights = trial;
        return change;
      }
    }
    return 0;
  }

  double settled() const { return settled_; }

 private:
  bool is_stable(const Matrix& weights) const {
    return plant_.growth_under(weights.leftCols(plant_.state_count()) * factor_slopes(plant_.problem).asDiagonal()) < 0;
  }

  Matrix newton_direction(const Matrix& weights) {
    const Index terms = weights.cols(), n = visits_.x.cols();
    Matrix direction = 0 * weights;
    Matrix table(visits_.points.rows(), visits_.points.cols() + 1);
    table << visits_.points, visits_.weight;
    const Stored stored = context_.backend.store(std::move(table));
    for (Index j = 0; j < weights.rows(); ++j) {
      Vector parameters(weights.size() + 1 + weights.rows());
      parameters << weights.reshaped<Eigen::RowMajor>(), loop_.step(), Vector::Unit(weights.rows(), j);
      const Matrix sums = equations_.square(stored, {0, stored->rows()}, parameters);
      Matrix normal = sums.topLeftCorner(terms, terms);
      normal.diagonal().array() += kRidge * sums.diagonal().head(n).mean();
      if (const auto step = solve_scaled(context_.backend, normal, sums.col(terms).head(terms), true))
        direction.row(j) = *step;
    }
    return direction;
  }

  const Context& context_;
  const RegulatedPlant& plant_;
  TrainingLoop loop_;
  NormalEquations equations_;
  Visits visits_;
  int steps_ = 0;
  double length_ = 1, settled_ = 0;
};

}  // namespace

Basis actor_basis(const Problem& problem, int degree) {
  Basis basis{.tempered = degree > 1};
  std::vector<std::string> cosines;
  for (const State& state : problem.states) {
    const std::string offset = offset_formula(state.name, state.setpoint);
    basis.factors.push_back(goes_round(state) ? text("sin({})", offset)
                                              : offset_formula(state.name, state.setpoint, state.box()));
    if (goes_round(state)) cosines.push_back(text("1 - cos({})", offset));
  }
  std::ranges::move(cosines, std::back_inserter(basis.factors));
  for (const Input& input : problem.inputs)
    if (input.rate_limit)
      basis.factors.push_back(
          offset_formula(input.name, *input.trim, input_scales(problem)[&input - problem.inputs.data()]));

  // The set points only shape the law: a term of them alone would not vanish at rest.
  const auto moving = static_cast<int>(basis.factors.size());
  for (const int i : problem.tracked())
    basis.factors.push_back(
        offset_formula(setpoint_name(problem, i), problem.states[i].setpoint, problem.states[i].box()));
  for (int order = 1; order <= degree; ++order)
    for (Term& term : monomials(static_cast<int>(basis.factors.size()), order))
      if (term.front() < moving) basis.terms.push_back(std::move(term));
  return basis;
}

void refine(const Context& context, const RegulatedPlant& plant, std::uint64_t seed, int degree, double worthwhile,
            const std::function<bool(const TrainedActor&)>& submit) {
  const Problem& problem = plant.problem;
  const int highest =
      degree > 0 ? degree : affordable_degree(static_cast<int>(actor_basis(problem, 1).factors.size()), kHighestDegree);
  TrainedActor current{"rollout", {{}, plant.lqr.gain * factor_slopes(problem).cwiseInverse().asDiagonal()}};
  Draws draws{seed, 0};
  for (int stage = std::min(3, highest);; stage = std::min(stage + 2, highest)) {
    Matrix& weights = current.actor.weights;
    current.actor.basis = actor_basis(problem, stage);
    weights.conservativeResizeLike(Matrix::Zero(weights.rows(), current.actor.basis.size()));
    Refiner refiner(context, plant, current.actor.basis);
    const Index starts = std::max(kStarts, weights.size() / 2);
    for (int iteration = 0, idle = 0, last = current.history.empty() ? kFirstIterations : kLaterIterations;
         iteration < last && idle < 2; ++iteration, draws.first += starts) {
      const Matrix before = weights;
      const double change = refiner.improve(weights, training_starts(plant, draws, starts));
      current.history.push_back({weights, {}, (weights - before).norm()});
      context.progress.line(text("rollout, degree {}, iteration {}: {:.0f}% settle, cost {:+.3f}%", stage + 1,
                                 iteration + 1, 100 * refiner.settled(), 100 * change));
      idle = change > -kIdleShare * worthwhile ? idle + 1 : 0;
      if (change < -kBriskGain) last = std::clamp(iteration + 5, last, kMostIterations);
    }
    current.samples = draws.first;
    if (!submit(current) || stage == highest) return;
  }
}

}  // namespace hjb
