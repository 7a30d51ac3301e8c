#include "hjb/identify/survey.hpp"

#include <ranges>

#include <set>

#include "hjb/base/finding.hpp"
#include "hjb/base/text.hpp"
#include "hjb/problem/formulas.hpp"

namespace hjb {
namespace {

constexpr double kReachBeyondData = 1.25;  // a range may reach this far past what the logs cover
constexpr double kReachOfSetpoint = 0.25;  // beyond the data, as a share of their span
constexpr Index kRowsPerSignal = 15;
constexpr double kStillness = 1.15;  // white noise has a spread of 1 times its jitter

/// The standard deviation that white noise would need to give these steps from row to row.
double jitter(const Series& series, Index column) {
  double sum = 0;
  for (const auto [first, count] : series.runs)
    sum +=
        (series.values.col(column).segment(first + 1, count - 1) - series.values.col(column).segment(first, count - 1))
            .squaredNorm();
  return std::sqrt(sum / 2 / static_cast<double>(series.values.rows()));
}

/// Whether a state is clearly correlated with an input of the row before. One that follows a white input within a row
/// looks like noise by itself.
bool follows_an_input(const Problem& problem, const Series& series, int i) {
  const Index rows = series.values.rows() - 1;
  const Vector state = series.values.col(i).tail(rows).array() - series.values.col(i).mean();
  return std::ranges::any_of(std::views::iota(0, problem.input_count()), [&](int j) {
    const auto input = series.values.col(problem.state_count() + j).head(rows);
    return std::abs(state.dot(input)) > 0.5 * static_cast<double>(rows) * spread(state) * spread(input);
  });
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
  Index rows = 0;
  for (const Run& run : series.runs) rows += run.count - 1;
  if (const Index needed = kRowsPerSignal * (1 + series.values.cols()); rows < needed)
    throw FailedCheck(
        {Cause::too_few_rows, "",
         text("too few rows: the logs have {} in {}, and this plant needs at least {}", series.values.rows(),
              counted(std::ssize(series.runs), "run"), needed + std::ssize(series.runs)),
         "Record a longer log; thousands of rows are typical"});

  const auto is_constant = [&](Index column) {
    return series.values.col(column).minCoeff() == series.values.col(column).maxCoeff();
  };
  std::vector<std::string> constant, still;
  for (int i = 0; i < problem.state_count(); ++i) {
    if (has_column[i] && is_constant(i)) constant.push_back(problem.states[i].name);
    if (has_column[i] && spread(series.values.col(i)) < kStillness * jitter(series, i) &&
        !follows_an_input(problem, series, i))
      still.push_back(problem.states[i].name);
  }
  if (const auto& names = constant.empty() ? still : constant; !names.empty())
    throw FailedCheck({Cause::never_moved, names.front(),
                       text("the plant never moved in {}: the logs hold only a constant or noise there", join(names)),
                       "Check the sensor or leave it out, and record a log in which the inputs move every state"});
  for (int k = 0; k < problem.input_count() + problem.disturbance_count(); ++k) {
    const bool is_input = k < problem.input_count();
    const std::string& name = is_input ? problem.inputs[k].name : problem.disturbances[k - problem.input_count()].name;
    if (is_constant(problem.state_count() + k))
      throw FailedCheck({Cause::dead_input, name,
                         text("the {} '{}' never changes in these logs, so its effect cannot be learned",
                              is_input ? "input" : "disturbance", name),
                         "Record a log in which it steps up and down, or leave it out of the problem"});
  }
  for (int i = 0; i < problem.state_count(); ++i)
    if (!problem.states[i].rate_of.empty() && has_column[i] &&
        has_column[problem.find_state(problem.states[i].rate_of)])
      check_rate(problem, series, i);
}

std::vector<int> place_setpoints(Problem& problem, const Series& series, const std::vector<bool>& has_column) {
  const std::vector<Range> covered = coverage(problem, series);
  std::vector<int> open;
  for (int i = 0; i < problem.state_count(); ++i) {
    if (!has_column[i]) continue;
    State& state = problem.states[i];
    const auto [low, high] = covered[i];
    if (low == high)
      throw FailedCheck({Cause::never_moved, state.name, text("the plant almost never moved in {}", state.name),
                         "Record a log in which the inputs move every state"});
    const bool is_plausible =
        covered[i].contains(state.setpoint) && state.range.value_or(Range()).contains(state.setpoint);
    if (state.setpoint == 0 && !is_plausible && state.rate_of.empty() && !has_cost(problem, i)) {
      const Range range = state.range.value_or(Range());
      state.setpoint = std::clamp(quantile(series.values.col(i), 0.5), range.low, range.high);
      open.push_back(i);
    } else if (std::max(low - state.setpoint, state.setpoint - high) > kReachOfSetpoint * (high - low)) {
      throw FailedCheck({Cause::poor_coverage, state.name,
                         text("the set point is outside the data: '{}' is to be held at {:.6g}, but the logs cover "
                              "only {:.4g} to {:.4g}",
                              state.name, state.setpoint, low, high),
                         "Record a log around the set point"});
    }
  }
  return open;
}

Range supported_range(const State& state, Range covered) {
  const double below = std::max(0.0, state.setpoint - covered.low);
  const double above = std::max(0.0, covered.high - state.setpoint);
  if (!state.range) return {state.setpoint - below, state.setpoint + above};
  return {std::max(state.range->low, state.setpoint - kReachBeyondData * below),
          std::min(state.range->high, state.setpoint + kReachBeyondData * above)};
}

Problem with_covered_ranges(Problem problem, const Series& series) {
  const std::vector<Range> covered = coverage(problem, series);
  for (int i = 0; i < problem.state_count(); ++i)
    if (covered[i].width() > 0) problem.states[i].range = supported_range(problem.states[i], covered[i]);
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
