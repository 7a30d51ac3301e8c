#include "hjb/identify/free_run.hpp"

#include "hjb/identify/sensed.hpp"

namespace hjb {
namespace {

constexpr double kLoadRows = 1000;  // a run starts with loads as uncertain as this many rows make them
constexpr Index kRowsPerReport = 4096;

/// Kalman's filter on the scaled state and the loads. Its mean follows the whole model, and its covariance the linear
/// part.
class Filter {
 public:
  Filter(const Plant& plant, double step)
      : plant_(plant),
        step_(step),
        n_(plant.state_count()),
        size_(n_ + plant.noise.loads.cols()),
        scale_(Vector::Ones(size_)) {
    Graph graph;
    const Exprs x = graph.inputs(n_);
    const Exprs push = times(plant.noise.loads, graph.inputs(size_ - n_));
    advance_ = Evaluator(graph.compile(plant.advance(x, graph.inputs(plant.delays.inputs.size()), push, step)));

    scale_.head(n_) = plant.problem.box();
    const auto per_scale = scale_.head(n_).cwiseInverse().eval();
    transition_.setIdentity(size_, size_);
    transition_.topRows(n_) << plant.sampled(step).a,
        plant.propagator(step) * per_scale.asDiagonal() * plant.noise.loads;
    drift_ = step * Matrix::Identity(size_, size_);
    drift_.topLeftCorner(n_, n_) = step * per_scale.asDiagonal() * plant.noise.process * per_scale.asDiagonal();
    mean_.setZero(size_);
  }

  void start() {
    mean_.setZero();
    mean_.head(n_) = plant_.rest;
    covariance_ = kLoadRows * step_ * Matrix::Identity(size_, size_);
    covariance_.topLeftCorner(n_, n_).setIdentity();
  }

  void correct(int i, double reading) {
    const Vector column = covariance_.col(i);
    const Vector gain = column / (column[i] + std::pow(plant_.noise.sensors[i] / scale_[i], 2));
    mean_ += scale_.cwiseProduct(gain) * (reading - mean_[i]) / scale_[i];
    covariance_ -= gain * column.transpose();
  }

  void advance(const Vector& drives, bool with_covariance) {
    Vector arguments(size_ + drives.size());
    arguments << mean_, drives;
    mean_.head(n_) = to_vector(advance_(as_span(arguments)));
    if (with_covariance) covariance_ = transition_ * covariance_ * transition_.transpose() + drift_;
  }

  auto visible() const { return mean_.head(plant_.visible); }

 private:
  const Plant& plant_;
  double step_;
  Index n_, size_;
  Vector scale_, mean_;
  Matrix transition_, drift_, covariance_;
  Evaluator advance_;
};

}  // namespace

Matrix free_run(const Plant& plant, const Series& series, Index free_rows, const Progress& progress) {
  Problem visible = plant.problem;
  visible.states.resize(plant.visible);
  const Problem sensed = sensed_part(visible);
  const auto rows_of = [&](double delay) { return std::lround(delay / series.step); };
  const Index first_drive = sensed.state_count();

  Filter filter(plant, series.step);
  Matrix states(series.values.rows(), plant.visible);
  Matrix readings = states;
  for (const auto [first, count] : series.runs) {
    for (Index k = 0; k < count; ++k) {
      if ((first + k) % kRowsPerReport == 0)
        progress.fraction(static_cast<double>(first + k) / static_cast<double>(states.rows()));
      const Index age = free_rows > 0 ? k % (kStartingRows + free_rows) : k;
      if (age == 0) filter.start();
      for (const int i : plant.sensors) {
        const Index row = first + k + rows_of(plant.delays.sensors[i]);
        const int column = sensed.find_state(visible.states[i].name);
        if (age < kStartingRows && row < first + count && series.is_reading(row, column))
          filter.correct(i, series.values(row, column));
      }
      states.row(first + k) = filter.visible();
      const Vector drives = Vector::NullaryExpr(plant.delays.inputs.size(), [&](Index j) {
        return series.values(first + std::max<Index>(0, k - rows_of(plant.delays.inputs[j])), first_drive + j);
      });
      filter.advance(drives, age < kStartingRows);
      for (int i = 0; i < plant.visible; ++i)
        readings(first + k, i) = states(first + std::max<Index>(0, k - rows_of(plant.delays.sensors[i])), i);
    }
  }
  return readings;
}

LogTable predict(const Problem& problem, const Model& model, const LogSource& log, const Progress& progress) {
  const Problem sensed = sensed_part(problem);
  const Series series = resample(sensed, read_logs(sensed, {log}, {.states_may_end = true, .progress = progress}));
  const Matrix readings = free_run(fitted_plant(problem, model), series, 0, progress);
  LogTable table{"prediction", {problem.unused_name("t")}, Matrix(readings.rows(), 1 + sensed.state_count())};
  for (const auto [first, count] : series.runs)
    table.values.col(0).segment(first, count) =
        Vector::LinSpaced(count, 0, static_cast<double>(count - 1) * series.step);
  for (const State& state : sensed.states) {
    table.values.col(std::ssize(table.columns)) = readings.col(problem.find_state(state.name));
    table.columns.push_back(state.name);
  }
  return table;
}

}  // namespace hjb
