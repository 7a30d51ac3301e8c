#include "hjb/export/rate_filter.hpp"

#include "hjb/base/linalg.hpp"
#include "hjb/design/plant.hpp"

namespace hjb {
namespace {

/// The most phase, in radians, that the filter may lose at the closed loop's fastest pole.
constexpr double kPhaseLoss = 0.5;
constexpr double kLagMargin = 2;  // the loop must stay stable with a lag this many times as long
constexpr int kMemoryPerRate = 5;

/// The closed loop's Jacobian at the set point, on the fitted model. The controller sees each of the `lagged` rates
/// through the filter's two lags, which are further states.
Matrix loop_matrix(const Policy& policy, const std::vector<int>& lagged = {}, double lag = 0) {
  const Problem& problem = policy.problem;
  const auto loop = [&](const Exprs& states) {
    const Exprs x(states.begin(), states.begin() + problem.state_count());
    Exprs seen = x, lag_rates;
    for (const int rate : lagged)
      for (int stage = 0; stage < 2; ++stage) {
        const Expr next = states[x.size() + lag_rates.size()];
        lag_rates.push_back((seen[rate] - next) * 2 / lag);
        seen[rate] = next;
      }
    Exprs rates = policy.model->smooth(symbols(problem, x, control(policy, seen)));
    append(rates, lag_rates);
    return rates;
  };
  Vector rest = Vector::Zero(problem.state_count() + 2 * std::ssize(lagged));
  rest.head(problem.state_count()) = problem.setpoint();
  return differentiate(loop, rest);
}

/// The half width of the logs' filter reflects their noise. A lag as long smooths as much, if the loop can bear it.
double choose_lag(const Policy& policy, const std::vector<int>& derived) {
  const double period = policy.derived_rates.period;
  double lag = policy.derived_rates.half_width * period;
  if (!policy.model) return lag;
  const Matrix loop = loop_matrix(policy);
  if (!loop.allFinite()) return lag;
  lag = std::min(lag, kPhaseLoss / eigenvalues(loop).cwiseAbs().maxCoeff());
  // The difference and the held input add half a period each.
  while (lag > period / 8 && growth_rate(loop_matrix(policy, derived, kLagMargin * lag + period)) >= 0) lag *= 0.8;
  return lag;
}

/// The rate of `state` from one more `sample` of it. Appends the next values of its `memory` to `next`.
Expr filter_rate(const State& state, Expr sample, Expr period, double lag, std::span<const Expr> memory, Exprs& next) {
  const Expr started = memory[0], last = memory[1], skipped = memory[2], rough = memory[3], smooth = memory[4];
  const Expr is_timed = less(0, period) * is_finite(period), is_good = is_timed * is_finite(sample);
  const Expr elapsed = skipped + select(is_timed, period, 0);
  const Expr slope = select(started, deviation({.angle = state.angle}, sample - last) / elapsed, 0);
  const Expr gain = elapsed / (elapsed + lag / 2);
  const Expr new_rough = rough + gain * (slope - rough), new_smooth = smooth + gain * (new_rough - smooth);

  // An overflow starts the lags afresh, so that it cannot stay in them for ever.
  const auto updated = [&](Expr value, Expr old) {
    return select(is_good, select(is_finite(new_smooth), value, 0), old);
  };
  append(next, Exprs{max(started, is_good), select(is_good, sample, last), select(is_good, 0, elapsed),
                     updated(new_rough, rough), updated(new_smooth, smooth)});
  return select(is_good, new_smooth, std::numeric_limits<double>::quiet_NaN());
}

/// The derived states, each after the one that it is the rate of.
std::vector<int> derived_in_order(const Policy& policy) {
  const Problem& problem = policy.problem;
  std::vector<int> order;
  for (int root = 0; root < problem.state_count(); ++root) {
    if (!problem.states[root].rate_of.empty()) continue;
    for (auto state = problem.states.begin() + root; state != problem.states.end();
         state = std::ranges::find(problem.states, state->name, &State::rate_of))
      if (std::ranges::count(policy.derived_rates.states, state->name) > 0)
        order.push_back(state - problem.states.begin());
  }
  return order;
}

}  // namespace

std::optional<RateFilter> rate_filter(const Policy& policy) {
  const Problem& problem = policy.problem;
  const std::vector<int> derived = derived_in_order(policy);
  if (derived.empty()) return {};
  RateFilter filter{policy.derived_rates.period, choose_lag(policy, derived),
                    kMemoryPerRate * static_cast<int>(derived.size())};
  Graph graph;
  Exprs x = graph.inputs(problem.states.size()), next;
  const Exprs memory = graph.inputs(filter.memory);
  const Expr period = graph.inputs(1)[0];
  for (const int rate : derived) {
    const int base = problem.find_state(problem.states[rate].rate_of);
    x[rate] =
        filter_rate(problem.states[base], x[base], period, filter.lag, std::span(memory).subspan(next.size()), next);
  }
  append(x, next);
  filter.step = graph.compile(x);
  return filter;
}

}  // namespace hjb
