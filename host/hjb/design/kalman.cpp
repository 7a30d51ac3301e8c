#include "hjb/design/kalman.hpp"

#include "hjb/base/linalg.hpp"
#include "hjb/base/parallel.hpp"
#include "hjb/control/controller.hpp"
#include "hjb/system/rest.hpp"

namespace hjb {
namespace {

constexpr int kDoublings =
    22;  // loads that look alike to the sensors grow ever less certain, though the gains converge
constexpr double kQuietestSensor = 1e-4;     // in scales
constexpr double kDomain = 1.25, kWide = 5;  // in scales
constexpr double kUnstable = 0.1;            // growth, in the loop's slowest time constant
constexpr double kGateSpreads = 8;
constexpr double kBridgedError = 0.1;  // in scales: how far a prediction may stray before its sensor counts as lost
constexpr int kLeastPatience = 25, kMostPatience = 2000;  // periods
// Noise is weighed against a load of this share of an input's scale, once in so many of the loop's slowest time
// constants.
constexpr double kTypicalLoad = 0.3, kSpansBetweenLoads = 15;
constexpr double kUnseenLoads = 8;  // times those of the logs, which seldom hold the worst
// Noise wears an actuator: moving by this share of its range, rms, counts as this much in log cost.
constexpr double kBusyInput = 0.02, kWear = 0.07;
constexpr double kFailure = 6;  // what a run that does not settle adds to the logarithm of its cost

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
      : plant_(plant), period_(period), settling_(settling), loads_(loads_of(plant).directions) {
    // Far from its logs a polynomial means nothing, and on an unstable plant a load's estimate can latch the inputs.
    if (plant.is_fitted && (plant.reach < kWide || open_loop_growth(plant) * settling > kUnstable)) domain_ = kDomain;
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

/// The mean logarithm of each event's cost, with its share of the noise's, so that a load counts as much as
/// a long move. The plant as modelled counts three times as much as its variations together.
double trial_cost(const std::vector<Scenario>& scenarios, const std::vector<Outcome>& outcomes, double noise_weight) {
  constexpr double kRunaway = 50;
  double sum = 0, weights = 0, noise = 0;
  for (size_t k = 0; k < scenarios.size(); ++k) {
    if (scenarios[k].kind == Scenario::Kind::noise) {
      noise = noise_weight * outcomes[k].cost;
      continue;
    }
    const double weight = scenarios[k].is_nominal() ? 9 : 1;
    const double cost = std::min(std::log(outcomes[k].cost + noise + 1e-300), kRunaway);
    sum += weight * cost + (outcomes[k].has_settled ? 0 : kFailure);
    weights += weight;
  }
  return sum / weights;
}

}  // namespace

Estimator design_estimator(const Plant& plant, double period, double settling, const FilterTuning& tuning) {
  return FilterDesign(plant, period, settling)(tuning, true);
}

Estimator tune_estimator(const Trials& trials, size_t models, const Plant& plant, const RegulatedPlant& design,
                         const Expansion& actor, const Governor& governor, double period, const Progress& progress) {
  const FilterDesign filter(plant, period, 1 / design.slowest_rate());
  const double usual = kTypicalLoad * kTypicalLoad * design.slowest_rate() / kSpansBetweenLoads;
  const double logged = std::pow(kUnseenLoads, 2) * loads_of(plant).drift;
  const double drift = logged > 0 ? std::sqrt(usual * logged) : usual;
  const double noise_weight = std::pow(trials.load_size(), 2) / (drift * trials.plan().duration);
  FilterTuning best;
  double least = kInfinity;
  const Vector ranges = 2 * input_scales(plant.problem);
  const auto try_all = [&](const std::vector<FilterTuning>& tunings) {
    const std::vector<double> costs = in_parallel(tunings.size(), [&](size_t k) {
      const Controller controller = make_controller(plant, actor, governor, filter(tunings[k], false), period);
      double sum = 0;
      for (size_t model = 0; model < models; ++model) {
        const std::vector<Outcome> outcomes = trials.run(model, controller);
        sum += trial_cost(trials.models()[model].scenarios, outcomes, noise_weight);
        sum += kWear * (outcomes[0].activity.cwiseQuotient(ranges) / kBusyInput).squaredNorm() /
               static_cast<double>(ranges.size());
      }
      return sum;
    });
    for (size_t k = 0; k < costs.size(); ++k) {
      if (!(costs[k] < least)) continue;
      least = costs[k];
      best = tunings[k];
    }
    progress.fraction(1);
  };
  const auto vary = [&](double FilterTuning::* knob, const std::vector<double>& values) {
    std::vector<FilterTuning> tunings(values.size(), best);
    for (size_t k = 0; k < values.size(); ++k) tunings[k].*knob = values[k];
    try_all(tunings);
  };

  std::vector<FilterTuning> coarse;
  for (const double loads : {1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1})
    for (const double ratio : {1, 30}) coarse.push_back({loads, ratio * loads});
  try_all(coarse);
  vary(&FilterTuning::states, {1e-3, 3e-2});
  vary(&FilterTuning::loads, {best.loads / 3, best.loads * 3});
  vary(&FilterTuning::inputs, {best.loads * (best.inputs > 8 * best.loads ? 1.5 : 30), best.loads * 7});
  if (std::ssize(plant.sensors) > plant.input_count()) vary(&FilterTuning::biases, {0.2, 5});
  vary(&FilterTuning::loads, {best.loads / 1.7, best.loads * 1.7});
  return filter(best, true);
}

}  // namespace hjb
