#include "hjb/design/kalman.hpp"

#include <array>
#include <map>
#include <set>

#include "hjb/base/linalg.hpp"
#include "hjb/base/parallel.hpp"
#include "hjb/control/controller.hpp"
#include "hjb/system/rest.hpp"

namespace hjb {
namespace {

constexpr int kDoublings =
    22;  // loads that look alike to the sensors grow ever less certain, though the gains converge
constexpr double kQuietestSensor = 1e-4;  // in scales
constexpr double kDomain = 1.25;          // in scales
constexpr double kUnstable = 0.1;         // growth, in the loop's slowest time constant
constexpr double kGateSpreads = 8;
constexpr double kBridgedError = 0.1;  // in scales: how far a prediction may stray before its sensor counts as lost
constexpr int kLeastPatience = 25, kMostPatience = 2000;  // periods
// Each event bears the cost of the noise for so many periods, or so many of the cost's time constants if that is
// longer.
constexpr double kQuietPeriods = 120, kQuietSpans = 2;
// Noise wears an actuator: moving by this share of its range, rms, counts as this much in log cost.
constexpr double kBusyInput = 0.02, kWear = 0.07;
// What a run that does not settle adds to the log cost: from a far initial state, and in a trial that the verdict
// requires.
constexpr double kLostState = 0.07, kFailure = 100;

/// The filter's model in scaled units, over one period.
struct Augmented {
  Matrix a, c, q;
  Vector r;
};

Matrix predicted_covariance(const Augmented& system) {
  return iterate_riccati(system.a.transpose(), system.c.transpose() * system.r.cwiseInverse().asDiagonal() * system.c,
                         system.q, kDoublings);
}

Augmented with_loads(const Plant& plant, const Matrix& loads, double period, const FilterTuning& tuning) {
  const Index n = plant.state_count();
  const Index size = n + loads.cols();
  const auto per_scale = plant.problem.box().cwiseInverse().eval();
  Augmented system{Matrix::Identity(size, size), Matrix(Matrix::Identity(size, size))(plant.sensors, Eigen::all),
                   Matrix::Zero(size, size)};
  system.a.topRows(n) << plant.sampled(period).a, plant.propagator(period) * per_scale.asDiagonal() * loads;
  system.q.topLeftCorner(n, n) = period * per_scale.asDiagonal() * plant.noise.process * per_scale.asDiagonal();
  const Matrix by_inputs = tuning.inputs * plant.sampled(period).b * input_scales(plant.problem).asDiagonal();
  system.q.topLeftCorner(n, n) += by_inputs * by_inputs.transpose();
  system.q.diagonal().head(plant.visible).array() += tuning.states * tuning.states;
  system.q.diagonal().tail(loads.cols()).setConstant(tuning.loads * tuning.loads);
  system.r = plant.noise.sensors.cwiseProduct(per_scale.head(plant.visible))(plant.sensors)
                 .cwiseMax(kQuietestSensor)
                 .cwiseAbs2();
  return system;
}

void add_bias(Augmented& system, Index sensor, double drift) {
  const Index size = system.a.rows() + 1;
  system.a.conservativeResizeLike(Matrix::Identity(size, size));
  system.c.conservativeResizeLike(Matrix::Zero(system.c.rows(), size));
  system.q.conservativeResizeLike(Matrix::Zero(size, size));
  system.c(sensor, size - 1) = 1;
  system.q(size - 1, size - 1) = drift * drift;
}

/// The periods for which the filter can do without a sensor; infinite if the others keep its state in sight.
double patience(const Augmented& system, const Matrix& gain, Matrix p, Index sensor, int state) {
  constexpr double kWork = 4e9;  // operations for all the sensors together, so that a large plant looks less far ahead
  const double affordable = kWork / std::pow(gain.size(), 2);
  const int most = static_cast<int>(std::clamp<double>(affordable, 2 * kLeastPatience, kMostPatience));
  for (int periods = 0; periods < most; ++periods) {
    for (Index s = 0; s < gain.cols(); ++s) {
      if (s == sensor) continue;
      const Vector seen = p * system.c.row(s).transpose();
      const double variance = system.c.row(s).dot(seen) + system.r[s];
      p += (variance * gain.col(s) - seen) * gain.col(s).transpose() - gain.col(s) * seen.transpose();
    }
    const double before = p(state, state);
    p = system.a * p * system.a.transpose() + system.q;
    if (!(p(state, state) < kBridgedError * kBridgedError)) return std::max(periods, kLeastPatience);
    if (periods > kLeastPatience && gain.cols() > 1 && p(state, state) <= before) return kInfinity;
  }
  return most;
}

/// What `design_estimator` needs that no tuning changes.
class FilterDesign {
 public:
  FilterDesign(const Plant& plant, double period, double settling)
      : plant_(plant), period_(period), settling_(settling), loads_(load_directions(plant)) {
    // Far from its logs a polynomial means nothing, and on an unstable plant a load's estimate can latch the inputs.
    if (plant.is_fitted && (plant.has_products || open_loop_growth(plant) * settling > kUnstable)) domain_ = kDomain;
    const std::vector<int> held = RestSolver(plant).held();
    std::ranges::copy_if(plant.sensors, std::back_inserter(biased_),
                         [&](int i) { return std::ranges::count(held, i) == 0; });
  }

  /// Finding the patience takes a while, and no trial needs it.
  Estimator operator()(const FilterTuning& tuning, bool with_patience) const {
    Augmented system = with_loads(plant_, loads_, period_, tuning);
    const Vector spreads =
        ((system.c * predicted_covariance(system) * system.c.transpose()).diagonal() + system.r).cwiseSqrt();
    for (const int i : biased_) {
      const Index sensor = std::ranges::find(plant_.sensors, i) - plant_.sensors.begin();
      add_bias(system, sensor, tuning.biases * spreads[sensor] * std::min(1.0, period_ / settling_));
    }

    // One sensor at a time: each gain is that of the covariance which the sensors before it leave.
    const Matrix predicted = predicted_covariance(system);
    Matrix p = predicted;
    Matrix gain(p.rows(), system.r.size());
    for (Index s = 0; s < gain.cols(); ++s) {
      const Vector seen = p * system.c.row(s).transpose();
      gain.col(s) = seen / (system.c.row(s).dot(seen) + system.r[s]);
      p -= gain.col(s) * seen.transpose();
    }

    const Vector box = plant_.problem.box();
    Vector units = Vector::Ones(gain.rows());
    units.head(box.size()) = box;
    units.tail(biased_.size()) = box(biased_);
    Estimator estimator{loads_,
                        biased_,
                        units.asDiagonal() * gain * box(plant_.sensors).cwiseInverse().asDiagonal(),
                        (kGateSpreads * spreads).cwiseMax(1).cwiseProduct(box(plant_.sensors)),
                        Vector::Constant(gain.cols(), kMostPatience * period_),
                        domain_};
    for (Index s = 0; s < gain.cols() && with_patience; ++s)
      estimator.patience[s] = period_ * patience(system, gain, predicted, s, plant_.sensors[s]);
    return estimator;
  }

 private:
  const Plant& plant_;
  double period_, settling_, domain_ = kInfinity;
  Matrix loads_;
  std::vector<int> biased_;
};

/// How a tuning does in the trials, in log cost.
struct Score {
  double cost = 0;     // on the plants as modelled
  double penalty = 0;  // for the runs that do not settle, with the gain and delay moved too

  double total() const { return cost + penalty; }
};

/// The mean logarithm of each event's cost, with its share of the noise's, so that a load counts as much as a long
/// move. The first scenario is the noise.
double events_cost(const std::vector<Scenario>& scenarios, const std::vector<Outcome>& outcomes, double noise_share) {
  constexpr double kRunaway = 50;
  const double noise = noise_share * outcomes[0].cost;
  double sum = 0;
  double events = 0;
  for (size_t k = 1; k < scenarios.size() && scenarios[k].is_nominal(); ++k) {
    sum += std::min(std::log(outcomes[k].cost + noise + 1e-300), kRunaway);
    ++events;
  }
  return sum / events;
}

double penalty_for_unsettled(const std::vector<Scenario>& scenarios, const std::vector<Outcome>& outcomes) {
  double sum = 0;
  for (size_t k = 0; k < scenarios.size(); ++k)
    if (!outcomes[k].has_settled) sum += scenarios[k].kind == Scenario::Kind::far_state ? kLostState : kFailure;
  return sum;
}

/// The cost to go z' P z over the cost's rate z' Q z, on the problem's states. Unlike the slowest mode, it ignores a
/// motion that hardly costs anything.
double cost_time_constant(const RegulatedPlant& design) {
  const Index n = design.own_states;
  return design.lqr.p.topLeftCorner(n, n).trace() / cost_curvature(design.problem).trace();
}

/// A coarse grid, and then a best-first search on a lattice of the two knobs that matter most. The cost is smooth, but
/// the tunings that settle can be scattered, so the search spreads from the cheapest until all that are left cost more
/// than the best one that settles.
class TuningSearch {
 public:
  using MakeController = std::function<Controller(const FilterTuning&)>;

  TuningSearch(const Trials& trials, size_t structures, double quiet_seconds, MakeController make,
               const Progress& progress)
      : trials_(trials),
        structures_(structures),
        noise_share_(quiet_seconds / trials.plan().duration),
        ranges_(2 * input_scales(trials.models()[0].plant.problem)),
        make_(std::move(make)),
        progress_(progress) {
    for (size_t model = structures; model < trials.models().size(); ++model) refits_.push_back(model);
  }

  void run(bool has_biases) {
    std::vector<Node> coarse;
    for (int decade = -6; decade < 0; ++decade)
      for (const int ratio : {0, kHighestRatio}) coarse.emplace_back(decade * kStepsInDecade, ratio);
    visit(coarse);
    vary(&FilterTuning::states, {1e-3, 3e-2});
    if (has_biases) vary(&FilterTuning::biases, {0.2, 5, 25});
    spread();
    vary(&FilterTuning::loads, {best_.loads / kHalfStep, best_.loads * kHalfStep});
    if (score_.cost == least_cost_) return;

    // The best lies at the edge of those that settle, which is between the nodes.
    vary(&FilterTuning::inputs, {best_.inputs / kHalfStep, best_.inputs / (kHalfStep * kHalfStep)});
  }

  const FilterTuning& best() const { return best_; }

 private:
  /// The logarithm of the loads' noise, in steps of the lattice, and the place in kRatios of the inputs' noise over it.
  using Node = std::pair<int, int>;
  static constexpr std::array kRatios{1.0, 3.0, 7.0, 14.0, 30.0};
  static constexpr int kStepsInDecade = 5, kHighestRatio = kRatios.size() - 1;
  static constexpr size_t kMostNodes = 40;
  static constexpr double kHalfStep = 1.26;

  void spread() {
    do {
      const auto [loads, ratio] = frontier_.extract(frontier_.begin()).mapped();
      visit({{loads - 1, ratio},
             {loads + 1, ratio},
             {loads, std::max(ratio - 1, 0)},
             {loads, std::min(ratio + 1, kHighestRatio)}});
    } while (visited_.size() < kMostNodes && !frontier_.empty() && frontier_.begin()->first <= score_.total());
  }

  /// The other knobs are those of the best tuning so far.
  void visit(std::vector<Node> nodes) {
    std::erase_if(nodes, [&](const Node& node) { return !visited_.insert(node).second; });
    std::vector<FilterTuning> tunings;
    for (const auto& [steps, ratio] : nodes) {
      const double loads = std::pow(10, static_cast<double>(steps) / kStepsInDecade);
      tunings.push_back({loads, kRatios[ratio] * loads, best_.states, best_.biases});
    }
    for (size_t k = 0; const double cost : try_all(tunings)) frontier_.emplace(cost, nodes[k++]);
  }

  void vary(double FilterTuning::* knob, const std::vector<double>& values) {
    std::vector<FilterTuning> tunings(values.size(), best_);
    for (size_t k = 0; k < values.size(); ++k) tunings[k].*knob = values[k];
    try_all(tunings);
  }

  Score on_structures(const Controller& controller) const {
    Score score;
    for (size_t model = 0; model < structures_; ++model) {
      const std::vector<Scenario>& scenarios = trials_.models()[model].scenarios;
      const std::vector<Outcome> outcomes = trials_.run(model, controller);
      const double wear = kWear * (outcomes[0].activity.cwiseQuotient(ranges_) / kBusyInput).array().square().mean();
      score.cost += (events_cost(scenarios, outcomes, noise_share_) + wear) / static_cast<double>(structures_);
      score.penalty += penalty_for_unsettled(scenarios, outcomes);
    }
    if (std::isnan(score.cost)) score.cost = kInfinity;
    return score;
  }

  /// The refits need only pass the verdict's trials. One that has failed before is tried first.
  bool passes_on_refits(const Controller& controller) {
    const auto failing = std::ranges::find_if(refits_, [&](size_t model) {
      return penalty_for_unsettled(trials_.models()[model].scenarios, trials_.run(model, controller)) >= kFailure;
    });
    if (failing == refits_.end()) return true;
    std::iter_swap(refits_.begin(), failing);
    return false;
  }

  /// The refits can only add to a score, so they are run only for a tuning that may still be the best. Returns
  /// each tuning's cost.
  std::vector<double> try_all(const std::vector<FilterTuning>& tunings) {
    struct Tried {
      FilterTuning tuning;
      Controller controller;
      Score score;
    };
    std::vector<Tried> all = in_parallel(tunings.size(), [&](size_t k) {
      const Controller controller = make_(tunings[k]);
      return Tried{tunings[k], controller, on_structures(controller)};
    });
    std::vector<double> costs(all.size());
    std::ranges::transform(all, costs.begin(), [](const Tried& tried) { return tried.score.cost; });
    std::ranges::stable_sort(all, {}, [](const Tried& tried) { return tried.score.total(); });
    for (auto& [tuning, controller, score] : all) {
      least_cost_ = std::min(least_cost_, score.cost);
      if (score.total() < score_.total() && score.penalty < kFailure && !passes_on_refits(controller))
        score.penalty += kFailure;
      if (score.total() >= score_.total()) continue;
      best_ = tuning;
      score_ = score;
    }
    progress_.fraction(1);
    return costs;
  }

  const Trials& trials_;
  size_t structures_;
  double noise_share_;  // of the cost of the trial under noise
  Vector ranges_;       // of the inputs
  MakeController make_;
  const Progress& progress_;

  std::vector<size_t> refits_;  // their places among the models
  std::set<Node> visited_;
  std::multimap<double, Node> frontier_;  // those not yet spread from, by cost
  FilterTuning best_;
  Score score_{kInfinity};
  double least_cost_ = kInfinity;  // of any tuning, whether or not it settles
};

}  // namespace

Estimator design_estimator(const Plant& plant, double period, double settling, const FilterTuning& tuning) {
  return FilterDesign(plant, period, settling)(tuning, true);
}

Estimator tune_estimator(const Trials& trials, size_t structures, const Plant& plant, const RegulatedPlant& design,
                         const Expansion& actor, const Governor& governor, double period, const Progress& progress) {
  const FilterDesign filter(plant, period, 1 / design.slowest_rate());
  const auto make = [&](const FilterTuning& tuning) {
    return make_controller(plant, actor, governor, filter(tuning, false), period);
  };
  const double quiet_seconds = std::max(kQuietPeriods * period, kQuietSpans * cost_time_constant(design));
  TuningSearch search(trials, structures, quiet_seconds, make, progress);
  search.run(std::ssize(plant.sensors) > plant.input_count());
  return filter(search.best(), true);
}

}  // namespace hjb
