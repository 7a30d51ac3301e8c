#include "hjb/design/selection.hpp"

#include <utility>

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"
#include "hjb/control/actor.hpp"
#include "hjb/design/lookahead.hpp"
#include "hjb/design/neural_actor.hpp"
#include "hjb/design/policy_iteration.hpp"
#include "hjb/design/refine.hpp"
#include "hjb/design/simulated.hpp"

namespace hjb {
namespace {

constexpr int kPaperIterations = 60, kDirectIterations = 12;

constexpr double kLargestChosen = 400;     // unknowns, at a degree that nobody asked for
constexpr Index kLongestDirect = 200'000;  // rows or samples that an unasked direct method looks at
constexpr Index kSiftingStarts = 128, kEvaluationStarts = 1024;
constexpr double kStepsPerRate = 4;  // finer than the refinement's, whose integration errors an actor could exploit
constexpr double kSampledModelGain =
    0.03;  // in log cost: the least for which a model with hidden states earns a higher degree
constexpr double kClearlyBetter = 1e-4, kWorthwhileGain = 3e-4;  // in log cost
// The least `lookahead_gain` for which a network is tried. Where an angle goes round, the best law must jump somewhere
// between turning left and turning right, so less evidence will do.
constexpr double kNetworkGain = 0.02, kNetworkGainOnACircle = 0.002;

double unknowns_at(const Problem& problem, int degree) {
  const int n = problem.state_count();
  return monomial_count(n + 1, degree) - n - 1 + problem.input_count() * (monomial_count(n + 1, degree - 1) - 1);
}

Index sample_count(const TrainingOptions& options, double unknowns) {
  return options.samples > 0 ? options.samples : std::max<Index>(8192, static_cast<Index>(30 * unknowns));
}

/// Equation (17) holds only if the dynamics are affine in the inputs.
bool is_affine(const RegulatedPlant& plant) {
  Graph graph;
  const Exprs x = graph.inputs(plant.problem.states.size()), u = graph.inputs(plant.problem.inputs.size());
  const auto is_zero = [](Expr curvature) { return curvature.is(0); };
  const Expr mixture = dot(graph.inputs(x.size()), plant.smooth(x, u));
  return std::ranges::all_of(gradient(mixture, u),
                             [&](Expr slope) { return std::ranges::all_of(gradient(slope, u), is_zero); });
}

class Trainer {
 public:
  Trainer(const Context& context, const RegulatedPlant& plant, const SparseFit* fit, const TrainingOptions& options)
      : context_(context),
        plant_(plant),
        problem_(plant.problem),
        fit_(fit),
        options_(options),
        starts_(draw_starts(plant, {~options.seed, 0}, kEvaluationStarts)) {}

  Selection run() {
    const std::string& method = options_.method;
    const bool has_samples =
        plant_.step == 0 && problem_.disturbances.empty() && (fit_ != nullptr || is_affine(plant_));
    if (!has_samples && options_.is_off_policy())
      throw InputError(
          text("--method {} needs dynamics that are affine in the inputs, every state in long enough runs, "
               "and no disturbance: use the default method",
               method));
    // Equation (37) knows of one set point, and of no rate limit.
    const bool suits_job =
        problem_.tracked().empty() && !problem_.has_rate_limit() && plant_.rest == problem_.setpoint();
    const bool is_affordable = unknowns_at(problem_, 2) <= kLargestChosen;

    enter({"lqr", lqr_actor(plant_)});
    if (method == "paper") enter(paper());
    if (method == "direct" || (method == "auto" && has_samples && suits_job && is_affordable)) direct();
    if (method == "rollout" || method == "auto") rollout();

    if (method == "neural") enter(train_network(context_, plant_, options_.seed));

    const size_t best = has_network_won_ ? candidates_.size() - 1 : best_so_far();
    return {std::move(candidates_), best, std::min(steps_[0], steps_[best])};
  }

 private:
  void enter(TrainedActor candidate) {
    TrainingLoop loop(context_, plant_, candidate.actor, {kStepsPerRate});
    loop.calibrate(candidate.actor, starts_);
    candidate.costs = loop.costs(candidate.actor, starts_);
    candidate.excess = candidates_.empty() ? 0 : excess(candidate.costs, candidates_[0].costs);
    candidates_.push_back(std::move(candidate));
    steps_.push_back(loop.step());
  }

  /// A method that was asked for is not compared with the regulator.
  size_t best_so_far() const {
    size_t best = options_.method == "auto" || candidates_.size() == 1 ? 0 : 1;
    for (size_t next = best + 1; next < candidates_.size(); ++next)
      if (excess(candidates_[next].costs, candidates_[best].costs) < -kClearlyBetter) best = next;
    return best;
  }

  /// Trains a network if the best actor so far misses basins, and says whether that beats it.
  bool try_network() {
    const size_t rival = best_so_far();
    const double gain = lookahead_gain(context_, plant_, candidates_[rival].actor, options_.seed);
    if (gain > 0) context_.progress.line(text("looking ahead would gain {:.2f}%", 100 * gain));
    const bool has_circle = std::ranges::any_of(problem_.states, goes_round);
    if (!(gain > (has_circle ? kNetworkGainOnACircle : kNetworkGain))) return false;
    enter(train_network(context_, plant_, options_.seed));
    return excess(priced_costs(candidates_.back()), priced_costs(candidates_[rival])) < -kClearlyBetter;
  }

  /// A network is trained to keep the states' limits far from the set point, where no governor can. That has a price,
  /// so its rival must pay for passing them.
  Vector priced_costs(const TrainedActor& candidate) const {
    if (state_limits(problem_).empty()) return candidate.costs;
    return TrainingLoop(context_, plant_, candidate.actor, {kStepsPerRate, true}).costs(candidate.actor, starts_);
  }

  Samples simulated(const Approximation& approximation) const {
    const Index unknowns = approximation.unknowns(problem_);
    return simulate_samples(context_.backend, SimulatedSamples(plant_, options_.seed), sample_count(options_, unknowns),
                            unknowns);
  }

  /// A log's windows of `shape`, shortened until most rows are used and there are enough for the unknowns.
  Samples logged(WindowShape shape, const Approximation& approximation) const {
    shape.delay = fit_->shape.delay;
    const int least = shape.even_odd ? 4 : 1;
    if (problem_.solver.window) {
      shape.steps = static_cast<int>(
          std::clamp<double>(std::round(*problem_.solver.window / fit_->data->series().step), least, 1e6));
      return fit_->data->windows(shape);
    }
    for (;; shape.steps = std::max(least, shape.steps * 3 / 8 * 2)) {
      Samples samples = fit_->data->windows(shape);
      if (shape.steps == least ||
          (fit_->data->usable_share(shape) > 0.5 && samples.count >= 3 * approximation.unknowns(problem_)))
        return samples;
    }
  }

  TrainedActor paper() const {
    const Approximation approximation = make_approximation(plant_, options_.degree);
    return iterate_policy(
        context_, problem_, approximation,
        fit_ ? logged({.steps = fit_->shape.steps / 2, .tapered = false}, approximation) : simulated(approximation),
        problem_.solver.weighting == "galerkin" ? Weighting::galerkin : Weighting::least_squares, "paper",
        problem_.solver.max_iterations.value_or(kPaperIterations));
  }

  TrainedActor direct(int degree) const {
    const Approximation approximation = make_approximation(plant_, degree);
    const WindowShape shape = direct_windows(fit_ ? fit_->shape.steps : 0);
    TrainedActor result = iterate_policy(context_, problem_, approximation,
                                         fit_ ? logged(shape, approximation) : simulated(approximation),
                                         fit_ ? Weighting::even_odd : Weighting::relative, "direct",
                                         problem_.solver.max_iterations.value_or(kDirectIterations));
    if (result.converged) return result;
    // An iteration that wanders can still pass through a good policy.
    TrainingLoop loop(context_, plant_, result.actor);
    const Starts starts{draw_states(problem_, {options_.seed}, kSiftingStarts)};
    Vector best;
    for (const Iterate& iterate : result.history) {
      const Vector costs = loop.costs({approximation.actor, iterate.actor}, starts);
      if (best.size() > 0 && excess(costs, best) >= 0) continue;
      best = costs;
      result.actor.weights = iterate.actor;
      result.critic->weights = iterate.critic.transpose();
    }
    return result;
  }

  /// At the degree or on the bases that were asked for, or else at each affordable degree.
  void direct() {
    std::vector<int> degrees{options_.degree};
    if (options_.degree == 0 && problem_.basis.critic.empty() && problem_.basis.actor.empty()) {
      degrees = {2};
      for (const int degree : {4, 6})
        if (unknowns_at(problem_, degree) <= (degree == 4 ? kLargestChosen : kLargestChosen / 4))
          degrees.push_back(degree);
    }
    if (options_.method == "auto" && fit_ && fit_->data->series().values.rows() > kLongestDirect) degrees.resize(1);
    for (const int degree : degrees) {
      try {
        enter(direct(degree));
      } catch (const Refusal& refusal) {
        if (options_.method == "direct" && candidates_.size() == 1 && degree == degrees.back()) throw;
        context_.progress.line(text("direct drops out: {}", refusal.what()));
      }
    }
  }

  /// At the degree that was asked for, or else at rising degrees while they pay. A rough fit cannot pay for small
  /// gains. Where a network beats the first polynomial, higher ones would stall too.
  void rollout() {
    double worthwhile = plant_.step > 0 ? kSampledModelGain : kWorthwhileGain;
    if (fit_) worthwhile = std::max(worthwhile, std::pow(fit_->errors.mean(), 2) / 4);
    Vector previous = candidates_[0].costs;
    bool may_switch = options_.method == "auto" && options_.degree == 0;
    refine(context_, plant_, options_.seed, std::max(0, options_.degree - 1), worthwhile,
           [&](const TrainedActor& stage) {
             enter(stage);
             const double gain = -excess(candidates_.back().costs, previous);
             previous = candidates_.back().costs;
             if (std::exchange(may_switch, false)) has_network_won_ = try_network();
             if (has_network_won_) return false;
             return options_.degree > 0 || gain > worthwhile;
           });
  }

  const Context& context_;
  const RegulatedPlant& plant_;
  const Problem& problem_;
  const SparseFit* fit_;
  const TrainingOptions& options_;
  Starts starts_;
  bool has_network_won_ = false;
  std::vector<TrainedActor> candidates_;
  std::vector<double> steps_;  // that each was run with
};

}  // namespace

Selection train_actors(const Context& context, const RegulatedPlant& plant, const SparseFit* fit,
                       const TrainingOptions& options) {
  return Trainer(context, plant, fit, options).run();
}

double integration_step(const Context& context, const RegulatedPlant& plant, std::uint64_t seed) {
  const Expansion lqr = lqr_actor(plant);
  TrainingLoop loop(context, plant, lqr, {kStepsPerRate});
  loop.calibrate(lqr, draw_starts(plant, {~seed, 0}, kSiftingStarts));
  return loop.step();
}

int degree_of(const TrainedActor& candidate) {
  return candidate.critic ? candidate.critic->basis.degree() : candidate.actor.basis.degree() + 1;
}

std::string label(const TrainedActor& candidate) {
  if (candidate.method == "neural") return "neural network";
  return candidate.method == "lqr" ? "LQR" : text("{}, degree {}", candidate.method, degree_of(candidate));
}

double sample_work(const Problem& problem, const TrainingOptions& options) {
  if (options.method == "rollout" || options.method == "neural") return 0;
  const auto size = [&](const TermList& given, double otherwise) {
    return given.empty() ? otherwise : static_cast<double>(make_basis(problem, given).size());
  };
  const double unknowns = options.degree > 0
                              ? unknowns_at(problem, options.degree)
                              : size(problem.basis.critic, std::min(kLargestChosen, unknowns_at(problem, 4))) +
                                    problem.input_count() * size(problem.basis.actor, 0);
  return 5 * static_cast<double>(sample_count(options, unknowns)) * unknowns * unknowns / 2;
}

}  // namespace hjb
