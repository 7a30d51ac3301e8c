#include "hjb/learn/refine.hpp"

#include "hjb/base/linalg.hpp"
#include "hjb/base/philox.hpp"
#include "hjb/base/text.hpp"

namespace hjb {
namespace {

constexpr double kMostTerms = 500;  // of an actor or a critic whose degree is chosen here
constexpr int kHighestDegree = 7;
constexpr int kFirstIterations = 15, kLaterIterations = 10;  // at the first degree, and at each later one
constexpr Index kStarts = 512, kVisits = 10'000;             // of each iteration

constexpr double kIdleShare = 0.04;       // of a worthwhile gain, below which an iteration has gained nothing
constexpr double kLeastCurvature = 0.01;  // keeps a saturated input's step finite
constexpr int kMostIterations = 60;       // while steps still gain this briskly:
constexpr double kBriskGain = 0.015;
constexpr int kCalibrationPeriod = 6;
constexpr double kRidge = 1e-5;

bool goes_round(const State& state) { return state.angle && state.box() > 0.9 * std::numbers::pi; }

/// The slope of each of an actor's first factors with respect to its z.
Vector factor_slopes(const Problem& problem) {
  return Vector::NullaryExpr(problem.state_count(),
                             [&](Index i) { return goes_round(problem.states[i]) ? problem.states[i].box() : 1; });
}

/// The highest degree up to `degree` at which a polynomial is still small enough.
int affordable_degree(const Problem& problem, int degree) {
  const int factors = problem.state_count() + static_cast<int>(std::ranges::count_if(problem.states, goes_round));
  while (degree > 1 && monomial_count(factors + 1, degree) > kMostTerms) --degree;
  return degree;
}

/// A row of the damped Gauss-Newton step towards (14), v = -G' costate / 2r, for one input. The inputs are a visit, and
/// the parameters are that input's weights and a unit vector that picks it.
Program update_row(const Plant& plant, const Basis& basis) {
  const Problem& problem = plant.problem;
  Graph graph;
  const Exprs x = graph.inputs(problem.states.size()), costate = graph.inputs(x.size());
  const Expr weight = graph.inputs(1)[0];
  const Features features(basis, symbols(problem, x));
  Exprs v, u;
  for (int j = 0; j < problem.input_count(); ++j) {
    v.push_back(features.dot(graph.parameters(basis.size())));
    u.push_back(*problem.inputs[j].trim + saturate(problem, j, v[j]).offset);
  }
  const Exprs pull = gradient(dot(costate, plant.dynamics(x, u)), u), picked = graph.parameters(u.size());
  Expr curvature, descent;
  for (int j = 0; const Input& input : problem.inputs) {
    const Expr error = -pull[j] / (2 * input.weight) - v[j], slope = saturate(problem, j, v[j]).slope;
    const Expr per_room =
        select(less(v[j], 0), 1 / (input.range.low - *input.trim), 1 / (input.range.high - *input.trim));
    curvature += picked[j] * (slope * sqrt(1 + square(error * per_room)) + kLeastCurvature);
    descent += picked[j++] * slope * error;
  }
  const Expr scale = sqrt(weight * curvature);
  Exprs row = features.times(scale);
  row.push_back(weight * descent / scale);
  return graph.compile(row);
}

/// Uniform starts seldom lie near the set point, where a controller spends its life, so a quarter are drawn closer in.
Matrix training_starts(const Problem& problem, Draws draws, Index count) {
  Matrix starts = draw_starts(problem, draws, count);
  starts.topRows(count / 4) = draw_starts(problem, draws, count / 4, 0.5);
  return starts;
}

/// Policy iteration at one degree.
class Refiner {
 public:
  Refiner(const Context& context, const Plant& plant, const Basis& basis)
      : context_(context), plant_(plant), loop_(context, plant, basis), equations_(context, update_row(plant, basis)) {}

  /// Takes one step on these starts, and returns the `excess` of the new costs over the old.
  double improve(Matrix& weights, const Matrix& starts) {
    if (steps_++ % kCalibrationPeriod == 0) loop_.calibrate(weights, starts);
    const Vector costs = loop_.costs(weights, starts, kVisits, visits_);
    settled_ = settled_share(costs);
    const Matrix direction = newton_direction(weights);
    length_ = std::clamp(2 * length_, 0.25, 1.0);
    for (int attempt = 0; attempt < 5; ++attempt, length_ /= 2) {
      const Matrix trial = weights + length_ * direction;
      const Linear& linear = plant_.linear;
      if (growth_rate(linear.a +
                      linear.b * trial.leftCols(linear.a.cols()) * factor_slopes(plant_.problem).asDiagonal()) >= 0)
        continue;
      const Vector tried = loop_.costs(trial, starts);
      if (const double change = excess(tried, costs); change < 0 && settled_share(tried) >= settled_)
        return weights = trial, change;
    }
    return 0;
  }

  double settled() const { return settled_; }

 private:
  Matrix newton_direction(const Matrix& weights) {
    const Index terms = weights.cols(), n = visits_.x.cols();
    Matrix table(visits_.x.rows(), 2 * n + 1), direction = 0 * weights;
    table << visits_.x, visits_.costate, visits_.weight;
    const Stored stored = context_.backend.store(std::move(table));
    for (Index j = 0; j < weights.rows(); ++j) {
      Vector parameters(weights.size() + weights.rows());
      parameters << weights.reshaped<Eigen::RowMajor>(), Vector::Unit(weights.rows(), j);
      const Matrix sums = equations_.square(stored, {0, stored->rows()}, parameters);
      Matrix normal = sums.topLeftCorner(terms, terms);
      normal.diagonal().array() += kRidge * sums.diagonal().head(n).mean();
      if (const auto step = solve_scaled(context_.backend, normal, sums.col(terms).head(terms), true))
        direction.row(j) = *step;
    }
    return direction;
  }

  const Context& context_;
  const Plant& plant_;
  ClosedLoop loop_;
  NormalEquations equations_;
  Visits visits_;

  int steps_ = 0;
  double length_ = 1, settled_ = 0;
};

/// The weights of `basis` for the actor's value near the set point.
Vector quadratic_value(const Plant& plant, const Expansion& actor, const Basis& basis) {
  const Vector box = plant.problem.box();
  const Matrix p = cost_of_gain(plant.problem, plant.linear, linear_gain(plant.problem, actor)).value_or(plant.lqr.p);
  return Vector::NullaryExpr(basis.size(), [&](Index k) {
    const int i = basis.terms[k].front(), j = basis.terms[k].back();
    return basis.terms[k].size() == 2 ? (i == j ? 1 : 2) * p(i, j) / (box[i] * box[j]) : 0;
  });
}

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
  for (int order = 1; order <= degree; ++order)
    std::ranges::move(monomials(static_cast<int>(basis.factors.size()), order), std::back_inserter(basis.terms));
  return basis;
}

void refine(const Context& context, const Plant& plant, std::uint64_t seed, int degree, double worthwhile,
            const std::function<bool(const Contender&)>& submit) {
  const Problem& problem = plant.problem;

  const int highest = degree > 0 ? degree : affordable_degree(problem, kHighestDegree);

  Contender current{"rollout", {{}, plant.lqr.gain * factor_slopes(problem).cwiseInverse().asDiagonal()}};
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
      const double change = refiner.improve(weights, training_starts(problem, draws, starts));
      current.history.push_back({weights, {}, (weights - before).norm()});
      context.progress.line(text("rollout, degree {}, iteration {}: {:.0f}% settle, cost {:+.3f}%", stage,
                                 iteration + 1, 100 * refiner.settled(), 100 * change));
      idle = change > -kIdleShare * worthwhile ? idle + 1 : 0;

      if (change < -kBriskGain) last = std::clamp(iteration + 5, last, kMostIterations);
    }
    current.samples = draws.first;
    if (!submit(current) || stage == highest) return;
  }
}

// Every row is a difference of the critic between two states: a visit and the set point, or the two sides of a visit.
Expansion fit_critic(const Context& context, const Plant& plant, const Expansion& actor, std::uint64_t seed,
                     int degree) {
  constexpr Index kLeastVisits = 4000;
  constexpr double kNudge = 1e-4;  // in boxes
  const Problem& problem = plant.problem;
  const Basis basis =
      make_basis(problem, degrees_from(2, degree > 1 ? degree : std::max(2, affordable_degree(problem, 4))));
  const Index n = problem.state_count(), count = std::max(kLeastVisits, 3 * basis.size());

  const Matrix starts = training_starts(problem, {seed, 0}, kStarts);
  Visits visits;
  ClosedLoop loop(context, plant, actor.basis);
  loop.calibrate(actor.weights, starts);
  loop.costs(actor.weights, starts, count, visits);
  Matrix table(2 * visits.x.rows(), 2 * n + 2);
  for (Index k = 0; k < visits.x.rows(); ++k) {
    const Vector x = visits.x.row(k), box = problem.box();
    const Vector nudge = Vector::NullaryExpr(n, [&](Index i) { return kNudge * box[i] * uniform(seed + 1, k, i); });
    const double value = visits.value[k], distance = (x - problem.setpoint()).cwiseQuotient(box).norm();
    table.row(2 * k) << x.transpose(), problem.setpoint().transpose(), value, 1 / value;
    table.row(2 * k + 1) << (x + nudge).transpose(), (x - nudge).transpose(), 2 * visits.costate.row(k).dot(nudge),
        distance / (2 * kNudge * value * std::sqrt(n));
  }

  Graph graph;
  const Exprs to = graph.inputs(n), from = graph.inputs(n), given = graph.inputs(2);
  Exprs row = Features(basis, symbols(problem, to)).times(given[1]);
  const Exprs subtracted = Features(basis, symbols(problem, from)).times(given[1]);
  for (size_t k = 0; k < row.size(); ++k) row[k] = row[k] - subtracted[k];
  row.push_back(given[0] * given[1]);
  const Stored stored = context.backend.store(std::move(table));
  const Matrix sums = NormalEquations(context, graph.compile(row)).square(stored, {0, stored->rows()});

  // The quadratic part is known exactly, and the rest is fitted to what it leaves.
  Vector weights = quadratic_value(plant, actor, basis);
  const Index rest = basis.size() - n * (n + 1) / 2;
  Matrix normal = sums.block(basis.size() - rest, basis.size() - rest, rest, rest);
  normal.diagonal() *= 1 + 1e-10;
  const Vector left =
      (sums.col(basis.size()) - sums.leftCols(basis.size()) * weights).segment(basis.size() - rest, rest);
  if (rest > 0) weights.tail(rest) = solve_scaled(context.backend, normal, left, true).value_or(Vector::Zero(rest));
  return {basis, weights.transpose()};
}

}  // namespace hjb
