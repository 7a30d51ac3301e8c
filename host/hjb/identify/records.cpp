#include "hjb/identify/records.hpp"

#include "hjb/backend/cpu.hpp"
#include "hjb/backend/normal_equations.hpp"
#include "hjb/base/statistics.hpp"
#include "hjb/problem/formulas.hpp"

namespace hjb {
namespace {

constexpr Index kStretch = 4000;     // rows, of an excerpt
constexpr int kSlowestMotion = 300;  // rows; beyond this a log is averaged down
constexpr double kNear = 1.5;        // in scales from the set point
constexpr double kLeastKeptShare = 0.4;

/// The rows that a search looks at. Its work in a row grows with about the square of the sensors.
Index affordable_rows(Index sensors) {
  constexpr Index kMostRows = 20'000, kMostWork = 96'000, kAmpleRows = 6000, kMostReadings = 48'000;
  return std::min(std::clamp(kMostWork / (sensors * sensors), kAmpleRows, kMostRows), kMostReadings / sensors);
}

Index rows_of(const std::vector<Run>& runs) {
  Index rows = 0;
  for (const Run& run : runs) rows += run.count;
  return rows;
}

/// The stretches of the runs in which every sensor stays within `scales` of the set point.
std::vector<Run> runs_within(const Vector& distance, const std::vector<Run>& runs, double scales) {
  std::vector<Run> kept;
  for (const auto [first, count] : runs)
    for (Index start = first, row = first; row <= first + count; ++row) {
      if (row < first + count && distance[row] <= scales) continue;
      if (row - start > 1) kept.push_back({start, row - start});
      start = row + 1;
    }
  return kept;
}

/// Far from the ranges a plant can be much more nonlinear than where the controller must work.
std::vector<Run> runs_near_ranges(const Problem& problem, const Series& series, const std::vector<int>& sensors) {
  Vector distance = Vector::Zero(series.values.rows());
  for (const int i : sensors) {
    const State& state = problem.states[i];
    if (!state.range || (state.angle && kNear * state.box() > kTurn / 2)) continue;
    distance = distance.array().max((series.values.col(i).array() - state.setpoint).abs() / state.box());
  }
  for (double scales = kNear;; scales *= 1.5) {
    std::vector<Run> kept = runs_within(distance, series.runs, scales);
    if (static_cast<double>(rows_of(kept)) >= kLeastKeptShare * static_cast<double>(rows_of(series.runs))) return kept;
  }
}

/// Evenly spread stretches of the runs, about `most` rows in all, in a table of their own.
Records excerpt(Records records, Index most) {
  const double share = static_cast<double>(most) / static_cast<double>(records.rows());
  const Index stretch = share < 1 ? kStretch : most;
  std::vector<Index> kept;
  std::vector<Run> runs;
  Index passed = 0;
  for (const auto [first, count] : records.runs)
    for (Index start = first; start < first + count; start += stretch) {
      const Index length = std::min(stretch, first + count - start);
      const bool is_due = static_cast<double>(kept.size()) <= share * static_cast<double>(passed);
      passed += length;
      if (!is_due) continue;
      runs.push_back({std::ssize(kept), length});
      for (Index k = 0; k < length; ++k) kept.push_back(start + k);
    }
  records.readings = Matrix(records.readings(kept, Eigen::all));
  records.is_reading = Eigen::ArrayXX<bool>(records.is_reading(kept, Eigen::all));
  records.drives = Matrix(records.drives(kept, Eigen::all));
  records.runs = std::move(runs);
  return records;
}

Scaling standardise(Matrix& table) {
  Scaling scaling{table.colwise().mean(), Vector(table.cols())};
  for (Index k = 0; k < table.cols(); ++k) {
    scaling.unit[k] = spread(table.col(k)) > 0 ? spread(table.col(k)) : 1;
    table.col(k) = (table.col(k).array() - scaling.centre[k]) / scaling.unit[k];
  }
  return scaling;
}

}  // namespace

int Shifts::longest() const { return std::ranges::max(drives) + std::ranges::max(sensors); }

Index Records::rows() const { return rows_of(runs); }

Index Records::typical_run() const {
  std::vector<Run> sorted = runs;
  std::ranges::sort(sorted, {}, &Run::count);
  Index remaining = rows() / 2;
  for (const Run& run : sorted) {
    remaining -= run.count;
    if (remaining <= 0) return run.count;
  }
  return 0;
}

Records make_records(const Problem& problem, const Series& series, const std::vector<int>& sensors) {
  Records records{series.values(Eigen::all, sensors),
                  series.is_reading(Eigen::all, sensors),
                  series.values.rightCols(problem.input_count() + problem.disturbance_count()),
                  runs_near_ranges(problem, series, sensors),
                  series.step,
                  1,
                  sensors,
                  problem.input_count()};
  // Short runs from scattered states say more in a row than a long one does.
  const Index most = affordable_rows(std::ssize(sensors)) / (records.typical_run() < kLongRun ? 2 : 1);
  const Index factor = std::min<Index>(motion_rows(records) / kSlowestMotion, records.rows() / (most / 4));
  if (factor > 2) records = averaged(records, static_cast<int>(factor) | 1);
  records = excerpt(std::move(records), most);

  const Scaling of_sensors = standardise(records.readings);
  records.of_states = {problem.setpoint(), Vector::Ones(problem.state_count())};
  records.of_states.centre(sensors) = of_sensors.centre;
  records.of_states.unit(sensors) = of_sensors.unit;
  records.of_drives = standardise(records.drives);
  return records;
}

Records aligned(const Records& records, const Shifts& shifts, int margin) {
  Records moved = records;
  moved.runs.clear();
  for (const auto [first, count] : records.runs) {
    if (count - margin < 2) continue;
    moved.runs.push_back({first + margin, count - margin});
    // Each row keeps the slowest sensor's reading, and so stands for a time that much earlier.
    const int latest = std::ranges::max(shifts.sensors);
    const auto move = [&](const auto& from, auto& to, Index column, int shift) {
      for (Index row = margin; row < count; ++row)
        to(first + row, column) = from(first + std::max<Index>(0, row - shift), column);
    };
    for (Index j = 0; j < records.drives.cols(); ++j) move(records.drives, moved.drives, j, latest + shifts.drives[j]);
    for (Index i = 0; i < records.readings.cols(); ++i) {
      move(records.readings, moved.readings, i, latest - shifts.sensors[i]);
      move(records.is_reading, moved.is_reading, i, latest - shifts.sensors[i]);
    }
  }
  return moved;
}

// A mean of readings stands for its middle row, so the drives that follow it start there.
Records averaged(const Records& records, int factor) {
  Records coarse = records;
  coarse.runs.clear();
  coarse.step *= factor;
  coarse.averaged *= factor;
  Index rows = 0;
  for (const auto [first, count] : records.runs) {
    const Index length = (count - factor / 2) / factor;
    if (length < 2) continue;
    coarse.runs.push_back({rows, length});
    for (Index start = first; start < first + length * factor; start += factor, ++rows) {
      coarse.readings.row(rows) = records.readings.middleRows(start, factor).colwise().mean();
      coarse.is_reading.row(rows) = records.is_reading.middleRows(start, factor).colwise().any();
      coarse.drives.row(rows) = records.drives.middleRows(start + factor / 2, factor).colwise().mean();
    }
  }
  coarse.readings.conservativeResize(rows, Eigen::NoChange);
  coarse.is_reading.conservativeResize(rows, Eigen::NoChange);
  coarse.drives.conservativeResize(rows, Eigen::NoChange);
  return coarse;
}

int motion_rows(const Records& records) {
  constexpr Index kSampled = 20'000;
  const Index stride = 1 + records.rows() / kSampled;
  Vector variance(records.readings.cols());
  for (Index i = 0; i < variance.size(); ++i) variance[i] = std::pow(spread(records.readings.col(i)), 2);
  const Index longest = records.typical_run() / 4;
  int lag = 1;
  for (; lag * 3 / 2 < longest; lag = std::max(lag + 1, lag * 3 / 2)) {
    Vector squares = Vector::Zero(variance.size());
    double pairs = 0;
    for (const auto [first, count] : records.runs)
      for (Index row = first; row + lag < first + count; row += stride, ++pairs)
        squares += (records.readings.row(row + lag) - records.readings.row(row)).cwiseAbs2();
    if ((squares.array() > 0.5 * pairs * variance.array()).all()) break;
  }
  return lag;
}

Matrix gram_of(Matrix table) {
  const std::unique_ptr<Backend> backend = make_cpu_backend(1);
  Graph graph;
  const Program identity = graph.compile(graph.inputs(table.cols()));
  const Stored stored = backend->store(std::move(table));
  const Context context{*backend};
  return NormalEquations(context, identity).square(stored, {0, stored->rows()});
}

}  // namespace hjb
