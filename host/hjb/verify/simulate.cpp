#include "hjb/verify/simulate.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/linalg.hpp"
#include "hjb/base/text.hpp"
#include "hjb/design/closed_loop.hpp"
#include "hjb/expression/runge_kutta.hpp"

namespace hjb {
namespace {

constexpr double kStepsPerRate = 20, kHorizon = 30;  // in the fastest, and in the slowest, time constant
constexpr double kMostSteps = 1e6;
constexpr double kAtRest = 1e-5;                    // of the start's distance, where the rest of the cost is negligible
constexpr double kSettled = 0.02, kDiverged = 1e3;  // in boxes

}  // namespace

Simulation simulate(const Problem& asked, const Policy& policy, const Vector& start, double duration) {
  const Problem problem = under_policy(asked, policy);
  const int n = problem.state_count(), m = problem.input_count();
  if (start.size() != n || !start.allFinite())
    throw InputError(text("the start needs {} finite numbers, for {}", n, join(problem.state_names())));
  const Dynamics dynamics = known_dynamics(problem, policy);

  const Linear linear = linearise(problem, dynamics);
  const Matrix closed = linear.a + linear.b * linear_gain(problem, policy.actor);
  if (!closed.allFinite()) throw InputError("the dynamics are not smooth at the set point");
  const double fastest =
      std::max({eigenvalues(linear.a).cwiseAbs().maxCoeff(), eigenvalues(closed).cwiseAbs().maxCoeff(), 1e-9});
  const double longest = kMostSteps / fastest;
  if (!(duration >= 0 && duration <= longest))
    throw InputError(text("the duration must lie between 0 and {:.3g} s for this plant", longest));
  const double horizon =
      duration > 0 ? duration : std::clamp(kHorizon / std::abs(growth_rate(closed)), 200 / fastest, longest / 10);
  const double steps =
      std::min(std::ceil(horizon * fastest * kStepsPerRate), duration > 0 ? kMostSteps : kMostSteps / 5);

  Graph graph;
  const Exprs y = graph.inputs(n + 1), x(y.begin(), y.end() - 1);
  const auto rates = [&](const Exprs& at) {
    const Exprs state(at.begin(), at.end() - 1);
    return closed_loop_rates(problem, dynamics, state, policy.actor(symbols(problem, state)));
  };
  Exprs outputs = runge_kutta(rates, y, horizon / steps);
  append(outputs, scaled_state(problem, x));
  Evaluator advance(graph.compile(outputs)), controller(guarded_controller(policy));

  std::vector<double> rows;
  Vector now(n + 1);
  now << start, 0;
  double distance = 0, first_distance = 0;
  for (int step = 0; step <= steps; ++step) {
    const std::span<const double> state = as_span(now).first(n), u = controller(state), next = advance(as_span(now));
    rows.push_back(step * horizon / steps);
    rows.insert(rows.end(), state.begin(), state.end());
    rows.insert(rows.end(), u.begin(), u.end());
    rows.push_back(now[n]);
    now = to_vector(next.first(n + 1));
    distance = now.allFinite() ? to_vector(next.last(n)).cwiseAbs().maxCoeff() : kInfinity;
    if (step == 0) first_distance = distance;
    if (distance > kDiverged * (1 + first_distance) || std::isinf(distance)) {
      distance = kInfinity;
      break;
    }
    if (duration == 0 && distance <= kAtRest * std::min(1.0, first_distance)) break;
  }

  Simulation result{std::isinf(distance) ? kInfinity : rows.back(),
                    distance < kSettled,
                    {"t"},
                    Matrix::Map(rows.data(), n + m + 2, std::ssize(rows) / (n + m + 2)).transpose()};
  for (const auto& names : {problem.state_names(), problem.input_names(), {"cost"}})
    result.columns.insert(result.columns.end(), names.begin(), names.end());
  return result;
}

}  // namespace hjb
