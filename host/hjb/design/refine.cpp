#include "hjb/design/refine.hpp"

#include "hjb/base/text.hpp"
#include "hjb/design/improvement.hpp"

namespace hjb {
namespace {

constexpr int kHighestDegree = 7;
constexpr Index kStarts = 512, kVisits = 10'000;  // of each iteration
constexpr int kCalibrationPeriod = 6;             // iterations

// How long a degree is iterated on. A brisk gain in log cost earns more iterations; two idle ones end it.
constexpr int kFirstIterations = 15, kLaterIterations = 10, kMostIterations = 60;
constexpr double kBriskGain = 0.015, kIdleShare = 0.04;  // the second is a share of the worthwhile gain

constexpr double kRidge = 1e-5;
constexpr double kShortestFirstTry = 0.25;  // of the Gauss-Newton step

/// A row of the Gauss-Newton step towards (14), for one input. The inputs are a visit and its weight, and the
/// parameters are those of `visit_of` and then a unit vector that picks the input. The step d in the weights minimises
/// sum weight curvature (features . d - descent / curvature)^2, which is least squares on these rows.
Program update_row(const RegulatedPlant& plant, const Expansion& actor) {
  Graph graph;
  const Visit visit = visit_of(graph, plant, actor);
  const Expr weight = graph.inputs(1)[0];
  const Exprs picked = graph.parameters(plant.input_count());
  const Improvement improvement = improvement_at(plant, visit);
  const Expr scale = sqrt(weight * dot(picked, improvement.curvature));
  Exprs row = Features(actor.basis, visit.names).times(scale);
  row.push_back(weight * dot(picked, improvement.descent) / scale);
  return graph.compile(row);
}

/// Policy iteration at one degree.
class Refiner {
 public:
  Refiner(const Context& context, const RegulatedPlant& plant, const Expansion& actor)
      : context_(context), plant_(plant), loop_(context, plant, actor), equations_(context, update_row(plant, actor)) {}

  /// Takes one step on these starts, and returns the `excess` of the new costs over the old.
  double improve(Expansion& actor, const Starts& starts) {
    if (steps_++ % kCalibrationPeriod == 0) loop_.calibrate(actor, starts);
    const TrainingRuns runs = loop_.run(actor, starts, {kVisits});
    settled_ = settled_share(runs.costs);
    const Matrix direction = newton_direction(actor, runs.visits);
    length_ = std::clamp(2 * length_, kShortestFirstTry, 1.0);
    for (int attempt = 0; attempt < 5; ++attempt, length_ /= 2) {
      const Expansion trial{actor.basis, actor.weights + length_ * direction};
      if (!is_stable(trial.weights)) continue;
      const Vector tried = loop_.costs(trial, starts);
      if (const double change = excess(tried, runs.costs); change < 0 && settled_share(tried) >= settled_) {
        actor = trial;
        return change;
      }
    }
    return 0;
  }

  /// Each step suits its own starts, so the last ones scatter about the best actor, and their mean is nearer to it
  /// (Polyak and Juditsky, 1992). It is taken unless it does worse on `starts`.
  void average(Expansion& actor, std::span<const Iterate> iterates, const Starts& starts) {
    Expansion mean{actor.basis, 0 * actor.weights};
    for (const Iterate& iterate : iterates) mean.weights += iterate.actor / static_cast<double>(iterates.size());
    if (iterates.size() < 2 || !is_stable(mean.weights)) return;
    if (excess(loop_.costs(mean, starts), loop_.costs(actor, starts)) < 0) actor = mean;
  }

  double settled() const { return settled_; }

 private:
  bool is_stable(const Matrix& weights) const {
    return plant_.growth_under(weights.leftCols(plant_.state_count()) * factor_slopes(plant_.problem).asDiagonal()) < 0;
  }

  Matrix newton_direction(const Expansion& actor, const Visits& visits) {
    const Matrix& weights = actor.weights;
    const Index terms = weights.cols(), n = visits.x.cols();
    Matrix direction = 0 * weights;
    Matrix table(visits.points.rows(), visits.points.cols() + 1);
    table << visits.points, visits.weight;
    const Stored stored = context_.backend.store(std::move(table));
    for (Index j = 0; j < weights.rows(); ++j) {
      Vector parameters(weights.size() + 1 + weights.rows());
      parameters << loop_.parameters(actor), Vector::Unit(weights.rows(), j);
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
  int steps_ = 0;
  double length_ = 1, settled_ = 0;
};

}  // namespace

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
    Refiner refiner(context, plant, current.actor);
    const Index starts = std::max(kStarts, weights.size() / 2);
    const size_t earlier = current.history.size();
    for (int iteration = 0, idle = 0, last = current.history.empty() ? kFirstIterations : kLaterIterations;
         iteration < last && idle < 2; ++iteration, draws.first += starts) {
      const Matrix before = weights;
      const double change = refiner.improve(current.actor, training_starts(plant, draws, starts));
      current.history.push_back({weights, {}, (weights - before).norm()});
      context.progress.line(text("rollout, degree {}, iteration {}: {:.0f}% settle, cost {:+.3f}%", stage + 1,
                                 iteration + 1, 100 * refiner.settled(), 100 * change));
      idle = change > -kIdleShare * worthwhile ? idle + 1 : 0;
      if (change < -kBriskGain) last = std::clamp(iteration + 5, last, kMostIterations);
    }
    const size_t later_half = (current.history.size() - earlier) / 2;
    refiner.average(current.actor, std::span(current.history).last(later_half), training_starts(plant, draws, starts));
    draws.first += starts;
    current.samples = draws.first;
    if (!submit(current) || stage == highest) return;
  }
}

}  // namespace hjb
