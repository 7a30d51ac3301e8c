#include "hjb/design/plant.hpp"

#include <numeric>

#include "hjb/base/error.hpp"
#include "hjb/base/linalg.hpp"
#include "hjb/base/text.hpp"

namespace hjb {
namespace {

constexpr double kDeclaredReach = 20;

/// The Q of z' Q z. A small share of the cost at the ends of the ranges is added, so that no state goes unseen.
Matrix cost_curvature(const Problem& problem) {
  const Vector box = problem.box();
  Matrix q =
      box.asDiagonal() * jacobian(problem, [&](const Exprs& x) { return gradient(state_cost(problem, x), x); }) / 2;
  if (!q.allFinite()) q.setZero();
  const Vector at_ends = Vector::NullaryExpr(box.size(), [&](Index i) {
    const Range range = *problem.states[i].range;
    Vector low = problem.setpoint(), high = low;
    low[i] = range.low, high[i] = range.high;
    return std::max(state_cost(problem, constants(low)).value(), state_cost(problem, constants(high)).value());
  });
  for (Index i = 0; i < box.size(); ++i)
    if (q(i, i) <= 0) q(i, i) = 1e-2 * at_ends[i] + 1e-12 * at_ends.maxCoeff();
  return q;
}

}  // namespace

Dynamics declared(const Problem& problem) {
  return [problem](const Exprs& x, const Exprs& u) { return declared_dynamics(problem, x, u); };
}

Dynamics known_dynamics(const Problem& problem, const Policy& policy) {
  if (problem.has_dynamics()) return declared(problem);
  if (policy.model) return [&policy](const Exprs& x, const Exprs& u) { return (*policy.model)(policy.problem, x, u); };
  if (policy.problem.has_dynamics()) return declared(policy.problem);
  throw InputError("there is nothing to simulate: the problem declares no dynamics, and the policy holds no model");
}

Dynamics frictionless(const Problem& problem, const Model& model) {
  return [problem, smooth = model.smooth](const Exprs& x, const Exprs& u) { return smooth(symbols(problem, x, u)); };
}

Matrix differentiate(const std::function<Exprs(const Exprs&)>& function, const Vector& point) {
  Graph graph;
  const Exprs x = graph.inputs(point.size());
  Exprs slopes;
  for (const Expr value : function(x)) append(slopes, gradient(value, x));
  Evaluator evaluate(graph.compile(slopes));
  return Matrix::Map(evaluate(as_span(point)).data(), point.size(), std::ssize(slopes) / point.size()).transpose();
}

Matrix jacobian(const Problem& problem, const std::function<Exprs(const Exprs&)>& function) {
  return differentiate(function, problem.setpoint()) * problem.box().asDiagonal();
}

Linear linearise(const Problem& problem, const Dynamics& dynamics) {
  const Vector per_box = problem.box().cwiseInverse();
  return {
      per_box.asDiagonal() * jacobian(problem, [&](const Exprs& x) { return dynamics(x, constants(problem.trim())); }),
      per_box.asDiagonal() *
          differentiate([&](const Exprs& u) { return dynamics(constants(problem.setpoint()), u); }, problem.trim())};
}

std::optional<Lqr> design_lqr(const Problem& problem, const Linear& linear) {
  const Matrix steering = problem.input_weights().cwiseInverse().asDiagonal() * linear.b.transpose();
  const std::optional<Matrix> p = solve_riccati(linear.a, linear.b * steering, cost_curvature(problem));
  if (!p) return {};
  return Lqr{-steering * *p, *p};
}

std::optional<Matrix> cost_of_gain(const Problem& problem, const Linear& linear, const Matrix& gain) {
  const Matrix closed = linear.a + linear.b * gain;
  if (growth_rate(closed) >= 0) return {};
  return solve_riccati(closed, 0 * closed,
                       cost_curvature(problem) + gain.transpose() * problem.input_weights().asDiagonal() * gain);
}

double Plant::fastest_rate() const {
  return std::max(eigenvalues(linear.a).cwiseAbs().maxCoeff(),
                  eigenvalues(linear.a + linear.b * lqr.gain).cwiseAbs().maxCoeff());
}

double Plant::slowest_rate() const { return -growth_rate(linear.a + linear.b * lqr.gain); }

std::vector<Range> Plant::probing_ranges() const {
  const double cost = cost_curvature(problem).trace();
  std::vector<Range> ranges;
  for (int j = 0; const Input& input : problem.inputs) {
    // The regulator is idle where an input has no effect at the set point, so the cost gives a scale too.
    const double scale = std::max(lqr.gain.row(j++).norm(), std::sqrt(cost / input.weight));
    const auto room = [&](double limit) {
      return std::abs(limit - *input.trim) < 20 * scale ? limit
                                                        : *input.trim + std::copysign(scale, limit - *input.trim);
    };
    ranges.push_back({room(input.range.low), room(input.range.high)});
  }
  return ranges;
}

Plant make_plant(const Problem& problem, Dynamics dynamics, double reach) {
  Linear linear = linearise(problem, dynamics);
  std::optional<Lqr> lqr = design_lqr(problem, linear);
  if (!lqr)
    throw Refusal(
        "the plant cannot be stabilised: it has a motion that does not die away and that no input acts on. "
        "Check that the problem lists every input and state, and record a log that probes each input");
  return {problem, std::move(dynamics), reach, std::move(linear), std::move(*lqr)};
}

Plant with_delay(Plant plant, double delay) {
  const Index n = plant.problem.state_count(), m = plant.problem.input_count();
  const Vector trim = plant.problem.trim();
  for (const Range range : plant.probing_ranges())
    for (int lag = 0; lag < 2; ++lag) {
      const double reach = 1e3 * (range.high - range.low);
      plant.problem.states.push_back(
          {.name = text("lag {}", plant.problem.states.size()), .range = Range{-reach, reach}});
    }
  plant.dynamics = [n, trim, delay, own = plant.dynamics](const Exprs& x, const Exprs& u) {
    Exprs acting, lags;
    for (Index j = 0; j < trim.size(); ++j) {
      const Expr first = x[n + 2 * j], second = x[n + 2 * j + 1];
      append(lags, Exprs{(u[j] - trim[j] - first) * (2 / delay), (first - second) * (2 / delay)});
      acting.push_back(trim[j] + second);
    }
    Exprs rates = own({x.begin(), x.begin() + n}, acting);
    append(rates, lags);
    return rates;
  };
  plant.linear = linearise(plant.problem, plant.dynamics);
  plant.lqr.gain.conservativeResizeLike(Matrix::Zero(m, n + 2 * m));
  plant.lqr.p.conservativeResizeLike(Matrix::Zero(n + 2 * m, n + 2 * m));
  return plant;
}

Problem with_declared_trims(Problem problem) {
  if (!problem.has_dynamics())
    throw InputError("the problem declares no dynamics: give logs, or add `dynamics` to each [[state]]");
  std::vector<Index> unknown;
  Vector u(problem.input_count());
  for (int j = 0; const Input& input : problem.inputs) {
    if (!input.trim) unknown.push_back(j);
    u[j++] = input.trim.value_or(
        input.range.is_finite() && !input.range.contains(0) ? std::midpoint(input.range.low, input.range.high) : 0);
  }
  const auto rates = [&](const Exprs& inputs) {
    return declared_dynamics(problem, constants(problem.setpoint()), inputs);
  };
  for (int step = 0; step < 20 && !unknown.empty(); ++step) {
    Matrix slopes = differentiate(rates, u)(Eigen::all, unknown);
    if (slopes.isZero(0) && !values(rates(constants(u))).isZero(0)) {  // as for a rotor's thrust at no speed
      u(unknown).array() += 1;
      continue;
    }
    u(unknown) -= solve_least_squares(slopes, values(rates(constants(u))));
  }
  if (!values(rates(constants(u))).allFinite()) throw InputError("the dynamics are not finite at the set point");
  for (int j = 0; Input& input : problem.inputs) {
    input.trim = u[j++];
    if (!(input.range.low < *input.trim && *input.trim < input.range.high))
      throw InputError(text("holding the set point needs {} = {:.6g}, which is not inside its range [{}, {}]",
                            input.name, *input.trim, input.range.low, input.range.high));
  }
  return problem;
}

Plant declared_plant(const Problem& asked) {
  const Problem problem = with_declared_trims(asked);
  for (const State& state : problem.states)
    if (!state.range)
      throw InputError(text("state '{}' needs a `range` when there are no logs to take it from", state.name));

  // A set point given to a few digits leaves a small residual, which is removed so that runs can settle.
  const Vector residual = values(declared_dynamics(problem, constants(problem.setpoint()), constants(problem.trim())));
  const Dynamics dynamics = [problem, residual](const Exprs& x, const Exprs& u) {
    Exprs rates = declared_dynamics(problem, x, u);
    for (size_t i = 0; i < rates.size(); ++i) rates[i] += -residual[static_cast<Index>(i)];
    return rates;
  };
  Plant plant = make_plant(problem, dynamics, kDeclaredReach);
  const Vector drift = residual.cwiseQuotient(problem.box());
  if (solve_least_squares(plant.linear.a + plant.linear.b * plant.lqr.gain, drift).cwiseAbs().maxCoeff() > 5e-3) {
    Index worst = 0;
    drift.cwiseAbs().maxCoeff(&worst);
    throw InputError(
        text("the set point is not an equilibrium: d({})/dt is {:.6g} there. Correct the set point, or leave "
             "out the trims to have them found",
             problem.states[worst].name, residual[worst]));
  }
  return plant;
}

}  // namespace hjb
