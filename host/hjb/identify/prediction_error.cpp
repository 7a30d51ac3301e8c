#include "hjb/identify/prediction_error.hpp"

#include "hjb/backend/cpu.hpp"
#include "hjb/base/linalg.hpp"
#include "hjb/identify/kalman_lanes.hpp"
#include "hjb/identify/regression.hpp"

namespace hjb {
namespace {

constexpr Index kLanes = KalmanLanes::kLanes;
constexpr Index kStretch = 1500;          // rows: a long run is cut into such stretches, which threads share
constexpr double kNudge = 1e-6;           // of a parameter, for its difference quotient
constexpr double kQuietestSensor = 2e-4;  // of its signal's spread; a noiseless log would make the likelihood endless
constexpr double kNegligibleError = 2e-3;
constexpr Index kForecastStarts = 3000;

using Outputs = KalmanLanes::Outputs;

std::vector<Run> cut_into_stretches(const std::vector<Run>& runs) {
  std::vector<Run> stretches;
  for (const auto [first, count] : runs) {
    const Index pieces = std::max<Index>(1, count / kStretch);
    for (Index k = 0; k < pieces; ++k)
      stretches.push_back({first + k * count / pieces, (k + 1) * count / pieces - k * count / pieces});
  }
  return stretches;
}

/// Multiplies every noise by `factor`, which leaves the filter's gains as they are.
void scale_noise(NoiseLevels& noise, double factor) {
  for (Vector* part : {&noise.sensors, &noise.states, &noise.inputs}) part->array() += std::log(factor);
  noise.initial += std::log(factor);
  noise.loads *= factor;
}

/// The step that solves (J'J + damping) step = J'r. Each parameter also has a prior of unit spread about its present
/// value, which bounds the step along what the log says nothing of.
Vector damped_step(const Matrix& information, double damping) {
  const Index size = information.rows() - 1;
  const Vector scale = (information.diagonal().head(size).array() + 1).rsqrt();
  Matrix normal = scale.asDiagonal() * information.topLeftCorner(size, size) * scale.asDiagonal();
  normal.diagonal().setConstant(1 + damping);
  const std::optional<Matrix> step = solve_definite(normal, scale.cwiseProduct(information.col(size).head(size)));
  return step ? Vector(scale.cwiseProduct(step->col(0))) : Vector::Zero(size);
}

/// `estimate` after a step, in which no noise level changes by more than a few times.
Estimate moved(const Estimate& estimate, const Vector& step) {
  constexpr double kLongest = 1.5;
  Estimate change = unflattened(step, estimate);
  for (Vector* part : {&change.noise.sensors, &change.noise.states, &change.noise.inputs})
    *part = part->cwiseMax(-kLongest).cwiseMin(kLongest);
  change.noise.initial = std::clamp(change.noise.initial, -kLongest, kLongest);
  Estimate next = unflattened(flattened(estimate) + flattened(change), estimate);
  next.noise.sensors = next.noise.sensors.cwiseMax(std::log(kQuietestSensor));
  return next;
}

}  // namespace

// With innovations e of predicted spread s, the negative log-likelihood is the sum of (e / s)^2 / 2 + ln s. At the best
// common factor on all noises it is N ln rms(g e / s) plus a constant, where g is the geometric mean of s (Ansley,
// 1979). So the method is least squares on g e / s.
class PredictionError::Implementation {
 public:
  Implementation(const Family& family, const Records& records, Index loads, bool with_shifts)
      : family(family),
        records(records),
        sensors(std::ssize(records.sensors)),
        stretches(cut_into_stretches(records.runs)),
        lanes(family, records, stretches, loads, with_shifts) {
    for (const Run& stretch : stretches) {
      if (shares.empty() || rows - shares.back().first_row >= kStretch / 2) shares.push_back({{}, rows});
      shares.back().stretches.push_back(stretch);
      shares.back().rows += stretch.count - 1;
      rows += stretch.count - 1;
      readings += records.is_reading.middleRows(stretch.first + 1, stretch.count - 1).count();
    }
  }

  /// Stretches that one thread filters. Scored rows are numbered through all shares.
  struct Share {
    std::vector<Run> stretches;
    Index first_row = 0, rows = 0;
  };

  /// Calls `visit(scored row, row of the records, outputs)`.
  void run(const KalmanLanes::Batch& batch, const Share& share, auto visit) const {
    cpu::Buffer slots = batch.slots;
    Index scored = share.first_row;
    for (const Run& stretch : share.stretches)
      lanes.run(batch, slots, stretch, [&](Index row, const Outputs& outputs) { visit(scored++, row, outputs); });
  }

  int fold_of(Index scored) const { return static_cast<int>(scored * kFolds / rows); }

  KalmanLanes::Batch prepare(const std::vector<Estimate>& estimates) const {
    Matrix parameters(flattened(estimates[0]).size(), estimates.size());
    for (Index k = 0; k < parameters.cols(); ++k) parameters.col(k) = flattened(estimates[k]);
    return lanes.prepare(parameters);
  }

  /// Fills in the cost of at most kLanes estimates, and scales the noise of each to fit.
  void score(std::vector<Estimate>& estimates) const {
    const KalmanLanes::Batch batch = prepare(estimates);
    Eigen::Array<double, kLanes, Eigen::Dynamic> squares(kLanes, shares.size());
    squares.setZero();
#pragma omp parallel for schedule(dynamic)
    for (size_t k = 0; k < shares.size(); ++k) {
      KalmanLanes::Lanes sum = KalmanLanes::Lanes::Zero();
      run(batch, shares[k], [&](Index, Index, Outputs outputs) {
        for (Index s = outputs.cols() - sensors; s < outputs.cols(); ++s) sum += outputs.col(s).square();
      });
      squares.col(k) = sum;
    }
    for (Index lane = 0; Estimate& estimate : estimates) {
      const double rms = std::sqrt(squares.row(lane).sum() / static_cast<double>(readings));
      const double factor = std::max(rms, kQuietestSensor / std::exp(estimate.noise.sensors.minCoeff()));
      estimate.cost = batch.log_spread[lane++] + std::log(factor) + (std::pow(rms / factor, 2) - 1) / 2;
      if (std::isfinite(estimate.cost))
        scale_noise(estimate.noise, factor);
      else
        estimate.cost = kInfinity;
    }
  }

  /// Lane 0 of each batch has the estimate itself, and each other lane nudges one parameter after the first `fixed`.
  std::vector<KalmanLanes::Batch> nudged_batches(const Vector& parameters, Index fixed) const {
    std::vector<KalmanLanes::Batch> batches((parameters.size() - fixed + kLanes - 2) / (kLanes - 1));
#pragma omp parallel for schedule(dynamic)
    for (Index b = 0; b < std::ssize(batches); ++b) {
      const Index first = fixed + b * (kLanes - 1);
      const Index count = std::min(kLanes - 1, parameters.size() - first);
      Matrix nudged = parameters.replicate(1, 1 + count);
      nudged.block(first, 1, count, count).diagonal().array() += kNudge;
      batches[b] = lanes.prepare(nudged);
    }
    return batches;
  }

  /// [-J r] for a share: a row a reading.
  Matrix sensitivities(const std::vector<KalmanLanes::Batch>& batches, const Share& share, Index parameters) const {
    Matrix table(share.rows * sensors, parameters + 1);
    for (Index b = 0; const KalmanLanes::Batch& batch : batches) {
      const Index first = b++ * (kLanes - 1);
      const Index count = std::min(kLanes - 1, parameters - first);
      const KalmanLanes::Lanes relative_spread = (batch.log_spread - batch.log_spread[0]).exp();
      run(batch, share, [&](Index scored, Index, Outputs outputs) {
        for (Index s = 0; s < sensors; ++s) {
          const KalmanLanes::Lanes errors = outputs.col(outputs.cols() - sensors + s) * relative_spread;
          const Index row = (scored - share.first_row) * sensors + s;
          double* const cells = &table(row, first);
          for (Index k = 0; k < count; ++k) cells[k * table.rows()] = (errors[0] - errors[k + 1]) * (1 / kNudge);
          table(row, parameters) = errors[0];
        }
      });
    }
    return table;
  }

  const Family family;
  const Records& records;
  Index sensors, rows = 0, readings = 0;
  std::vector<Run> stretches;
  std::vector<Share> shares;
  KalmanLanes lanes;
};

double Forecasts::score() const {
  const Matrix logarithms = (errors.array().square() + std::pow(kNegligibleError, 2)).log() / 2;
  return (logarithms.mean() + logarithms.bottomRows(1).mean()) / 2;
}

PredictionError::PredictionError(const Family& family, const Records& records, Index loads, bool with_shifts)
    : self_(std::make_unique<Implementation>(family, records, loads, with_shifts)) {}

PredictionError::~PredictionError() = default;

Index PredictionError::readings() const { return self_->readings; }

Estimate PredictionError::first_estimate(const Vector& weights, const Matrix& loads) const {
  const Records& records = self_->records;
  // A third difference removes a smooth signal, and has 20 times the variance of white noise.
  Vector jitter = Vector::Constant(self_->sensors, std::pow(kQuietestSensor, 2) * static_cast<double>(records.rows()));
  for (const auto [first, count] : records.runs) {
    if (count < 4) continue;
    const auto rows = [&](Index shift) { return records.readings.middleRows(first + shift, count - 3); };
    jitter += (rows(3) - 3 * rows(2) + 3 * rows(1) - rows(0)).colwise().squaredNorm() / 20;
  }
  jitter = (jitter / static_cast<double>(records.rows())).array().log() / 2;

  std::vector<Estimate> grid;
  for (const double states : {0.01, 0.1, 1.0, 10.0})
    for (const double inputs : {0.003, 0.03, 0.3, 3.0})
      for (const double load : {0.03, 0.3})
        grid.push_back({weights,
                        {jitter, Vector::Constant(self_->family.states, jitter.mean() + std::log(states)),
                         Vector::Constant(records.inputs, std::log(inputs)), 0, load * loads}});
  self_->score(grid);
  return std::ranges::min(grid, {}, &Estimate::cost);
}

std::vector<Matrix> PredictionError::information(const Estimate& estimate, Index fixed) const {
  const Vector parameters = flattened(estimate);
  const Index free = parameters.size() - fixed;
  const std::vector<KalmanLanes::Batch> batches = self_->nudged_batches(parameters, fixed);
  std::vector<Matrix> folds(kFolds, Matrix::Zero(free + 1, free + 1));
#pragma omp parallel for ordered schedule(dynamic)
  for (const Implementation::Share& share : self_->shares) {
    Matrix table = self_->sensitivities(batches, share, free);
    std::vector<std::pair<int, Matrix>> parts;
    for (Index first = 0, last = 1; last <= share.rows; ++last) {
      const int fold = self_->fold_of(share.first_row + first);
      if (last < share.rows && self_->fold_of(share.first_row + last) == fold) continue;
      parts.emplace_back(fold, gram_of(table.middleRows(first * self_->sensors, (last - first) * self_->sensors)));
      first = last;
    }
#pragma omp ordered
    for (const auto& [fold, part] : parts) folds[fold] += part;
  }
  return folds;
}

Estimate PredictionError::improve(Estimate estimate, int most_steps, double tolerance, bool only_noise) const {
  const Index fixed = only_noise ? estimate.weights.size() : 0;
  if (std::isinf(estimate.cost)) {
    std::vector<Estimate> alone{estimate};
    self_->score(alone);
    estimate = alone[0];
  }
  for (int step = 0, idle = 0; step < most_steps && idle < 2 && std::isfinite(estimate.cost); ++step) {
    const Matrix sums = Folds(information(estimate, fixed)).total();
    if (!sums.allFinite()) break;
    std::vector<Estimate> trials;
    for (const double damping : {1e-10, 1e-7, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1.0}) {
      Vector direction = Vector::Zero(fixed + sums.rows() - 1);
      direction.tail(sums.rows() - 1) = damped_step(sums, damping);
      for (const double length : {1.6, 1.0, 0.5, 0.15}) trials.push_back(moved(estimate, length * direction));
    }
    self_->score(trials);
    const Estimate& best = *std::ranges::min_element(trials, {}, &Estimate::cost);
    const double gain = estimate.cost - best.cost;
    if (gain > 0) estimate = best;
    idle = gain > tolerance ? 0 : gain > tolerance / 5 ? idle + 1 : 2;
  }
  return estimate;
}

std::vector<Estimate> PredictionError::held_out(const Estimate& estimate, const std::vector<Matrix>& information,
                                                double exaggeration) const {
  constexpr int kLengths = 6;
  constexpr double kDamping = 1e-7, kLeastRise = 0.003;
  const Folds folds(information);
  // What is left of the whole log's own step is no part of a fold's.
  const Vector unfinished = damped_step(folds.total(), kDamping);
  std::vector<Estimate> trials;
  for (int fold = 0; fold < kFolds; ++fold) {
    const Vector step = exaggeration * (damped_step(folds.rest(fold), kDamping) - unfinished);
    for (int halvings = 0; halvings < kLengths; ++halvings) {
      trials.push_back(moved(estimate, step / (1 << halvings)));
      trials.back().noise = moved(estimate, step / exaggeration / (1 << halvings)).noise;
    }
  }
  self_->score(trials);

  // A step of one standard error, which is twice a fold's, raises the cost by half the parameters over the readings.
  // Twice that is allowed.
  const double allowed = kLeastRise + std::pow(exaggeration / 2, 2) * static_cast<double>(unfinished.size()) /
                                          static_cast<double>(self_->readings);
  std::vector<Estimate> chosen;
  for (auto first = trials.begin(); first != trials.end(); first += kLengths) {
    const auto found = std::find_if(first, first + kLengths,
                                    [&](const Estimate& trial) { return trial.cost < estimate.cost + allowed; });
    chosen.push_back(found == first + kLengths ? estimate : *found);
  }
  return chosen;
}

Matrix PredictionError::filter(const std::vector<Estimate>& of_folds) const {
  const KalmanLanes::Batch batch = self_->prepare(of_folds);
  Matrix filtered = Matrix::Zero(self_->records.readings.rows(), self_->lanes.size() + self_->sensors);
#pragma omp parallel for schedule(dynamic)
  for (const Implementation::Share& share : self_->shares)
    self_->run(batch, share, [&](Index scored, Index row, Outputs outputs) {
      filtered.row(row) = outputs.row(self_->fold_of(scored)).head(filtered.cols());
    });
  return filtered;
}

Forecasts PredictionError::forecast(const std::vector<Estimate>& of_folds, int horizon) const {
  const Records& records = self_->records;
  const Index size = self_->lanes.size();
  const Matrix filtered = filter(of_folds);

  // The filter gets some rows to find the hidden states.
  const Index settling = std::min<Index>(std::max(horizon / 2, 10), records.typical_run() / 4);
  const Index stride = 1 + self_->rows / kForecastStarts;
  std::vector<Index> starts;
  std::vector<int> folds;
  Index scored = 0;
  for (const auto [first, count] : self_->stretches)
    for (Index k = 1; k < count; ++k, ++scored)
      if (k > settling && k + horizon < count && scored % stride == 0) {
        starts.push_back(first + k);
        folds.push_back(self_->fold_of(scored));
      }

  const Program& program = self_->lanes.prediction();
  Matrix inputs(program.inputs, starts.size());
  Matrix states = filtered(starts, Eigen::seqN(0, size)).transpose();
  const Index drives = records.drives.cols();
  for (Index k = 0; k < inputs.cols(); ++k)
    inputs.col(k).tail(program.inputs - size - drives) = flattened(of_folds[folds[k] % of_folds.size()]);

  Forecasts forecasts;
  for (int rows = horizon; rows > 0; rows /= 3) forecasts.horizons.insert(forecasts.horizons.begin(), rows);
  forecasts.errors.setOnes(std::ssize(forecasts.horizons), self_->sensors);
  for (int ahead = 1, next = 0; ahead <= horizon && !starts.empty(); ++ahead) {
    inputs.topRows(size) = states;
    inputs.middleRows(size, drives) = records.drives(starts, Eigen::all).transpose();
    evaluate_rows(program, {inputs.data(), static_cast<size_t>(inputs.size())},
                  {states.data(), static_cast<size_t>(states.size())});
    for (Index& start : starts) ++start;
    if (ahead != forecasts.horizons[next]) continue;
    // A forecast that has run away counts as a miss of a few spreads.
    const Eigen::ArrayXXd misses =
        states(records.sensors, Eigen::all).transpose() - records.readings(starts, Eigen::all);
    const Eigen::ArrayXXd counts = records.is_reading(starts, Eigen::all).cast<double>();
    const Eigen::ArrayXXd squares = (misses.abs() < 3).select(misses.square(), 9) * counts;
    forecasts.errors.row(next++) = (squares.colwise().sum() / counts.colwise().sum().max(1)).sqrt();
  }
  return forecasts;
}

}  // namespace hjb
