#include "bench/steps.hpp"

#include <cmath>
#include <ctime>

#include "hjb/base/error.hpp"
#include "hjb/base/stopwatch.hpp"
#include "hjb/base/text.hpp"
#include "hjb/expression/runge_kutta.hpp"

namespace hjb::bench {
namespace {

constexpr int kStates = 12, kInputs = 4, kTerms = 454, kSteps = 62, kRepeats = 5;
constexpr double kStepSeconds = 0.037, kTrim = 2.4525, kMostThrust = 4;
constexpr std::array<double, kStates> kScale{1.25, 1.25, 1.25, 0.45, 0.45, 0.6, 1.5, 1.5, 1.5, 3.5, 3.5, 1};
constexpr std::array<double, kStates> kStateCost{4, 4, 4, 1, 1, 1, 1, 1, 1, 0.1, 0.1, 0.1};
constexpr double kLqrGain[kInputs][kStates] = {{1.41, 0, -1, 0, 3.271, -0.5, 1.201, 0, -0.866, 0, 0.462, -0.387},
                                               {0, 1.41, -1, -3.271, 0, 0.5, 0, 1.201, -0.866, -0.462, 0, 0.387},
                                               {-1.41, 0, -1, 0, -3.271, -0.5, -1.201, 0, -0.866, 0, -0.462, -0.387},
                                               {0, -1.41, -1, 3.271, 0, 0.5, 0, -1.201, -0.866, 0.462, 0, 0.387}};

/// Numbers in [-1, 1] that look random, and that are easy to make again in another language.
double scattered(Index k) { return std::sin(static_cast<double>(k * k)); }

/// The weights are of the monomials of degree 1, then 2, then 3, each in lexical order.
Expr cubic(const Exprs& z, std::span<const Expr> weights) {
  Exprs squares;
  for (int i = 0; i < kStates; ++i)
    for (int j = i; j < kStates; ++j) squares.push_back(z[i] * z[j]);
  Expr sum = dot(z, weights) + dot(squares, weights.subspan(kStates));
  weights = weights.subspan(kStates + squares.size());
  std::span<const Expr> later_squares = squares;
  for (int i = 0; i < kStates; ++i) {
    sum += z[i] * dot(later_squares, weights);
    weights = weights.subspan(later_squares.size());
    later_squares = later_squares.subspan(kStates - i);
  }
  return sum;
}

/// x is the position, the roll, pitch and yaw, the velocity, and the body rates. f is the rotors' thrusts.
Exprs quadrotor(const Exprs& x, const Exprs& f) {
  const auto sin = [&](int i) { return apply(Op::sin, x[i]); };
  const auto cos = [&](int i) { return apply(Op::cos, x[i]); };
  const Expr p = x[9], q = x[10], r = x[11];
  const Expr thrust = f[0] + f[1] + f[2] + f[3], turn = q * sin(3) + r * cos(3);
  return {x[6],
          x[7],
          x[8],
          p + turn * apply(Op::tan, x[4]),
          q * cos(3) - r * sin(3),
          turn / cos(4),
          thrust * (cos(3) * sin(4) * cos(5) + sin(3) * sin(5)),
          thrust * (cos(3) * sin(4) * sin(5) - sin(3) * cos(5)),
          thrust * cos(3) * cos(4) - 9.81,
          -0.8 * q * r + 20 * (f[1] - f[3]),
          0.8 * p * r + 20 * (f[2] - f[0]),
          2 * (f[0] - f[1] + f[2] - f[3])};
}

/// y is the state, then the cost so far.
Exprs closed_loop_rates(const Exprs& y, const Exprs& weights) {
  Exprs z(kStates), thrusts(kInputs);
  Expr cost;
  for (int i = 0; i < kStates; ++i) {
    z[i] = y[i] / kScale[i];
    cost += kStateCost[i] * square(y[i]);
  }
  const Expr stretch = sqrt(1 + dot(z, z) / 4);
  for (Expr& entry : z) entry = entry * (1 / stretch);
  for (size_t j = 0; j < kInputs; ++j) {
    const Expr v = stretch * cubic(z, std::span(weights).subspan(j * kTerms));
    const Expr room = select(less(0, v), kMostThrust - kTrim, kTrim), share = apply(Op::tanh, v / room);
    thrusts[j] = kTrim + room * share;
    cost += 2 * square(room) * (v / room * share + apply(Op::log1p, -square(share)) / 2);
  }
  Exprs rates = quadrotor(y, thrusts);
  rates.push_back(cost);
  return rates;
}

Recurrence make_recurrence() {
  Graph graph;
  const Exprs y = graph.inputs(kStates + 1), weights = graph.parameters(size_t{kInputs} * kTerms);
  const Exprs next = runge_kutta([&](const Exprs& at) { return closed_loop_rates(at, weights); }, y, kStepSeconds);
  Exprs outputs = next;
  outputs.emplace_back(0);
  Recurrence recurrence{graph.compile(outputs), graph.compile(Exprs(kStates))};
  const Exprs costate = graph.inputs(kStates);
  recurrence.step_back = graph.compile(gradient(dot(costate, next) + next.back(), std::span(y).first(kStates)));
  return recurrence;
}

Vector actor_weights() {
  Vector weights = Vector::NullaryExpr(Index{kInputs} * kTerms, [](Index k) { return 1e-3 * scattered(k); });
  for (int j = 0; j < kInputs; ++j)
    for (int i = 0; i < kStates; ++i) weights[j * kTerms + i] += kLqrGain[j][i] * kScale[i];
  return weights;
}

}  // namespace

StepsMeasurement time_steps(Backend& backend, Index runs) {
  if (const double bytes = 30'000.0 * runs; bytes > backend.free_bytes())
    throw MachineError(text("{} runs need {} of memory, which is not free", runs, bytes_in_words(bytes)));
  const Matrix starts = Matrix::NullaryExpr(runs, kStates + 1, [](Index run, Index i) {
    return i < kStates ? kScale[i] * scattered(run * kStates + i) / 2 : 0;
  });
  const Vector weights = actor_weights();
  const std::unique_ptr<Rollouts> rollouts = backend.rollouts(make_recurrence());
  Flights flights;
  const auto best_time = [&](FlightPlan plan) {
    const double to_us = 1e6 / kSteps / static_cast<double>(runs);
    StepTime best;
    for (int repeat = 0; repeat < kRepeats; ++repeat) {
      const Stopwatch stopwatch;
      const std::clock_t start = std::clock();
      flights = rollouts->run(starts, weights, plan);
      best.wall_us = std::min(best.wall_us, to_us * stopwatch.seconds());
      best.processor_us = std::min(best.processor_us, to_us * (std::clock() - start) / CLOCKS_PER_SEC);
    }
    return best;
  };
  StepsMeasurement result{best_time({kSteps}), best_time({kSteps, 1, true})};
  result.mean_cost = flights.ends.col(kStates).mean();
  const auto first_points = Eigen::seqN(0, runs, kSteps + 1);
  result.costate_norm = flights.path(first_points, Eigen::lastN(kStates)).norm() / std::sqrt(runs);
  return result;
}

}  // namespace hjb::bench
