#include "hjb/system/plant.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/linalg.hpp"
#include "hjb/base/text.hpp"
#include "hjb/expression/runge_kutta.hpp"
#include "hjb/system/objective.hpp"
#include "hjb/system/rest.hpp"

namespace hjb {
namespace {

// In scales from the set point. A polynomial soon goes wild outside its data.
constexpr double kDeclaredReach = 1e4, kPolynomialReach = 2, kLinearReach = 20;
constexpr double kLongestSubstep = 0.7;  // of Runge-Kutta, in the fastest time constant
constexpr int kMostSubsteps = 4;
constexpr double kDeclaredNoise = 1e-3;  // of a state's scale: what its sensor is taken to have, with no log to tell

Exprs no_friction(const Exprs& x, const Exprs&) { return Exprs(x.size()); }

Linear linearise(const Problem& problem, const Dynamics& dynamics, const Vector& rest) {
  const Vector scale = problem.box();
  const Vector trim = problem.trim();
  const Matrix by_state = differentiate([&](const Exprs& x) { return dynamics(x, constants(trim)); }, rest);
  const Matrix by_input = differentiate([&](const Exprs& u) { return dynamics(constants(rest), u); }, trim);
  return {scale.cwiseInverse().asDiagonal() * by_state * scale.asDiagonal(),
          scale.cwiseInverse().asDiagonal() * by_input};
}

void linearise_at(Plant& plant, const Vector& rest) {
  plant.rest = rest;
  plant.linear = linearise(plant.problem, plant.smooth, rest);
  const Matrix whole = plant.linear.a + linearise(plant.problem, plant.friction, rest).a;
  plant.stiffness = std::max(spectral_radius(plant.linear.a), spectral_radius(whole));
}

Delays stated_delays(const Problem& problem) {
  Delays delays{Vector::Zero(problem.input_count() + problem.disturbance_count()), Vector(problem.state_count())};
  for (int j = 0; j < problem.input_count(); ++j) delays.inputs[j] = problem.inputs[j].delay.value_or(0);
  for (int i = 0; i < problem.state_count(); ++i) delays.sensors[i] = problem.states[i].delay.value_or(0);
  return delays;
}

/// Throws unless the rates at the set point are so small that the plant could rest very near it.
void require_equilibrium(const Plant& plant, const Vector& residual) {
  constexpr double kNear = 5e-3;  // in scales
  const Vector drift = residual.cwiseQuotient(plant.problem.box());
  const auto& [a, b] = plant.linear;
  const Matrix steering = b * plant.problem.input_weights().cwiseInverse().asDiagonal() * b.transpose();
  const std::optional<Matrix> p = solve_riccati(a, steering, cost_curvature(plant.problem));
  if (solve_least_squares(p ? Matrix(a - steering * *p) : a, drift).cwiseAbs().maxCoeff() <= kNear) return;
  Index worst = 0;
  drift.cwiseAbs().maxCoeff(&worst);
  throw InputError(
      text("the set point is not an equilibrium: d({})/dt is {:.6g} there. Correct the set point, or leave "
           "out the trims to have them found",
           plant.problem.states[worst].name, residual[worst]));
}

}  // namespace

Exprs Plant::rates(const Exprs& x, const Exprs& u, const Exprs& push) const {
  Exprs sum = smooth(x, u);
  const Exprs drag = friction(x, u);
  for (size_t i = 0; i < sum.size(); ++i) sum[i] += drag[i];
  for (size_t i = 0; i < push.size(); ++i) sum[i] += push[i];
  return sum;
}

// A sampled or stiff plant takes an exponential Euler step, which is exact for its linear part.
Exprs Plant::advance(const Exprs& x, const Exprs& u, const Exprs& push, double duration) const {
  const auto rate = [&](const Exprs& at) { return rates(at, u, push); };
  const double wanted = std::max(1.0, std::ceil(duration * stiffness / kLongestSubstep));
  const int substeps = step > 0 ? 1 : static_cast<int>(std::min<double>(wanted, kMostSubsteps));
  const bool is_explicit = step == 0 && wanted <= 2 * kMostSubsteps;
  const Vector scale = problem.box();
  Exprs next = x;
  for (int k = 0; k < substeps; ++k) {
    if (is_explicit) {
      next = runge_kutta(rate, next, duration / substeps);
      continue;
    }
    const Matrix m = propagator(duration / substeps);
    const Exprs move = times(scale.asDiagonal() * m * scale.cwiseInverse().asDiagonal(), rate(next));
    for (size_t i = 0; i < x.size(); ++i) next[i] += move[i];
  }
  return next;
}

// In continuous time M is the integral of exp(A t), which is the top right block of exp([A I; 0 0] duration).
Matrix Plant::propagator(double duration) const {
  if (step > 0) return step * sum_of_powers(step * linear.a, duration / step);
  const Index n = state_count();
  Matrix joint = Matrix::Zero(2 * n, 2 * n);
  joint.topRows(n) << linear.a, Matrix::Identity(n, n);
  return exponential(joint * duration).topRightCorner(n, n);
}

Linear Plant::sampled(double duration) const {
  const Matrix m = propagator(duration);
  return {Matrix::Identity(m.rows(), m.cols()) + m * linear.a, m * linear.b};
}

Vector nominal_drives(const Problem& problem) {
  Vector drives(problem.input_count() + problem.disturbance_count());
  drives << problem.trim(), problem.nominal_disturbances();
  return drives;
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
      throw InputError(text("holding {} at the set point needs {} = {:.6g}, which is not inside its range [{}, {}]",
                            costed_states(problem), input.name, *input.trim, input.range.low, input.range.high));
  }
  return problem;
}

Plant plant_as_declared(const Problem& problem) {
  const Index n = problem.state_count();
  Plant plant{.problem = problem,
              .visible = problem.state_count(),
              .smooth = [problem](const Exprs& x, const Exprs& u) { return declared_dynamics(problem, x, u); },
              .friction = no_friction,
              .reach = kDeclaredReach,
              .delays = stated_delays(problem),
              .noise = {kDeclaredNoise * problem.box(), Matrix::Zero(n, n), Matrix(n, 0)}};
  for (int i = 0; i < n; ++i)
    if (problem.states[i].measured) plant.sensors.push_back(i);
  linearise_at(plant, problem.setpoint());
  if (!plant.linear.a.allFinite() || !plant.linear.b.allFinite())
    throw InputError("the dynamics are not smooth at the set point");
  return plant;
}

Plant declared_plant(const Problem& asked) {
  const Problem problem = with_declared_trims(asked);
  const auto require_range = [](const auto& signal) {
    if (!signal.range)
      throw InputError(text("'{}' needs a `range` when there are no logs to take it from", signal.name));
  };
  std::ranges::for_each(problem.states, require_range);
  std::ranges::for_each(problem.disturbances, require_range);

  // A set point given to a few digits leaves a small residual, which is removed so that runs can settle.
  Plant plant = plant_as_declared(problem);
  const Vector residual = values(plant.smooth(constants(plant.rest), constants(problem.trim())));
  require_equilibrium(plant, residual);
  plant.smooth = [residual, declared = plant.smooth](const Exprs& x, const Exprs& u) {
    Exprs rates = declared(x, u);
    for (size_t i = 0; i < rates.size(); ++i) rates[i] += -residual[static_cast<Index>(i)];
    return rates;
  };
  return plant;
}

Plant fitted_plant(const Problem& problem, const Model& model) {
  Problem whole = problem;
  whole.states.insert(whole.states.end(), model.hidden.begin(), model.hidden.end());
  const auto dynamics = [&](const Expansion& part) -> Dynamics {
    if (part.basis.size() == 0) return no_friction;
    return [whole, part](const Exprs& x, const Exprs& u) { return part(symbols(whole, x, u)); };
  };
  // A sampled model's products are held at the edge of its data, so a run beyond that stays finite.
  const bool has_products = model.smooth.basis.degree() > 1;
  const bool is_polynomial = has_products && model.step == 0;
  Plant plant{.problem = whole,
              .visible = problem.state_count(),
              .smooth = dynamics(model.smooth),
              .friction = dynamics(model.friction),
              .step = model.step,
              .reach = is_polynomial ? kPolynomialReach : kLinearReach,
              .is_fitted = true,
              .has_products = has_products,
              .sensors = model.sensors,
              .delays = model.delays,
              .noise = model.noise};
  linearise_at(plant, whole.setpoint());
  if (values(plant.rates(constants(plant.rest), constants(whole.trim()))).isZero(1e-12)) return plant;

  // Each round linearises nearer to the point of rest, which makes the next search quicker and surer.
  for (int round = 0; round < 2; ++round) {
    const RestPoint rest = RestSolver(plant).find(whole.setpoint()(whole.tracked()));
    for (int j = 0; j < plant.input_count(); ++j) plant.problem.inputs[j].trim = rest.u[j];
    linearise_at(plant, rest.x);
  }
  return plant;
}

Plant idealised(Plant plant) {
  plant.friction = no_friction;
  plant.stiffness = spectral_radius(plant.linear.a);
  plant.visible = plant.state_count();
  plant.delays = {0 * plant.delays.inputs, Vector::Zero(plant.state_count())};
  return plant;
}

}  // namespace hjb
