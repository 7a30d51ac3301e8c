#include "hjb/identify/survey.hpp"

#include <set>

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"

namespace hjb {
namespace {

constexpr double kReachBeyondData = 1.25;  // a range may reach this far past what the logs cover
constexpr double kLeastCoverage = 0.25;    // of a range
constexpr double kStillness = 1.15;        // white noise has a spread of 1 times its jitter

/// The standard deviation that white noise would need to give these steps from row to row.
double jitter(const Series& series, Index column) {
  double sum = 0;
  for (const auto [first, count] : series.runs)
    sum +=
        (series.values.col(column).segment(first + 1, count - 1) - series.values.col(column).segment(first, count - 1))
            .squaredNorm();
  return std::sqrt(sum / 2 / static_cast<double>(series.values.rows()));
}

/// Compares the changes of a state over stretches of rows with the integral of its logged rate.
void check_rate(const Problem& problem, const Series& series, int rate) {
  constexpr Index kStretch = 16;
  const int base = problem.find_state(problem.states[rate].rate_of);
  Eigen::Matrix2d sums = Eigen::Matrix2d::Zero();
  for (const auto [first, count] : series.runs)
    for (Index row = first; row + kStretch < first + count; row += kStretch) {
      const Eigen::Vector2d pair(series.values(row + kStretch, base) - series.values(row, base),
                                 series.values.col(rate).segment(row, kStretch + 1).mean() * kStretch * series.step);
      sums += pair * pair.transpose();
    }
  // Noise in either signal puts the true ratio between the two regressions.
  const double low = sums(0, 1) / sums(0, 0), high = sums(1, 1) / sums(0, 1);
  if (low < 0 || low > 1.25 || high < 0.8)
    throw InputError(
        text("'{}' is declared as the rate of '{}', but its column is about {:.3g} times that rate: check "
             "the units of both and of time, or set its `scale`",
             problem.states[rate].name, problem.states[base].name, std::copysign(std::sqrt(low * high), low)));
}

}  // namespace

void survey_signals(const Problem& problem, const Series& series, const std::vector<bool>& has_column) {
  const auto is_constant = [&](Index column) {
    return series.values.col(column).minCoeff() == series.values.col(column).maxCoeff();
  };
  std::vector<std::string> still;
  for (int i = 0; i < problem.state_count(); ++i)
    if (has_column[i] && (is_constant(i) || spread(series.values.col(i)) < kStillness * jitter(series, i)))
      still.push_back(problem.states[i].name);
  if (!still.empty())
    throw Refusal(
        text("the plant never moved in {}: the logs hold only a constant or noise there. Check the sensor, and "
             "record a log in which a probing input moves every state, sampled fast enough to follow it",
             join(still)));
  for (int j = 0; j < problem.input_count(); ++j)
    if (is_constant(problem.state_count() + j))
      throw Refusal(
          text("the input '{}' never changes, so it is dead in these logs and its effect cannot be learned. Record "
               "a log with a random probing signal on it",
               problem.inputs[j].name));
  for (int i = 0; i < problem.state_count(); ++i)
    if (!problem.states[i].rate_of.empty() && has_column[i] &&
        has_column[problem.find_state(problem.states[i].rate_of)])
      check_rate(problem, series, i);
}

Problem with_covered_ranges(Problem problem, const Series& series) {
  const std::vector<Range> covered = coverage(problem, series);
  for (size_t i = 0; i < covered.size(); ++i) {
    State& state = problem.states[i];
    const auto [low, high] = covered[i];
    const double slack = 0.02 * (high - low);
    if (low == high)
      throw Refusal(text("the plant almost never moved in {}. Record a log in which a probing input moves every state",
                         state.name));
    if (state.setpoint < low - slack || state.setpoint > high + slack)
      throw Refusal(
          text("the set point is outside the data: '{}' is to be held at {:.6g}, but the logs cover only {:.4g} to "
               "{:.4g}. Record a log around the set point",
               state.name, state.setpoint, low, high));
    const double below = std::max(0.0, state.setpoint - low), above = std::max(0.0, high - state.setpoint);
    if (!state.range) {
      state.range = {state.setpoint - below, state.setpoint + above};
      continue;
    }
    if (std::max(below, above) < kLeastCoverage * state.box())
      throw Refusal(
          text("the plant hardly moved: '{}' must be controlled from {:.4g} to {:.4g}, but the logs cover only {:.4g} "
               "to {:.4g}. Record larger motions, or narrow its range",
               state.name, state.range->low, state.range->high, low, high));
    state.range = {std::max(state.range->low, state.setpoint - kReachBeyondData * below),
                   std::min(state.range->high, state.setpoint + kReachBeyondData * above)};
  }
  for (int j = 0; j < problem.input_count(); ++j)
    if (Input& input = problem.inputs[j]; !input.trim) {
      const auto values = series.values.col(problem.state_count() + j);
      input.trim = std::abs(values.mean()) < spread(values) / 4 ? 0 : values.mean();
    }
  return problem;
}

Vector input_spreads(const Problem& problem, const Series& series) {
  return Vector::NullaryExpr(problem.input_count(),
                             [&](Index j) { return spread(series.values.col(problem.state_count() + j)); });
}

}  // namespace hjb
