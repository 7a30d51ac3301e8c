#include "hjb/design/closed_loop.hpp"

#include <numeric>

#include "hjb/base/philox.hpp"
#include "hjb/expression/runge_kutta.hpp"
#include "hjb/identify/series.hpp"

namespace hjb {
namespace {

constexpr double kHorizon = 15;        // in the slowest time constant
constexpr double kLeastHorizon = 200;  // in the fastest: saturation slows a run
constexpr double kStepError = 1e-3;    // relative, in nine costs out of ten
constexpr Index kCalibrationStarts = 96;
// A plant too stiff to follow to its horizon is followed for a while, and counts as settling if its cost to go has
// fallen.
constexpr double kMostSteps = 20'000, kStiffSteps = 4000;
constexpr double kSettled = 1e-3;       // a run ends when the regulator's cost to go is this share of its cost so far,
constexpr double kSettledLate = 1e-2;   // or at the horizon, where this share still counts
constexpr double kLeastFall = 0.25;     // of that cost to go, since a run that circles piles up cost too
constexpr double kSteepest = 30;        // gradient of a run's log cost, per box, that still gets its full weight
constexpr Index kPathPoints = 400'000;  // kept from all runs, before visits are drawn from them
constexpr double kChance = 1.5;         // standard deviations

/// The regulator's cost to go, which stands for the rest of a settled run.
Expr tail_cost(const Plant& plant, const Exprs& x) {
  const Exprs z = scaled_state(plant.problem, x);
  Exprs pz;
  for (const auto& row : plant.lqr.p.rowwise()) pz.push_back(dot(constants(Vector(row)), z));
  return dot(z, pz);
}

/// One step of the closed loop, on a graph of its own. y is (x, J), and the parameters are the actor's weights, then
/// the step.
struct Step {
  Step(const Plant& plant, const Basis& actor)
      : y(graph.inputs(plant.problem.states.size() + 1)), x(y.begin(), y.end() - 1) {
    std::vector<Exprs> weights(plant.problem.inputs.size());
    for (Exprs& row : weights) row = graph.parameters(actor.size());
    const auto rates = [&](const Exprs& at) {
      const Exprs state(at.begin(), at.end() - 1);
      const Features features(actor, symbols(plant.problem, state));
      Exprs v;
      for (const Exprs& row : weights) v.push_back(features.dot(row));
      return closed_loop_rates(plant.problem, plant.dynamics, state, v);
    };
    next = runge_kutta(rates, y, graph.parameters(1)[0]);
  }

  Graph graph;
  Exprs y, x, next;
};

// The costates are the exact gradient of the stepped cost, so they are as accurate as the steps.
Recurrence make_recurrence(const Plant& plant, const Basis& actor) {
  Step step(plant, actor);
  const Exprs x(step.next.begin(), step.next.end() - 1);
  Expr inside = less(step.next.back(), kInfinity);
  for (const Expr z : scaled_state(plant.problem, x)) inside = inside * less(square(z), plant.reach * plant.reach);
  Exprs outputs = step.next;
  outputs.push_back(select(inside, less(tail_cost(plant, x), kSettled * step.next.back()), -1));

  Recurrence recurrence{step.graph.compile(outputs), step.graph.compile(gradient(tail_cost(plant, step.x), step.x))};
  const Exprs costate = step.graph.inputs(x.size());
  recurrence.step_back = step.graph.compile(gradient(dot(costate, x) + step.next.back(), step.x));
  return recurrence;
}

}  // namespace

Exprs closed_loop_rates(const Problem& problem, const Dynamics& dynamics, const Exprs& x, const Exprs& v) {
  Expr cost = state_cost(problem, x);
  Exprs u;
  for (int j = 0; j < problem.input_count(); ++j) {
    const Action action = saturate(problem, j, v[j]);
    u.push_back(*problem.inputs[j].trim + action.offset);
    cost += action.cost;
  }
  Exprs rates = dynamics(x, u);
  rates.push_back(cost);
  return rates;
}

ClosedLoop::ClosedLoop(const Context& context, const Plant& plant, const Basis& actor, double steps_per_rate)
    : context_(context), plant_(plant) {
  // A stiff plant gets longer steps, as far as they stay stable.
  const double fastest = plant.fastest_rate();
  horizon_ = std::max(kHorizon / plant.slowest_rate(), kLeastHorizon / fastest);
  step_ = std::clamp(horizon_ / (500 * steps_per_rate), 1 / (steps_per_rate * fastest), 1 / fastest);
  rollouts_ = context.backend.rollouts(make_recurrence(plant, actor));
  Graph graph;
  tail_ = Evaluator(graph.compile(Exprs{tail_cost(plant, graph.inputs(plant.problem.states.size()))}));
}

void ClosedLoop::calibrate(const Matrix& weights, const Matrix& starts) {
  const Matrix few = starts.bottomRows(std::min(kCalibrationStarts, starts.rows()));
  Vector coarse = costs(weights, few);
  for (int halvings = 0; halvings < 5 && 2 * horizon_ / step_ < kMostSteps; ++halvings) {
    step_ /= 2;
    const Vector fine = costs(weights, few);
    const Vector errors =
        fine.binaryExpr(coarse, [](double a, double b) { return a == b ? 0 : std::abs(std::log(a / b)); });
    if (quantile(errors, 0.9) < kStepError) {
      step_ *= 2;
      return;
    }
    coarse = fine;
  }
}

Flights ClosedLoop::fly(const Matrix& weights, const Matrix& starts, int keep_every, Vector& costs) {
  const Index n = starts.cols();
  Matrix first = Matrix::Zero(starts.rows(), n + 1);
  first.leftCols(n) = starts;
  Vector parameters(weights.size() + 1);
  parameters << weights.reshaped<Eigen::RowMajor>(), step_;
  const bool is_cut_short = horizon_ / step_ > kMostSteps;
  const int max_steps = static_cast<int>(is_cut_short ? kStiffSteps : horizon_ / step_);
  Flights flights = rollouts_->run(first, parameters, {max_steps, keep_every, keep_every > 0});
  context_.progress.fraction(1);
  costs.resize(starts.rows());
  for (Index run = 0; run < costs.size(); ++run) {
    const double tail = tail_(as_span(flights.ends.row(run).head(n)))[0], so_far = flights.ends(run, n);
    const double fall = tail / tail_(as_span(starts.row(run)))[0];
    const bool settles = is_cut_short ? fall < 1 : tail <= kSettledLate * so_far && fall < kLeastFall;
    costs[run] = flights.ends(run, n + 1) >= 0 && settles ? so_far + tail : kInfinity;
  }
  mean_steps_ = std::reduce(flights.steps.begin(), flights.steps.end(), 0.0) / static_cast<double>(costs.size());
  return flights;
}

Vector ClosedLoop::costs(const Matrix& weights, const Matrix& starts) {
  Vector result;
  fly(weights, starts, 0, result);
  return result;
}

Vector ClosedLoop::costs(const Matrix& weights, const Matrix& starts, Index count, Visits& visits) {
  const Index n = starts.cols();
  const int every = 1 + static_cast<int>(mean_steps_ * starts.rows() / kPathPoints);
  Vector result;
  const Flights flights = fly(weights, starts, every, result);

  // A point matters about as much as the share of its run's cost that is still to come. Systematic sampling by that
  // share keeps the early points, and few of the many near the set point.
  const Vector box = plant_.problem.box();
  Vector value(flights.path.rows()), weight(value.size()), importance = Vector::Zero(value.size());
  for (Index run = 0; run < result.size(); ++run)
    for (Index point = flights.offsets[run]; point < flights.offsets[run + 1] && std::isfinite(result[run]); ++point) {
      value[point] = result[run] - flights.path(point, n);
      // A run that grazes a singularity or a watershed has a huge gradient that holds only for tiny steps.
      const double sensitivity = flights.path.row(point).tail(n).cwiseProduct(box.transpose()).norm() / result[run];
      weight[point] = (point == flights.offsets[run] ? 0.5 : 1) * every * step_ / result[run] /
                      std::max(1.0, sensitivity / kSteepest);
      importance[point] = flights.path.row(point).allFinite() ? value[point] / result[run] + 0.02 : 0;
    }
  const double rate = count / importance.sum();
  std::vector<Index> drawn;
  double due = 0;
  for (Index point = 0; point < value.size(); ++point) {
    const double chance = importance[point] > 0 ? std::min(1.0, rate * importance[point]) : 0;
    if (due += chance; due < 1) continue;
    due -= 1;
    weight[point] /= chance;
    drawn.push_back(point);
  }
  visits = {flights.path(drawn, Eigen::seqN(0, n)), flights.path(drawn, Eigen::lastN(n)), value(drawn), weight(drawn)};
  return result;
}

Matrix draw_starts(const Problem& problem, Draws draws, Index count, double size) {
  return Matrix::NullaryExpr(count, problem.state_count(), [&](Index run, Index i) {
    const State& state = problem.states[i];
    const double x =
        std::lerp(state.range->low, state.range->high, (1 + uniform(draws.seed, draws.first + run, i)) / 2);
    return std::lerp(state.setpoint, x, size);
  });
}

Matrix training_starts(const Problem& problem, Draws draws, Index count) {
  Matrix starts = draw_starts(problem, draws, count);
  starts.topRows(count / 4) = draw_starts(problem, draws, count / 4, 0.5);
  return starts;
}

double excess(const Vector& costs, const Vector& reference) {
  double sum = 0, lost = 0, won = 0;
  for (Index run = 0; run < costs.size(); ++run) {
    const double change = std::log(costs[run] / reference[run]);
    if (std::isfinite(change)) sum += std::clamp(change, -1.0, 1.0);
    lost += change == kInfinity, won += change == -kInfinity;
  }
  const double beyond_chance = std::max(0.0, std::abs(lost - won) - kChance * std::sqrt(lost + won));
  return (sum + std::copysign(beyond_chance, lost - won)) / static_cast<double>(costs.size());
}

Expansion lqr_actor(const Plant& plant) {
  return {make_basis(plant.problem, {{1}}), plant.lqr.gain * plant.problem.box().cwiseInverse().asDiagonal()};
}

Matrix linear_gain(const Problem& problem, const Expansion& actor) {
  return jacobian(problem, [&](const Exprs& x) { return actor(symbols(problem, x)); });
}

}  // namespace hjb
