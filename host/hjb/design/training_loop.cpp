#include "hjb/design/training_loop.hpp"

#include <algorithm>
#include <cmath>

#include "hjb/base/statistics.hpp"
#include "hjb/design/training_step.hpp"

namespace hjb {
namespace {

constexpr double kHorizon = 15;        // in the slowest time constant
constexpr double kLeastHorizon = 200;  // in the fastest: saturation slows a run
constexpr double kStepError = 1e-3;    // relative, in nine costs out of ten
constexpr Index kCalibrationStarts = 96;
// A plant too stiff to follow to its horizon is followed for a while, and counts as settling if its cost to go has
// fallen.
constexpr double kMostSteps = 20'000, kStiffSteps = 4000;

// A run ends when the regulator's cost to go is `kNegligibleTail` of its cost so far, or when a neural actor has handed
// over to the regulator. At the horizon `kSettledLate` of it still counts as settled, if that cost to go has fallen to
// `kLeastFall` of the first, since a run that circles piles up cost too.
constexpr double kNegligibleTail = 1e-3, kHandedOver = 0.99, kSettledLate = 1e-2, kLeastFall = 0.25;
constexpr double kLargestBoundedTail = 0.2;  // of the cost so far

constexpr Index kPathPoints = 400'000;  // kept from all runs, before visits are drawn from them
constexpr double kChance = 1.5;         // standard deviations

TrainingStep step_under(Graph& graph, Ports& ports, const RegulatedPlant& plant, const Expansion& actor,
                        const Exprs& coefficients, bool prices_limits) {
  return {graph, ports, plant, [&](const Symbols& names) { return actor(names, coefficients); }, prices_limits};
}

// The costates are the exact gradient of the stepped cost, so they are as accurate as the steps.
Recurrence make_recurrence(Graph& graph, const Ports& ports, const TrainingStep& step, const Expansion& actor) {
  const RegulatedPlant& plant = step.plant;
  const Expr cost = step.cost_before + step.loop.cost;
  Expr has_arrived = less(step.tail_cost(step.loop.next_x), kNegligibleTail * cost);
  if (!actor.network.empty()) has_arrived = max(has_arrived, less(kHandedOver, actor.nearness(step.names)));
  const Expr outcome = select(step.is_inside(), has_arrived, -1);

  Exprs last_costate = gradient(step.tail_cost(step.loop.x), step.before());
  last_costate.resize(step.carried());
  Recurrence recurrence{graph.compile(joined(ports.next(), Exprs{outcome})), graph.compile(last_costate)};

  const Exprs costate = graph.inputs(step.carried());
  const Expr cost_to_go = dot(step.after(), costate) + step.loop.cost;
  Exprs back = gradient(cost_to_go, step.before());
  if (plant.period > 0)
    for (const Expr slope : gradient(cost_to_go, step.v)) back.push_back(slope / plant.period);
  recurrence.step_back = graph.compile(back);
  return recurrence;
}

}  // namespace

// Under continuous feedback the Hamiltonian is costate . dx/dt + Q + W.
Visit visit_of(Graph& graph, const RegulatedPlant& plant, const Expansion& actor) {
  Ports ports;
  const Exprs coefficients = graph.parameters(actor.coefficients().size());
  TrainingStep step = step_under(graph, ports, plant, actor, coefficients, false);
  const Exprs carried = graph.inputs(step.carried());
  const Actuation actuation = step.act(step.loop.x);
  Visit visit{coefficients, step.names, step.v, {}, {carried.end() - std::ssize(step.applied), carried.end()}};
  if (plant.period == 0)
    visit.slope = gradient(dot(carried, plant.rates(step.loop.x, actuation.u)) + actuation.cost, step.v);
  for (int j = 0; j < plant.input_count(); ++j)
    visit.trim.push_back(inside_limits(plant.problem.inputs[j], step.conditions.rest.u[j]));
  return visit;
}

TrainingLoop::TrainingLoop(const Context& context, const RegulatedPlant& plant, const Expansion& actor,
                           LoopOptions options)
    : context_(context), plant_(plant), prices_limits_(options.prices_limits) {
  const double steps_per_rate = options.steps_per_rate;
  // A stiff plant gets longer steps, as far as they stay stable.
  const double fastest = plant.fastest_rate();
  horizon_ = std::max(kHorizon / plant.slowest_rate(), kLeastHorizon / fastest);
  step_ = plant.period > 0 ? plant.period
                           : std::clamp(horizon_ / (500 * steps_per_rate), 1 / (steps_per_rate * fastest), 1 / fastest);
  Graph graph;
  const Exprs coefficients = graph.parameters(actor.coefficients().size());
  const TrainingStep step = step_under(graph, ports_, plant, actor, coefficients, prices_limits_);
  tail_ = Evaluator(graph.compile(Exprs{step.tail_cost(step.loop.x)}));
  rollouts_ = context.backend.rollouts(make_recurrence(graph, ports_, step, actor));
}

void TrainingLoop::calibrate(const Expansion& actor, const Starts& starts) {
  if (plant_.period > 0) return;
  const Starts few = starts.last(kCalibrationStarts);
  Vector coarse = costs(actor, few);
  for (int halvings = 0; halvings < 5 && 2 * horizon_ / step_ < kMostSteps; ++halvings) {
    step_ /= 2;
    const Vector fine = costs(actor, few);
    const Vector errors =
        fine.binaryExpr(coarse, [](double a, double b) { return a == b ? 0 : std::abs(std::log(a / b)); });
    if (quantile(errors, 0.9) < kStepError) {
      step_ *= 2;
      return;
    }
    coarse = fine;
  }
}

Vector TrainingLoop::parameters(const Expansion& actor) const {
  const Vector coefficients = actor.coefficients();
  Vector all(coefficients.size() + 1);
  all << coefficients, step_;
  return all;
}

HeldRuns TrainingLoop::hold(const Starts& starts, const Matrix& held, int points, int spacing) {
  const Index m = plant_.input_count();
  if (!held_rollouts_) {
    Graph graph;
    Ports ports;
    const Exprs v = ports.add(graph, "held", m);
    const TrainingStep step(graph, ports, plant_, [&](const Symbols&) { return Exprs(v); }, prices_limits_);
    held_rollouts_ = context_.backend.rollouts({graph.compile(joined(ports.next(), Exprs{step.is_inside() - 1}))});
  }
  Matrix first(starts.size(), m + ports_.size());
  first << held, first_states(starts);
  const int every = std::abs(spacing);
  const Flights flights =
      held_rollouts_->run(first, Vector::Constant(1, std::copysign(step_, spacing)), {(points - 1) * every, every});

  Matrix path = flights.path.rightCols(ports_.size());
  for (Index run = 0; run < starts.size() && spacing < 0; ++run)
    path.middleRows(flights.offsets[run], flights.offsets[run + 1] - flights.offsets[run]).colwise().reverseInPlace();
  return {starts_at(path), ports_.of(path, "cost"), flights.offsets};
}

Starts TrainingLoop::starts_at(const Matrix& points) const {
  Starts starts{ports_.of(points, "x")};
  if (plant_.period > 0) starts.u = ports_.of(points, "applied");
  if (plant_.problem.tracked().empty()) return starts;
  starts.setpoints = ports_.of(points, "setpoints");
  starts.rest = ports_.of(points, "rest");
  return starts;
}

Matrix TrainingLoop::first_states(const Starts& starts) const {
  const Problem& problem = plant_.problem;
  const auto or_nominal = [&](const Matrix& given, const Vector& nominal) {
    return given.rows() > 0 ? given : Matrix(nominal.transpose().replicate(starts.size(), 1));
  };
  Matrix table = Matrix::Zero(starts.size(), ports_.size());
  start_loop(ports_, plant_, starts.x, or_nominal(starts.u, problem.trim()), table);
  if (problem.tracked().empty()) return table;
  Vector rest(plant_.state_count() + plant_.input_count());
  rest << plant_.rest, problem.trim();
  ports_.of(table, "setpoints") = or_nominal(starts.setpoints, problem.setpoint()(problem.tracked()));
  ports_.of(table, "rest") = or_nominal(starts.rest, rest);
  return table;
}

Flights TrainingLoop::simulate(const Expansion& actor, const Starts& starts, int keep_every, TrainingRuns& runs) {
  const Matrix first = first_states(starts);
  const bool is_cut_short = horizon_ / step_ > kMostSteps;
  const int max_steps = static_cast<int>(is_cut_short ? kStiffSteps : horizon_ / step_);
  Flights flights = rollouts_->run(first, parameters(actor), {max_steps, keep_every, keep_every > 0});
  context_.progress.fraction(1);
  runs.costs = runs.bounds = runs.seconds = Vector(starts.size());
  for (Index run = 0; run < starts.size(); ++run) {
    const double tail = tail_at(flights.ends.row(run));
    const double so_far = ports_.of(flights.ends, "cost")(run, 0);
    const double fall = tail / tail_at(first.row(run));
    const bool settles = is_cut_short ? fall < 1 : tail <= kSettledLate * so_far && fall < kLeastFall;
    const double outcome = flights.ends(run, ports_.size());
    runs.costs[run] = outcome > 0 || (outcome == 0 && settles) ? so_far + tail : kInfinity;
    runs.bounds[run] = outcome == 0 ? so_far + std::min(tail, kLargestBoundedTail * so_far) : runs.costs[run];
    runs.seconds[run] = flights.steps[run] * step_;
  }
  mean_steps_ = runs.seconds.mean() / step_;
  return flights;
}

double TrainingLoop::tail_at(const Vector& state) { return tail_(as_span(state).first(ports_.size()))[0]; }

TrainingRuns TrainingLoop::run(const Expansion& actor, const Starts& starts) {
  TrainingRuns runs;
  simulate(actor, starts, 0, runs);
  return runs;
}

TrainingRuns TrainingLoop::run(const Expansion& actor, const Starts& starts, VisitPlan plan) {
  const Index n = plant_.state_count();
  const int every = 1 + static_cast<int>(mean_steps_ * starts.size() / kPathPoints);
  TrainingRuns runs;
  const Flights flights = simulate(actor, starts, every, runs);

  // A point matters about as much as the share of its run's cost that is still to come. Systematic sampling by that
  // share keeps the early points, and few of the many near the set point.
  const Vector box = plant_.problem.box();
  const auto costates = flights.path.middleCols(ports_.size(), n);
  const auto costs_so_far = ports_.of(flights.path, "cost");
  Vector value(flights.path.rows());
  Vector weight(value.size());
  Vector importance = Vector::Zero(value.size());
  for (Index run = 0; run < starts.size(); ++run) {
    const double share = std::isfinite(runs.costs[run]) ? 1 : plan.unsettled_weight;
    if (share == 0) continue;
    const double total = ports_.of(flights.ends, "cost")(run, 0) + tail_at(flights.ends.row(run));
    for (Index point = flights.offsets[run]; point < flights.offsets[run + 1]; ++point) {
      value[point] = total - costs_so_far(point, 0);
      // A run that grazes a singularity or a watershed has a huge gradient that holds only for tiny steps.
      const double sensitivity = costates.row(point).cwiseProduct(box.transpose()).norm() / total;
      const double seconds = (point == flights.offsets[run] ? 0.5 : 1) * every * step_;
      weight[point] = share * seconds / total / std::max(1.0, sensitivity / plan.steepest);
      importance[point] = flights.path.row(point).allFinite() ? share * (value[point] / total + 0.02) : 0;
    }
  }
  const double rate = plan.count / importance.sum();
  std::vector<Index> drawn;
  double due = 0;
  for (Index point = 0; point < value.size(); ++point) {
    const double chance = importance[point] > 0 ? std::min(1.0, rate * importance[point]) : 0;
    if (due += chance; due < 1) continue;
    due -= 1;
    weight[point] /= chance;
    drawn.push_back(point);
  }
  const Matrix points = flights.path(drawn, Eigen::all);
  runs.visits = {points, ports_.of(points, "x"), points.middleCols(ports_.size(), n), value(drawn), weight(drawn)};
  return runs;
}

double excess(const Vector& costs, const Vector& reference) {
  double sum = 0, lost = 0, won = 0;
  for (Index run = 0; run < costs.size(); ++run) {
    const double change = std::log(costs[run] / reference[run]);
    if (std::isfinite(change)) sum += std::clamp(change, -1.0, 1.0);
    lost += change == kInfinity;
    won += change == -kInfinity;
  }
  const double beyond_chance = std::max(0.0, std::abs(lost - won) - kChance * std::sqrt(lost + won));
  return (sum + std::copysign(beyond_chance, lost - won)) / static_cast<double>(costs.size());
}

}  // namespace hjb
