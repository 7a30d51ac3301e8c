#include "hjb/fit/series.hpp"

#include "hjb/problem/formulas.hpp"

namespace hjb {
namespace {

double median_step(const Log& log) {
  Vector steps(log.time.size());
  Index next = 0;
  for (const auto [first, count] : log.runs) {
    steps.segment(next, count - 1) = log.time.segment(first + 1, count - 1) - log.time.segment(first, count - 1);
    next += count - 1;
  }
  if (next == 0) return 1;
  steps.conservativeResize(next);
  // Averaging the steps near the median removes the rounding of the time stamps.
  const double median = quantile(steps, 0.5);
  const auto typical = ((steps.array() / median - 1).abs() < 0.5).cast<double>();
  return (typical * steps.array()).sum() / typical.sum();
}

/// Linear interpolation of `values`, which belong to `time`, at `count` times `step` apart.
Vector interpolate(const Eigen::Ref<const Vector>& time, const Vector& values, double step, Index count) {
  Vector result(count);
  for (Index k = 0, row = 0; k < count; ++k) {
    while (row + 2 < time.size() && time[row + 1] <= k * step) ++row;
    result[k] = std::lerp(values[row], values[row + 1], (k * step - time[row]) / (time[row + 1] - time[row]));
  }
  return result;
}

Vector resample_held(const Eigen::Ref<const Vector>& time, const Vector& held, double step, Index count) {
  Vector area = Vector::Zero(time.size());
  for (Index row = 1; row < time.size(); ++row)
    area[row] = area[row - 1] + (held[row - 1] - held[0]) * (time[row] - time[row - 1]);
  area = interpolate(time, area, step, count + 1);
  return (area.tail(count) - area.head(count)).array() / step + held[0];
}

void unwrap(Vector& angles, double setpoint) {
  for (double previous = setpoint; double& angle : angles)
    previous = angle -= kTurn * std::rint((angle - previous) / kTurn);
}

Vector convolve(const Eigen::Ref<const Vector>& signal, const Vector& kernel) {
  Vector result = Vector::Zero(signal.size() - kernel.size() + 1);
  constexpr Index kPiece = 2048;  // stays in the cache
  for (Index first = 0; first < result.size(); first += kPiece) {
    const Index count = std::min(kPiece, result.size() - first);
    for (Index j = 0; j < kernel.size(); ++j)
      result.segment(first, count) += kernel[j] * signal.segment(first + j, count);
  }
  return result;
}

}  // namespace

double quantile(Vector values, double share) {
  const auto nth = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), nth, values.end());
  return *nth;
}

Series resample(const Problem& problem, const Log& log) {
  Series series{{}, {}, median_step(log)};
  const auto since_start = [&](Run run) {
    return Vector(log.time.segment(run.first, run.count).array() - log.time[run.first]);
  };
  std::vector<bool> is_even;
  Index rows = 0;
  for (const auto [first, count] : log.runs) {
    const Vector time = since_start({first, count});
    is_even.push_back((time / series.step - Vector::LinSpaced(count, 0, count - 1.0)).cwiseAbs().maxCoeff() < 0.1);
    series.runs.push_back(
        {rows, is_even.back() ? count : 1 + static_cast<Index>(time[count - 1] / series.step + 1e-6)});
    rows += series.runs.back().count;
  }
  series.values.resize(rows, log.values.cols());
  for (Index column = 0; column < log.values.cols(); ++column) {
    const bool is_state = column < problem.state_count();
    for (size_t r = 0; r < log.runs.size(); ++r) {
      const auto [first, count] = series.runs[r];
      const Vector time = is_even[r] ? Vector() : since_start(log.runs[r]);
      Vector values = log.values.col(column).segment(log.runs[r].first, log.runs[r].count);
      if (is_state && problem.states[column].angle) unwrap(values, problem.states[column].setpoint);
      if (!is_even[r]) values = (is_state ? interpolate : resample_held)(time, values, series.step, count);
      series.values.col(column).segment(first, count) = values;
    }
  }
  return series;
}

Series derive_rates(const Problem& problem, Series series, std::vector<bool> derived, int half_width) {
  if (std::ranges::count(derived, true) == 0) return series;
  const Vector offsets = Vector::LinSpaced(2 * half_width + 1, -half_width, half_width);
  const Vector slope = offsets / (offsets.squaredNorm() * series.step);
  const Vector parabola = half_width * (half_width + 1.0) - offsets.array().square(),
               smooth = parabola / parabola.sum();

  Series result{{}, {}, series.step};
  std::erase_if(series.runs, [&](const Run& run) { return run.count <= offsets.size(); });
  Index rows = 0;
  for (const Run& run : series.runs) rows += result.runs.emplace_back(rows, run.count - offsets.size() + 1).count;
  result.values.resize(rows, series.values.cols());

  // A rate of a derived rate waits for the next round.
  const std::vector<bool> waiting = derived;
  for (int column = 0; column < series.values.cols(); ++column) {
    const int base =
        column < problem.state_count() && waiting[column] ? problem.find_state(problem.states[column].rate_of) : -1;
    const bool ready = base >= 0 && !waiting[base];
    if (ready) derived[column] = false;
    for (size_t r = 0; r < series.runs.size(); ++r)
      result.values.col(column).segment(result.runs[r].first, result.runs[r].count) =
          convolve(series.values.col(ready ? base : column).segment(series.runs[r].first, series.runs[r].count),
                   ready ? slope : smooth);
  }
  return derive_rates(problem, std::move(result), derived, half_width);
}

Series excerpt(const Series& series, Index rows) {
  if (series.values.rows() <= rows) return series;
  constexpr Index kStretch = 10'000;
  const double share = static_cast<double>(rows) / static_cast<double>(series.values.rows());
  Series result{{}, {}, series.step};
  std::vector<Index> kept;
  for (const auto [first, count] : series.runs)
    for (Index start = first; start < first + count; start += kStretch) {
      if (static_cast<double>(kept.size()) > share * static_cast<double>(start)) continue;
      const Run stretch = result.runs.emplace_back(std::ssize(kept), std::min(kStretch, first + count - start));
      for (Index k = 0; k < stretch.count; ++k) kept.push_back(start + k);
    }
  result.values = series.values(kept, Eigen::all);
  return result;
}

Matrix deviations(const Problem& problem, const Series& series) {
  Matrix result = series.values.leftCols(problem.state_count()).rowwise() - problem.setpoint().transpose();
  for (int i = 0; i < problem.state_count(); ++i)
    if (problem.states[i].angle) result.col(i) -= kTurn * (result.col(i) / kTurn).array().rint().matrix();
  return result;
}

std::vector<Range> coverage(const Problem& problem, const Series& series) {
  const Matrix offsets = deviations(problem, series);
  std::vector<Range> ranges;
  for (int i = 0; const State& state : problem.states) {
    ranges.push_back(
        {state.setpoint + quantile(offsets.col(i), 0.002), state.setpoint + quantile(offsets.col(i), 0.998)});
    ++i;
  }
  return ranges;
}

}  // namespace hjb
