#include "hjb/design/neural_actor.hpp"

#include <algorithm>
#include <cmath>

#include "hjb/base/linalg.hpp"
#include "hjb/base/statistics.hpp"
#include "hjb/design/improvement.hpp"
#include "hjb/design/lookahead.hpp"
#include "hjb/design/network_fit.hpp"
#include "hjb/system/rest.hpp"

namespace hjb {
namespace {

constexpr int kIterations = 400;
constexpr Index kStarts = 768, kVisits = 4000, kHeldRuns = 300;  // of each iteration, each way
constexpr double kStepsPerRate = 2;

// A step goes `kLength` of the way to the improved policy, is expected to gain at most `kLargestGain` in log cost, and
// may lose `kLargestLoss`, since a move to a better basin can cost at first. All three fall to 0 over the last
// `kCalmingShare` of the iterations.
constexpr double kLength = 0.4, kLargestGain = 0.01, kLargestLoss = 0.01, kCalmingShare = 0.625;
constexpr double kAheadWeight = 2, kBackWeight = 4;  // of the shortcuts, beside the costates'
constexpr double kSteepest = 60;                     // see VisitPlan: in a narrow basin every gradient is steep
constexpr double kUnsettledWeight = 0.3;             // of an unsettled run's costates, while none settles
constexpr double kMissedGain = 0.2;                  // of a shortcut that shows a missed basin
constexpr Index kMostRepeated = 100;                 // of such states, among the next starts

// The horizon starts at `kShortestHorizon` slowest time constants. The share of runs that should settle within it
// reaches 1 after `kGrowingShare` of the iterations, and it grows by `kGrowth` times what is lacking.
constexpr double kShortestHorizon = 4, kGrowingShare = 0.5, kGrowth = 0.1;
constexpr double kSlack = 1.4;  // of the time in which nearly all runs that settle do so

constexpr int kValidationPeriod = 10;  // iterations
constexpr Index kValidationStarts = 2048;

constexpr double kNearInput = 1.5, kNearState = 0.4;  // in scales: the regulator's region

/// The ellipsoid z' P z < c is one that the regulator never leaves, and its largest |K z| is sqrt(c K P^-1 K'). The
/// region is the part of the largest one with little saturation that also lies near the set point.
Matrix linear_region(const RegulatedPlant& plant, Index factors) {
  const Index n = plant.state_count();
  const Matrix& p = plant.lqr.p;
  const Matrix gain = (kNearInput * input_scales(plant.problem)).cwiseInverse().asDiagonal() * plant.lqr.gain;
  const double per_level = (gain * solve_least_squares(p, gain.transpose())).diagonal().maxCoeff();
  const Vector per_slope = factor_slopes(plant.problem).cwiseInverse();

  const auto moving = factors - std::ssize(plant.problem.tracked());
  Matrix form = Matrix::Zero(factors, factors);
  form.diagonal().head(moving).setConstant(1 / (kNearState * kNearState));
  form.topLeftCorner(n, n) += per_level * per_slope.asDiagonal() * p * per_slope.asDiagonal();
  const SingularValues parts = singular_values(form);
  return parts.values.cwiseSqrt().asDiagonal() * parts.v.transpose();
}

/// For each input one unit of each layer passes the regulator's v on, so the first actor is much like the regulator.
Expansion first_actor(const RegulatedPlant& plant, std::uint64_t seed) {
  constexpr double kLargest = 8;  // the unit's input is v over so many scales
  const Index m = plant.input_count();
  Expansion actor{actor_basis(plant.problem, 1),
                  plant.lqr.gain * factor_slopes(plant.problem).cwiseInverse().asDiagonal()};
  actor.weights.conservativeResizeLike(Matrix::Zero(m, actor.basis.size()));
  const Index factors = std::ssize(actor.basis.factors);
  actor.network = {linear_region(plant, factors), random_layers(factors, m, seed)};

  std::vector<Matrix>& layers = actor.network.layers;
  const Vector units = kLargest * input_scales(plant.problem);
  for (Matrix& layer : layers) layer.topRows(m).setIdentity();
  layers.front().topLeftCorner(m, actor.basis.size()) = units.cwiseInverse().asDiagonal() * actor.weights;
  layers.back().leftCols(m) = units.asDiagonal();
  return actor;
}

/// The inputs are a point, its weight as a visit, its gain as a shortcut, and the v that the shortcut holds.
///
/// A shortcut at a distance e in v lowers the log cost by its gain G, which is a slope of G / scale towards it. Its
/// curvature is such that a full step arrives there.
Program actor_row(const RegulatedPlant& plant, const Expansion& actor) {
  Graph graph;
  const Visit visit = visit_of(graph, plant, actor);
  const Expr weight = graph.inputs(1)[0];
  const Expr gain = graph.inputs(1)[0];
  const Exprs held = graph.inputs(plant.input_count());
  const Exprs picked = graph.parameters(plant.input_count());

  const Vector scales = input_scales(plant.problem);
  auto [descent, curvature] = improvement_at(plant, visit);
  for (int j = 0; j < plant.input_count(); ++j) {
    const Expr distance = held[j] - visit.v[j];
    const Expr pull = gain / (scales[j] * sqrt(square(distance) + scales[j] * scales[j]));
    const Expr share = weight * (2 * plant.problem.inputs[j].weight);
    descent[j] = share * descent[j] + pull * distance;
    curvature[j] = share * curvature[j] + pull;
  }
  return graph.compile(gauss_newton_row(dot(picked, visit.v),
                                        std::span(visit.coefficients).subspan(actor.weights.size()),
                                        dot(picked, descent), dot(picked, curvature)));
}

/// Adds the shortcuts to a table of the inputs of `actor_row`.
void add_shortcuts(Matrix& table, const TrainingLoop& loop, const Shortcuts& shortcuts, double weight) {
  const Index count = shortcuts.gain.size();
  if (count == 0) return;
  const Matrix states = loop.first_states(shortcuts.points);
  table.conservativeResizeLike(Matrix::Zero(table.rows() + count, table.cols()));
  table.bottomLeftCorner(count, states.cols()) = states;
  table.bottomRightCorner(count, 1 + shortcuts.held.cols()) << weight * shortcuts.gain, shortcuts.held;
}

/// The mean change in log cost, with each run's clipped to +-1.
double mean_change(const TrainingRuns& runs, const TrainingRuns& before) {
  const Eigen::ArrayXd changes = runs.bounds.cwiseQuotient(before.bounds).array().log();
  return changes.isNaN().select(0, changes.cwiseMin(1).cwiseMax(-1)).mean();
}

/// Policy iteration on a network.
///
/// The horizon starts short. The regulator's cost to go at its end then pulls the runs home by the quickest way, where
/// a long horizon would let the actor settle on any way at all. It grows as far as ever more of the runs need.
class NetworkTrainer {
 public:
  NetworkTrainer(const Context& context, const RegulatedPlant& plant, std::uint64_t seed)
      : context_{context.backend},
        plant_(plant),
        seed_(seed),
        actor_(first_actor(plant, seed)),
        loop_(context_, plant, actor_, {kStepsPerRate, true}),
        fit_(context_, actor_row(plant, actor_), actor_.network, input_scales(plant.problem)),
        longest_horizon_(loop_.horizon()) {
    loop_.set_horizon(kShortestHorizon / plant.slowest_rate());
  }

  const Expansion& actor() const { return actor_; }

  /// Returns the norm of the step.
  double improve(int iteration) {
    const Index first = iteration * (kStarts + kHeldRuns);
    const Starts starts = starts_for(first, kStarts);
    const TrainingRuns runs = loop_.run(actor_, starts, {kVisits, kUnsettledWeight * (1 - settled_), kSteepest});
    settled_ = settled_share(runs.costs);
    const Matrix batch = batch_of(runs.visits, first + kStarts, iteration);

    const double progress = static_cast<double>(iteration) / kIterations;
    const double boldness = std::min(1.0, (1 - progress) / kCalmingShare);
    const auto is_acceptable = [&] {
      return mean_change(loop_.run(actor_, starts), runs) < boldness * kLargestLoss * settled_;
    };
    const double change =
        fit_.improve(actor_.network, batch, loop_.parameters(actor_),
                     {boldness * kLength, boldness * boldness * kLargestGain * kStarts}, is_acceptable);
    adapt_horizon(runs, progress);
    return change;
  }

  /// From the same starts at each call, and over the whole horizon.
  Vector validation_costs() {
    const double horizon = loop_.horizon();
    loop_.set_horizon(longest_horizon_);
    Vector costs = loop_.costs(actor_, global_starts(plant_, {seed_ + 9, 0}, kValidationStarts));
    loop_.set_horizon(horizon);
    return costs;
  }

 private:
  /// The inputs of `actor_row`: the visits, and the shortcuts of held runs that are numbered from `first`. Notes the
  /// states at which a basin was missed.
  Matrix batch_of(const Visits& visits, Index first, int iteration) {
    const Shortcuts back = look_back(loop_, plant_, actor_, visits, kHeldRuns, {~seed_ + 1, first}, iteration);
    const Starts starts = starts_for(first, kHeldRuns);
    const Shortcuts ahead = look_ahead(loop_, plant_, actor_, starts, {~seed_, first}, iteration);

    Matrix table = Matrix::Zero(visits.points.rows(), visits.points.cols() + 2 + plant_.input_count());
    table.leftCols(visits.points.cols() + 1) << visits.points, visits.weight;
    add_shortcuts(table, loop_, ahead, kAheadWeight);
    add_shortcuts(table, loop_, back, kBackWeight);

    missed_.clear();
    for (const Shortcuts* found : {&ahead, &back})
      for (const Index k : found->within_ranges(plant_, kMissedGain)) missed_.emplace_back(found->points.x.row(k));
    return table;
  }

  /// Fresh ones, but for some of the states at which the actor was last found in the wrong basin.
  Starts starts_for(Index first, Index count) const {
    Starts starts = global_starts(plant_, {seed_, first}, count);
    const Index repeated = std::min(std::ssize(missed_), kMostRepeated);
    for (Index k = 0; k < repeated; ++k) starts.x.row(k) = missed_[k * std::ssize(missed_) / repeated];
    return starts;
  }

  /// Some starts may never settle, so the horizon also stays near the time that the others take.
  void adapt_horizon(const TrainingRuns& runs, double progress) {
    if (progress == 0) first_settled_ = settled_;
    const double wanted_share = std::min(1.0, std::lerp(first_settled_, 1, progress / kGrowingShare));
    double horizon = loop_.horizon() * (1 + kGrowth * std::max(0.0, wanted_share - settled_));
    std::vector<double> seconds;
    for (Index run = 0; run < runs.costs.size(); ++run)
      if (std::isfinite(runs.costs[run])) seconds.push_back(runs.seconds[run]);
    if (!seconds.empty()) horizon = std::min(horizon, kSlack * quantile(to_vector(seconds), 0.95));
    loop_.set_horizon(std::min(std::max(horizon, kShortestHorizon / plant_.slowest_rate()), longest_horizon_));
  }

  const Context context_;  // without progress, which is reported for the whole
  const RegulatedPlant& plant_;
  std::uint64_t seed_;
  Expansion actor_;
  TrainingLoop loop_;
  NetworkFit fit_;
  double longest_horizon_;
  std::vector<Vector> missed_;              // states
  double first_settled_ = 0, settled_ = 0;  // the shares of the first and the last runs
};

}  // namespace

// A small step can lose a whole basin, so the best of the last iterates is kept.
TrainedActor train_network(const Context& context, const RegulatedPlant& plant, std::uint64_t seed) {
  context.progress.line("training a neural actor");
  NetworkTrainer trainer(context, plant, seed);
  TrainedActor trained{"neural", trainer.actor()};
  Vector least_costs;
  for (int iteration = 1; iteration <= kIterations; ++iteration) {
    trained.history.push_back({{}, {}, trainer.improve(iteration - 1)});
    context.progress.fraction(static_cast<double>(iteration) / kIterations);
    if (iteration % kValidationPeriod != 0 || 3 * iteration < 2 * kIterations) continue;
    const Vector costs = trainer.validation_costs();
    if (least_costs.size() > 0 && excess(costs, least_costs) > 0) continue;
    least_costs = costs;
    trained.actor = trainer.actor();
  }
  trained.samples = kIterations * (kStarts + kHeldRuns);
  return trained;
}

}  // namespace hjb
