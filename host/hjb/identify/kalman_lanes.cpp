#include "hjb/identify/kalman_lanes.hpp"

#include "hjb/backend/cpu/operations.hpp"
#include "hjb/problem/formulas.hpp"

namespace hjb {
namespace {

constexpr Index kLanes = cpu::kLanes;
constexpr Index kLongestSchedule = 250;  // rows, after which the gains are kept

using Square = std::vector<Exprs>;
using Slots = Eigen::Map<Eigen::Array<double, kLanes, Eigen::Dynamic>>;

/// An Estimate on the graph, in the order of `flattened`.
struct Parameters {
  Parameters(Graph& graph, const Family& family, const Records& records, Index load_count, bool with_shifts)
      : weights(graph.inputs(family.weights)),
        drive_shifts(graph.inputs(with_shifts ? records.drives.cols() : 0)),
        sensor_shifts(graph.inputs(with_shifts ? records.sensors.size() : 0)),
        sensors(graph.inputs(records.sensors.size())),
        states(graph.inputs(family.states)),
        inputs(graph.inputs(records.inputs)),
        initial(graph.inputs(1)[0]) {
    for (Index k = 0; k < load_count; ++k) loads.push_back(graph.inputs(family.states));
  }

  Exprs weights, drive_shifts, sensor_shifts, sensors, states, inputs;
  Expr initial;
  std::vector<Exprs> loads;
};

Expr variance_of(Expr log_spread) { return apply(Op::exp, 2 * log_spread); }

/// The states and loads one row later.
Exprs predict(const Family& family, const Parameters& parameters, const Exprs& now, const Exprs& drives) {
  const Exprs motion = family.motion(head(now, family.states), drives, parameters.weights);
  Exprs next = now;
  for (Index i = 0; i < family.states; ++i) {
    next[i] += motion[i];
    for (size_t k = 0; k < parameters.loads.size(); ++k) next[i] += parameters.loads[k][i] * now[family.states + k];
  }
  return next;
}

/// A P A' + Q, for the states and loads.
Square propagate(const Family& family, const Parameters& parameters, const Square& p) {
  const size_t n = family.states;
  const size_t size = p.size();
  const std::vector<Exprs> slopes = family.slopes(parameters.weights);
  Square a(size, Exprs(size));
  for (size_t i = 0; i < size; ++i) {
    for (size_t k = 0; k < size && i < n; ++k) a[i][k] = k < n ? slopes[i][k] : parameters.loads[k - n][i];
    a[i][i] += 1;
  }
  Square ap(size, Exprs(size));
  Square next(size, Exprs(size));
  for (size_t i = 0; i < size; ++i)
    for (size_t k = 0; k < size; ++k) ap[i][k] = dot(a[i], p[k]);
  for (size_t i = 0; i < size; ++i)
    for (size_t k = 0; k <= i; ++k) {
      Expr entry = dot(ap[i], a[k]);
      for (size_t j = 0; j < parameters.inputs.size() && i < n; ++j)
        entry += (slopes[i][n + j] * variance_of(parameters.inputs[j])) * slopes[k][n + j];
      if (i == k) entry += i < n ? variance_of(parameters.states[i]) : kLoadDrift;
      next[i][k] = next[k][i] = entry;
    }
  return next;
}

/// (P's triangle, 1 at the start of a run, parameters) -> (the next triangle, each sensor's gain and 1 / its spread).
/// The sensors are taken one at a time, which needs no inverse and lets any of them be missing.
Program covariance_step(const Family& family, const Records& records, Index loads, bool with_shifts) {
  Graph graph;
  const Index size = family.states + loads;
  const Exprs triangle = graph.inputs(size * (size + 1) / 2);
  const Expr is_first = graph.inputs(1)[0];
  const Parameters parameters(graph, family, records, loads, with_shifts);

  // A run starts from its first readings.
  Exprs initial(size, 1);
  std::fill_n(initial.begin(), family.states, variance_of(parameters.initial));
  for (size_t s = 0; s < records.sensors.size(); ++s) initial[records.sensors[s]] = variance_of(parameters.sensors[s]);
  Square p(size, Exprs(size));
  auto entry = triangle.begin();
  for (Index i = 0; i < size; ++i)
    for (Index k = 0; k <= i; ++k) p[i][k] = p[k][i] = *entry++ + (i == k ? is_first * initial[i] : 0);

  p = propagate(family, parameters, p);
  Exprs gains;
  for (size_t s = 0; s < records.sensors.size(); ++s) {
    const Exprs column = p[records.sensors[s]];
    const Expr precision = 1 / (column[records.sensors[s]] + variance_of(parameters.sensors[s]));
    for (Index i = 0; i < size; ++i) {
      gains.push_back(column[i] * precision);
      for (Index k = 0; k <= i; ++k) p[i][k] = p[k][i] = p[i][k] - gains.back() * column[k];
    }
    gains.push_back(sqrt(precision));
  }
  Exprs outputs;
  for (Index i = 0; i < size; ++i) append(outputs, head(p[i], i + 1));
  return graph.compile(joined(outputs, gains));
}

/// (states and loads, gains, drives, their slopes if shifted, readings, 1 where there is one, parameters) -> outputs.
Program filter_step(const Family& family, const Records& records, Index loads, bool with_shifts) {
  Graph graph;
  const size_t size = family.states + loads;
  const size_t sensors = records.sensors.size();
  const Exprs now = graph.inputs(size);
  const Exprs gains = graph.inputs(sensors * (size + 1));
  Exprs drives = graph.inputs(records.drives.cols());
  const Exprs drive_slopes = graph.inputs(with_shifts ? drives.size() : 0);
  const Exprs readings = graph.inputs(sensors);
  const Exprs is_reading = graph.inputs(sensors);
  const Parameters parameters(graph, family, records, loads, with_shifts);

  for (size_t j = 0; j < drive_slopes.size(); ++j) drives[j] = drives[j] - parameters.drive_shifts[j] * drive_slopes[j];
  const Exprs predicted = predict(family, parameters, now, drives);
  Exprs next = predicted;
  Exprs innovations, whitened;
  for (size_t s = 0; s < sensors; ++s) {
    const int state = records.sensors[s];
    const Expr lag = with_shifts ? parameters.sensor_shifts[s] * (predicted[state] - now[state]) : 0;
    innovations.push_back(is_reading[s] * (readings[s] - next[state] + lag));
    const auto gain = std::span(gains).subspan(s * (size + 1), size + 1);
    for (size_t i = 0; i < size; ++i) next[i] += gain[i] * innovations.back();
    whitened.push_back(innovations.back() * gain.back());
  }
  return graph.compile(joined(joined(next, innovations), whitened));
}

Program prediction_step(const Family& family, const Records& records, Index loads, bool with_shifts) {
  Graph graph;
  const Exprs now = graph.inputs(family.states + loads);
  const Exprs drives = graph.inputs(records.drives.cols());
  const Parameters parameters(graph, family, records, loads, with_shifts);
  return graph.compile(predict(family, parameters, now, drives));
}

/// The parameters are the last inputs of both programs.
void load_parameters(const Matrix& parameters, int inputs, cpu::Buffer& slots) {
  Slots lanes(slots.data() + (inputs - parameters.rows()) * kLanes, kLanes, parameters.rows());
  for (Index lane = 0; lane < kLanes; ++lane) lanes.row(lane) = parameters.col(std::min(lane, parameters.cols() - 1));
}

}  // namespace

Vector flattened(const Estimate& estimate) {
  const NoiseLevels& noise = estimate.noise;
  Vector all(estimate.weights.size() + noise.sensors.size() + noise.states.size() + noise.inputs.size() + 1 +
             noise.loads.size());
  all << estimate.weights, noise.sensors, noise.states, noise.inputs, noise.initial, noise.loads.reshaped();
  return all;
}

Estimate unflattened(const Vector& parameters, Estimate like) {
  Index next = 0;
  for (Vector* part : {&like.weights, &like.noise.sensors, &like.noise.states, &like.noise.inputs}) {
    *part = parameters.segment(next, part->size());
    next += part->size();
  }
  like.noise.initial = parameters[next];
  like.noise.loads.reshaped() = parameters.tail(like.noise.loads.size());
  return like;
}

KalmanLanes::KalmanLanes(const Family& family, const Records& records, const std::vector<Run>& stretches, Index loads,
                         bool with_shifts)
    : records_(records),
      size_(family.states + loads),
      sensors_(std::ssize(records.sensors)),
      gain_count_(sensors_ * (size_ + 1)),
      with_shifts_(with_shifts),
      prediction_(prediction_step(family, records, loads, with_shifts)) {
  const cpu::Simd& simd = *cpu::supported_simd().front();
  filter_slots_ = filter_.emplace(filter_step(family, records, loads, with_shifts), simd).bind({});
  covariance_slots_ = covariance_.emplace(covariance_step(family, records, loads, with_shifts), simd).bind({});

  const Index schedule = std::min(kLongestSchedule, std::ranges::max(stretches, {}, &Run::count).count - 1);
  readings_at_.setZero(schedule, sensors_);
  for (const auto [first, count] : stretches)
    for (Index k = 1; k < count; ++k)
      readings_at_.row(std::min(k, schedule) - 1) += records.is_reading.row(first + k).cast<double>().matrix();
}

KalmanLanes::Batch KalmanLanes::prepare(const Matrix& parameters) const {
  const Index triangle = size_ * (size_ + 1) / 2;
  Batch batch{filter_slots_, cpu::Buffer(readings_at_.rows() * gain_count_ * kLanes), Lanes::Zero()};
  load_parameters(parameters, filter_->inputs(), batch.slots);

  cpu::Buffer slots = covariance_slots_;
  cpu::Buffer outputs(covariance_->width() * kLanes);
  load_parameters(parameters, covariance_->inputs(), slots);
  Slots inputs(slots.data(), kLanes, triangle + 1);
  const Slots results(outputs.data(), kLanes, covariance_->width());
  inputs.setZero();
  for (Index k = 0; k < readings_at_.rows(); ++k) {
    inputs.col(triangle) = k == 0 ? 1 : 0;
    covariance_->run(slots, outputs.data());
    inputs.leftCols(triangle) = results.leftCols(triangle);
    Slots(batch.gains.data() + k * gain_count_ * kLanes, kLanes, gain_count_) = results.rightCols(gain_count_);
    for (Index s = 0; s < sensors_; ++s)
      batch.log_spread -= readings_at_(k, s) * results.col(triangle + s * (size_ + 1) + size_).log();
  }
  batch.log_spread /= readings_at_.sum();
  return batch;
}

void KalmanLanes::run(const Batch& batch, cpu::Buffer& slots, Run stretch,
                      const std::function<void(Index, Outputs)>& visit) const {
  const Matrix& drives = records_.drives;
  cpu::Buffer outputs(filter_->width() * kLanes);
  const Outputs results(outputs.data(), kLanes, filter_->width());
  std::fill_n(slots.data(), size_ * kLanes, 0);
  for (Index s = 0; s < sensors_; ++s)
    std::fill_n(slots.data() + records_.sensors[s] * kLanes, kLanes, records_.readings(stretch.first, s));

  // Eigen's general copies would take longer here than the filter does.
  for (Index k = 1; k < stretch.count; ++k) {
    const Index row = stretch.first + k;
    if (k <= readings_at_.rows())
      std::copy_n(batch.gains.data() + (k - 1) * gain_count_ * kLanes, gain_count_ * kLanes,
                  slots.data() + size_ * kLanes);
    double* next = slots.data() + (size_ + gain_count_) * kLanes;
    const auto give = [&](double value) {
      Lanes::MapAligned(next).setConstant(value);
      next += kLanes;
    };
    for (Index j = 0; j < drives.cols(); ++j) give(drives(row - 1, j));
    for (Index j = 0; j < drives.cols() && with_shifts_; ++j)
      give((drives(row, j) - drives(std::max(row - 2, stretch.first), j)) / 2);
    for (Index s = 0; s < sensors_; ++s) give(records_.readings(row, s));
    for (Index s = 0; s < sensors_; ++s) give(records_.is_reading(row, s) ? 1 : 0);
    filter_->run(slots, outputs.data());
    std::copy_n(outputs.data(), size_ * kLanes, slots.data());
    visit(row, results);
  }
}

}  // namespace hjb
