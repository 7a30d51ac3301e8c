#include "hjb/control/rate_filter.hpp"

#include "hjb/base/linalg.hpp"

namespace hjb {
namespace {

/// The most phase, in radians, that the filter may lose at the closed loop's fastest pole.
constexpr double kPhaseLoss = 0.5;
constexpr double kLagMargin = 2;  // the loop must stay stable with a lag this many times as long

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
    Exprs rates = policy.model->smooth(symbols(problem, x, (*policy.law)(problem, seen)));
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

/// The rate of `state` from one more `sample` of it.
Expr filter_rate(const State& state, Expr sample, double period, double lag, Memory& memory) {
  const Memory::Cells cells = memory.take(Exprs(5));
  const Expr has_sample = cells.values[0];
  const Expr last = cells.values[1];
  const Expr elapsed = cells.values[2] + period;
  const Expr rough = cells.values[3];
  const Expr smooth = cells.values[4];

  const Expr is_good = is_finite(sample);
  const Expr slope = select(has_sample, deviation({.angle = state.angle}, sample - last) / elapsed, 0);
  const Expr gain = elapsed / (elapsed + lag / 2);
  const Expr new_rough = rough + gain * (slope - rough);
  const Expr new_smooth = smooth + gain * (new_rough - smooth);
  // An overflow starts the lags afresh, so that it cannot stay in them for ever.
  const auto updated = [&](Expr value, Expr old) {
    return select(is_good, select(is_finite(new_smooth), value, 0), old);
  };
  memory.store(cells, {max(has_sample, is_good), select(is_good, sample, last), select(is_good, 0, elapsed),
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

RateFilter::RateFilter(const Policy& policy)
    : problem_(policy.problem),
      derived_(derived_in_order(policy)),
      period_(policy.derived_rates.period),
      lag_(choose_lag(policy, derived_)) {}

Exprs RateFilter::operator()(Memory& memory, Exprs x) const {
  for (const int rate : derived_) {
    const int base = problem_.find_state(problem_.states[rate].rate_of);
    x[rate] = filter_rate(problem_.states[base], x[base], period_, lag_, memory);
  }
  return x;
}

}  // namespace hjb
