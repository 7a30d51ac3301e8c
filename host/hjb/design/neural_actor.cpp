#include "hjb/design/neural_actor.hpp"

#include <algorithm>
#include <cmath>

#include "hjb/base/linalg.hpp"
#include "hjb/base/statistics.hpp"
#include "hjb/base/text.hpp"
#include "hjb/design/improvement.hpp"
#include "hjb/design/knob.hpp"
#include "hjb/design/lookahead.hpp"
#include "hjb/design/network_fit.hpp"
#include "hjb/system/rest.hpp"

#include "/tmp/trace.hpp"
namespace hjb {
namespace {

const int kIterations = knob("ITERATIONS", 400);
const Index kStarts = knob("STARTS", 768), kVisits = knob("VISITS", 4000), kHeldRuns = knob("HELDRUNS", 300);  // of each iteration

// A step goes `kLength` of the way to the improved policy, is expected to gain at most `kLargestGain` in log cost, and
// may lose `kLargestLoss`, since a move to a better basin can cost at first. All three fall to 0 in the second half.
const double kLength = knob("LENGTH", 0.4), kLargestGain = knob("TRUST", 0.01), kLargestLoss = knob("TOL", 0.01);
const double kShortcutWeight = knob("SHORTCUT", 2);  // beside the costates'
const double kUnsettledWeight = knob("UNSETTLED", 0.3);  // of an unsettled run's costates, while none settles

const double kShortestHorizon = knob("TMIN", 4);  // in the slowest time constant

constexpr int kValidationPeriod = 10;  // iterations
constexpr Index kValidationStarts = 2048;

const double kNearInput = knob("NEARINPUT", 1.5), kNearState = knob("NEARSTATE", 0.4);  // in scales: the region of the regulator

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
  Expansion actor{actor_basis(plant.problem, 1), plant.lqr.gain * factor_slopes(plant.problem).cwiseInverse().asDiagonal()};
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
  return graph.compile(gauss_newton_row(dot(picked, visit.v), std::span(visit.coefficients).subspan(actor.weights.size()),
                                        dot(picked, descent), dot(picked, curvature)));
}

/// The inputs of `actor_row`.
Matrix batch_of(const TrainingLoop& loop, const Visits& visits, const Shortcuts& shortcuts) {
  const Index point = visits.points.cols();
  const Matrix states = loop.first_states(shortcuts.points);
  Matrix table = Matrix::Zero(visits.points.rows() + states.rows(), point + 2 + shortcuts.held.cols());
  table.topLeftCorner(visits.points.rows(), point + 1) << visits.points, visits.weight;
  table.bottomLeftCorner(states.rows(), states.cols()) = states;
  table.bottomRightCorner(states.rows(), 1 + shortcuts.held.cols()) << kShortcutWeight * shortcuts.gain, shortcuts.held;
  return table;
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
        loop_(context_, plant, actor_, {knob("SPR", 2), true}),
        fit_(context_, actor_row(plant, actor_), actor_.network, input_scales(plant.problem)),
        longest_horizon_(loop_.horizon()) {
    loop_.set_horizon(kShortestHorizon / plant.slowest_rate());
  }

  const Expansion& actor() const { return actor_; }
  double settled() const { return settled_; }
  double horizon() const { return loop_.horizon(); }

  /// Returns the norm of the step.
  double improve(int iteration) {
    const Index first = iteration * (kStarts + kHeldRuns);
    const Starts starts = global_starts(plant_, {seed_, first}, kStarts);
    const TrainingRuns runs = loop_.run(actor_, starts, {kVisits, kUnsettledWeight * (1 - settled_)});
    settled_ = settled_share(runs.costs);
    const Shortcuts shortcuts =
        look_ahead(loop_, plant_, actor_, global_starts(plant_, {seed_, first + kStarts}, kHeldRuns), {~seed_, first});

    const double progress = static_cast<double>(iteration) / kIterations;
    const double boldness = std::min(1.0, knob("DECAY", 1.6) * (1 - progress));
    const auto is_acceptable = [&] {
      return mean_change(loop_.run(actor_, starts), runs) < boldness * kLargestLoss * settled_;
    };
    const double change =
        fit_.improve(actor_.network, batch_of(loop_, runs.visits, shortcuts), loop_.parameters(actor_),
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
  /// Some starts may never settle, so the horizon also stays near the time that the others take.
  void adapt_horizon(const TrainingRuns& runs, double progress) {
    const double kGrowth = knob("GROW", 0.1), kSlack = knob("SLACK", 1.4);
    if (progress == 0) first_settled_ = settled_;
    const double wanted_share = std::min(1.0, std::lerp(first_settled_, 1, knob("TARGETRATE", 2) * progress));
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
#include "/tmp/trace.inc"
    if (iteration % kValidationPeriod != 0 || 3 * iteration < 2 * kIterations) continue;
    const Vector costs = trainer.validation_costs();
    if (least_costs.size() > 0 && excess(costs, least_costs) > 0) continue;
    least_costs = costs;
    trained.actor = trainer.actor();
  }
  if (knob("TRACE", 0) > 0) trace(context, plant, trained.actor, "best", true);
  trained.samples = kIterations * (kStarts + kHeldRuns);
  return trained;
}

}  // namespace hjb
