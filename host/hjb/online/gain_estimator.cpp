#include "hjb/online/gain_estimator.hpp"

#include "hjb/base/linalg.hpp"
#include "hjb/system/closed_loop.hpp"
#include "hjb/system/rest.hpp"

namespace hjb::online {
namespace {

constexpr double kNudge = 0.25;       // of a factor, for its column of S
constexpr double kSmallStep = 0.02;   // of an input's scale
constexpr double kLeastNoise = 1e-4;  // in scales
constexpr double kDiedAway = 0.03;    // of a residual's peak
constexpr Index kFewestSteps = 40, kMostSteps = 5000;
constexpr Index kReviews = 8;          // in the time that the estimator takes to settle
constexpr double kUnexplained = 0.4;   // the most of a rival's squared residuals that a fit may leave
constexpr double kLeastChange = 0.03;  // of a factor
constexpr Range kFactors{0.2, 5};

/// The estimator with no gates and no domain, so that its residuals are linear in its arguments if the model is.
Estimator ungated(Estimator estimator) {
  estimator.gates.setConstant(kInfinity);
  estimator.domain = kInfinity;
  return estimator;
}

/// Each sensor's reading less its estimate, over its noise; 0 where it has no reading. The estimate is of the time that
/// the slowest sensor shows, so the other readings are delayed to match.
Exprs residuals(const Plant& plant, const Policy& policy, Memory& memory, const Exprs& readings, const Exprs& drives) {
  const Estimator estimator = ungated(*policy.estimator);
  const StateEstimate estimate = Observer(plant, estimator, policy.period, memory, readings, drives).estimate();
  const int latest = delay_rows(plant.delays.sensors.maxCoeff(), policy.period);
  Exprs errors;
  for (const int i : plant.sensors) {
    const State& state = plant.problem.states[i];
    const Expr reading =
        memory.history(readings[i], latest - delay_rows(plant.delays.sensors[i], policy.period)).back();
    const Expr error = deviation({.angle = state.angle}, reading - estimate.x[i] - estimate.biases[i]);
    const double noise = std::max(plant.noise.sensors[i], kLeastNoise * state.box());
    errors.push_back(select(is_plausible(error, 0, state.box()), error / noise, 0));
  }
  return errors;
}

/// The next memory, then [e(1) S] by columns.
Exprs run_filters(const Plant& plant, const Policy& policy, const Exprs& cells, const Exprs& readings,
                  const Exprs& applied) {
  const Problem& problem = plant.problem;
  Memory memory(cells);
  Exprs drives = applied;
  for (auto reading = readings.begin() + plant.visible; const Disturbance& disturbance : problem.disturbances) {
    const Expr is_usable = is_plausible(*reading, disturbance.nominal(), disturbance.range->width() / 2);
    drives.push_back(memory.history(memory.last_usable(*reading++, is_usable, disturbance.nominal()), 1).back());
  }
  const Exprs nominal = residuals(plant, policy, memory, readings, drives);
  Exprs columns = nominal;
  for (int j = 0; j < problem.input_count(); ++j) {
    Exprs nudged = drives;
    nudged[j] += kNudge * (drives[j] - *problem.inputs[j].trim);
    for (size_t s = 0; const Expr error : residuals(plant, policy, memory, readings, nudged))
      columns.push_back((error - nominal[s++]) / kNudge);
  }
  return joined(memory.next(), columns);
}

Vector readings_at_rest(const Plant& plant) {
  Vector readings(plant.visible + plant.problem.disturbance_count());
  readings << plant.rest.head(plant.visible), plant.problem.nominal_disturbances();
  return readings;
}

}  // namespace

GainEstimator::GainEstimator(const Policy& policy) {
  const Plant plant = plant_of(policy);
  const Index inputs = plant.input_count();
  const Exprs at_rest = constants(readings_at_rest(plant));
  sensors_ = std::ssize(plant.sensors);
  memory_.resize(run_filters(plant, policy, {}, at_rest, constants(plant.problem.trim())).size() -
                 sensors_ * (1 + inputs));

  Graph graph;
  const Call call{graph.inputs(memory_.size()), graph.inputs(at_rest.size()), {}, graph.inputs(inputs)};
  filters_ = Evaluator(graph.compile(run_filters(plant, policy, call.memory, call.readings, call.applied)));
  arguments_.resize(memory_.size() + at_rest.size() + inputs);
  factors_ = Vector::Ones(inputs);
  moments_.resize(1 + inputs, 1 + inputs);
  calibrate(plant);
  restart();
}

/// Steps each input while the readings stay at rest, which is what a load that cancels it would show.
void GainEstimator::calibrate(const Plant& plant) {
  const Vector readings = readings_at_rest(plant);
  const Vector trim = plant.problem.trim();
  const Vector steps = kSmallStep * input_scales(plant.problem);
  least_information_.resize(trim.size());
  settling_steps_ = kFewestSteps;
  for (Index j = 0; j < trim.size(); ++j) {
    const Vector applied = trim + steps[j] * Vector::Unit(trim.size(), j);
    restart();
    find_residuals(as_span(readings), trim);
    Vector squares(kMostSteps);
    for (double& square : squares)
      square = Vector::Map(find_residuals(as_span(readings), applied).data(), sensors_).squaredNorm();
    const double small = kDiedAway * kDiedAway * squares.maxCoeff();
    for (Index k = settling_steps_; k < kMostSteps; ++k)
      if (squares[k] > small) settling_steps_ = k;
    least_information_[j] = squares.sum();
  }
}

void GainEstimator::restart() {
  std::ranges::fill(memory_, 0);
  steps_ = 0;
  moments_.setZero();
}

std::span<const double> GainEstimator::find_residuals(std::span<const double> readings, const Vector& applied) {
  auto next = std::ranges::copy(memory_, arguments_.begin()).out;
  next = std::ranges::copy(readings, next).out;
  std::ranges::copy(applied, next);
  const std::span<const double> results = filters_(arguments_);
  std::ranges::copy(results.first(memory_.size()), memory_.begin());
  return results.subspan(memory_.size());
}

// At first the residuals show where the plant was, and under what load, so they are left out until that has died away.
bool GainEstimator::observe(std::span<const double> readings, const Vector& applied) {
  const auto columns = Matrix::Map(find_residuals(readings, applied).data(), sensors_, moments_.cols());
  if (++steps_ <= settling_steps_) return false;
  moments_ *= 1 - 1 / static_cast<double>(settling_steps_);
  moments_ += columns.transpose().lazyProduct(columns);
  return steps_ % (settling_steps_ / kReviews) == 0 && review();
}

/// With w = (1, k - 1), the residuals are [e(1) S] w.
double GainEstimator::squared_residuals(const Vector& factors) const {
  Vector w(moments_.rows());
  w << 1, factors.array() - 1;
  return w.dot(moments_ * w);
}

// With L the least information, the fit minimises |e(k)|^2 + (k - k0)' L (k - k0), so that an input that has hardly
// moved keeps its factor k0. Its normal equations are (S'S + L) (k - 1) = L (k0 - 1) - S'e(1).
//
// A load moves an input while the readings come back to rest, just as if that input had no effect. So a factor of 0
// stands for a load, as a rival that the fit must beat.
bool GainEstimator::review() {
  const Index inputs = factors_.size();
  const Vector ones = Vector::Ones(inputs);
  const std::optional<Matrix> offsets =
      solve_definite(moments_.bottomRightCorner(inputs, inputs) + Matrix(least_information_.asDiagonal()),
                     least_information_.cwiseProduct(factors_ - ones) - moments_.col(0).tail(inputs));
  if (!offsets) return false;
  const Vector best = ones + *offsets;
  const double misfit = squared_residuals(best) + least_information_.dot((best - factors_).cwiseAbs2());
  const auto beats = [&](const Vector& rival) { return misfit < kUnexplained * squared_residuals(rival); };

  Vector accepted = factors_;
  for (Index j = 0; j < inputs; ++j) {
    Vector unchanged = best;
    unchanged[j] = factors_[j];
    Vector loaded = best;
    loaded[j] = 0;
    if (kFactors.contains(best[j]) && std::abs(best[j] / factors_[j] - 1) > kLeastChange && beats(unchanged) &&
        beats(loaded))
      accepted[j] = best[j];
  }
  if (accepted == factors_ || !beats(factors_)) return false;
  factors_ = accepted;
  return true;
}

}  // namespace hjb::online
