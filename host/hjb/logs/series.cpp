#include "hjb/logs/series.hpp"

#include <set>

#include "hjb/base/statistics.hpp"
#include "hjb/base/text.hpp"
#include "hjb/problem/formulas.hpp"

namespace hjb {
namespace {

constexpr double kGlitchWidths = 2;  // beyond the span of nearly all of a column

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

}  // namespace

void drop_glitches(const Problem& problem, Log& log) {
  std::set<Index> glitches;
  for (int column = 0; column < log.values.cols(); ++column) {
    const int j = column - problem.state_count();
    if (j < 0 && problem.states[column].angle) continue;  // whole turns mean nothing
    const auto values = log.values.col(column);
    const double low = quantile(values, 0.01), high = quantile(values, 0.99), room = kGlitchWidths * (high - low);
    // An input within its limits may be a deliberate pulse.
    const auto is_far = [&](Index row) {
      return row >= 0 && row < values.size() && room > 0 && (values[row] < low - room || values[row] > high + room) &&
             (j < 0 || !problem.inputs[j].range.contains(values[row]));
    };
    const auto leaps = [&](Index row, Index next) {
      return next < 0 || next == values.size() || std::abs(values[row] - values[next]) > room;
    };
    for (Index row = 0; row < values.size(); ++row)
      if (is_far(row) && leaps(row, row - 1) && leaps(row, row + 1)) glitches.insert(row);
  }
  if (glitches.empty()) return;
  std::vector<Run> runs;
  for (const auto [first, count] : log.runs)
    for (Index start = first; start < first + count;) {
      const auto next = glitches.lower_bound(start);
      const Index end = next == glitches.end() ? first + count : std::min(*next, first + count);
      if (end - start > 1) runs.push_back({start, end - start});
      start = end + 1;
    }
  log.runs = std::move(runs);
  log.notes.push_back(text("dropped {} with an isolated spike", counted(glitches.size(), "row")));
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
  series.is_reading.setConstant(rows, problem.state_count(), true);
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

}  // namespace hjb
