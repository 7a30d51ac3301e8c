#include "hjb/design/training_loop.hpp"

#include <numeric>

#include "hjb/base/philox.hpp"
#include "hjb/base/statistics.hpp"
#include "hjb/control/actor.hpp"
#include "hjb/design/knob.hpp"
#include "hjb/system/closed_loop.hpp"
#include "hjb/system/rest.hpp"

namespace hjb {
namespace {

constexpr double kHorizon = 15;        // in the slowest time constant
constexpr double kLeastHorizon = 200;  // in the fastest: saturation slows a run
constexpr double kStepError = 1e-3;    // relative, in nine costs out of ten
constexpr Index kCalibrationStarts = 96;
constexpr double kHiddenSize = 0.2;  // of a hidden state's range, at the start of a run
// A plant too stiff to follow to its horizon is followed for a while, and counts as settling if its cost to go has
// fallen.
constexpr double kMostSteps = 20'000, kStiffSteps = 4000;
constexpr double kNegligibleTail =
    1e-3;                               // a run ends when the regulator's cost to go is this share of its cost so far,
constexpr double kSettledLate = 1e-2;   // or at the horizon, where this share still counts
constexpr double kLeastFall = 0.25;     // of that cost to go, since a run that circles piles up cost too
const double kSteepest = knob("STEEPEST", 30);        // gradient of a run's log cost, per scale, that still gets its full weight
constexpr Index kPathPoints = 400'000;  // kept from all runs, before visits are drawn from them
constexpr double kLimitZone = 0.05;      // of a limit's span: how far inside it its cost begins
const double kCaptured = knob("CAPTURED", 0.99);  // the regulator's share in a neural actor at which a run ends too
constexpr double kChance = 1.5;         // standard deviations

/// The governor keeps the limits where the loop is linear. Beyond that an actor must learn to, from this cost. At a
/// limit itself it is as large as the cost of the states at the ends of their ranges.
Expr limits_cost(const Problem& problem, const Exprs& x, const Exprs& u) {
  Expr sum;
  for (const Expr excess : excesses(problem, state_limits(problem), x, u)) sum += square(max(1 + excess / kLimitZone, 0));
  return cost_curvature(problem).trace() * sum;
}

/// v, from the names that an actor takes.
using Law = std::function<Exprs(const Symbols&)>;

/// One step of the closed loop on a graph. It adds one parameter, the step.
struct Step {
  Step(Graph& graph, Ports& ports, const RegulatedPlant& plant, Law law, bool keeps_limits)
      : plant(plant), law(std::move(law)) {
    const bool tracks = !plant.problem.tracked().empty();
    conditions.setpoints = ports.add(graph, "setpoints", plant.problem.tracked().size());
    const Exprs rest = ports.add(graph, "rest", tracks ? plant.state_count() + plant.input_count() : 0);
    conditions.rest = tracks ? Rest{head(rest, plant.state_count()), {rest.begin() + plant.state_count(), rest.end()}}
                             : nominal_rest(plant);
    // This push stands for the friction that is left out, so that the plant can rest exactly.
    for (const Expr rate : plant.rates(conditions.rest.x, conditions.rest.u)) conditions.push.push_back(-rate);

    const auto control = [&](const Call& call) {
      applied = call.applied;
      const Actuation actuation = act(call.readings);
      if (!plant.problem.has_rate_limit()) return Command{actuation.u, {}, actuation.cost};
      return Command{rate_limited(plant.problem, actuation.u, applied, plant.period)};
    };
    const Expr duration = graph.parameters(1)[0];
    loop = close_loop(graph, ports, plant, {plant.period, 0, control}, conditions, duration);
    if (keeps_limits) loop.cost += duration * limits_cost(plant.problem, loop.next_x, loop.u);
    cost_before = ports.add(graph, "cost", 1)[0];
    ports.set("cost", {cost_before + loop.cost});
  }

  /// Also keeps the names and v.
  Actuation act(const Exprs& x) {
    names = actor_symbols(plant.problem, x, conditions.rest, conditions.setpoints, applied);
    v = law(names);
    return saturated(plant.problem, v, conditions.rest.u);
  }

  /// Whether the step ends with a finite cost, where the dynamics can be believed.
  Expr is_inside() const {
    Expr inside = less(cost_before + loop.cost, kInfinity);
    for (const Expr z : scaled_state(plant.problem, loop.next_x))
      inside = inside * less(square(z), plant.reach * plant.reach);
    return inside;
  }

  Exprs scaled(const Exprs& x) const {
    return scaled_state(plant.problem, about_setpoint(plant.problem, x, conditions.rest.x));
  }

  /// The regulator's cost to go, which stands for the rest of a settled run.
  Expr tail_cost(const Exprs& x) const { return dot(scaled(x), times(plant.lqr.p, scaled(x))); }

  /// What the cost to go depends on, before and after the step: the state and, if sampled, the last inputs.
  Exprs before() const { return joined(loop.x, applied); }
  Exprs after() const { return plant.period > 0 ? joined(loop.next_x, loop.u) : loop.next_x; }
  /// A sampled loop also carries the Hamiltonian's slope back, since it needs the costate after the step.
  size_t carried() const { return before().size() + applied.size(); }

  const RegulatedPlant& plant;
  Law law;
  Conditions conditions;
  Symbols names;
  Exprs applied, v;
  LoopStep loop;
  Expr cost_before;
};

Step step_under(Graph& graph, Ports& ports, const RegulatedPlant& plant, const Expansion& actor,
                const Exprs& coefficients) {
  return {graph, ports, plant, [&](const Symbols& names) { return actor(names, coefficients); },
          !actor.network.empty()};
}

// The costates are the exact gradient of the stepped cost, so they are as accurate as the steps.
Recurrence make_recurrence(Graph& graph, const Ports& ports, const Step& step, const Expansion& actor) {
  const RegulatedPlant& plant = step.plant;
  const Expr cost = step.cost_before + step.loop.cost;
  Expr has_arrived = less(step.tail_cost(step.loop.next_x), kNegligibleTail * cost);
  if (!actor.network.empty()) has_arrived = max(has_arrived, less(kCaptured, actor.nearness(step.names)));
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

Starts Starts::last(Index count) const {
  const auto rows = [&](const Matrix& table) { return Matrix(table.bottomRows(std::min(count, table.rows()))); };
  return {rows(x), rows(u), rows(setpoints), rows(rest)};
}

Starts Starts::rows(const std::vector<Index>& runs) const {
  const auto pick = [&](const Matrix& table) { return table.rows() > 0 ? Matrix(table(runs, Eigen::all)) : table; };
  return {pick(x), pick(u), pick(setpoints), pick(rest)};
}

// Under continuous feedback the Hamiltonian is costate . dx/dt + Q + W.
Visit visit_of(Graph& graph, const RegulatedPlant& plant, const Expansion& actor) {
  Ports ports;
  const Exprs coefficients = graph.parameters(actor.coefficients().size());
  Step step = step_under(graph, ports, plant, actor, coefficients);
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
                           double steps_per_rate)
    : context_(context), plant_(plant), keeps_limits_(!actor.network.empty()) {
  // A stiff plant gets longer steps, as far as they stay stable.
  const double fastest = plant.fastest_rate();
  horizon_ = std::max(kHorizon / plant.slowest_rate(), kLeastHorizon / fastest);
  step_ = plant.period > 0 ? plant.period
                           : std::clamp(horizon_ / (500 * steps_per_rate), 1 / (steps_per_rate * fastest), 1 / fastest);
  longest_horizon_ = horizon_;
  Graph graph;
  const Exprs coefficients = graph.parameters(actor.coefficients().size());
  const Step step = step_under(graph, ports_, plant, actor, coefficients);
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

void TrainingLoop::adapt_horizon(double longest) { horizon_ = std::max(knob("TMIN", 4) / plant_.slowest_rate(), std::min({longest, longest_horizon_, knob("SLACK", 1.4) * settling_time_})); }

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
    const Step step(graph, ports, plant_, [&](const Symbols&) { return v; }, keeps_limits_);
    held_rollouts_ = context_.backend.rollouts({graph.compile(joined(ports.next(), Exprs{step.is_inside() - 1}))});
  }
  Matrix first(starts.size(), m + ports_.size());
  first << held, first_states(starts);
  const Flights flights = held_rollouts_->run(first, Vector::Constant(1, step_), {(points - 1) * spacing, spacing});

  std::vector<Index> run_of_point;
  for (Index run = 0; run < starts.size(); ++run) run_of_point.resize(flights.offsets[run + 1], run);
  const Matrix path = flights.path.rightCols(ports_.size());
  HeldRuns runs{starts.rows(run_of_point), ports_.of(path, "cost"), flights.offsets};
  runs.points.x = ports_.of(path, "x");
  if (plant_.period > 0) runs.points.u = ports_.of(path, "applied");
  return runs;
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

Flights TrainingLoop::simulate(const Expansion& actor, const Starts& starts, int keep_every, Vector& costs) {
  const Matrix first = first_states(starts);
  const bool is_cut_short = horizon_ / step_ > kMostSteps;
  const int max_steps = static_cast<int>(is_cut_short ? kStiffSteps : horizon_ / step_);
  Flights flights = rollouts_->run(first, parameters(actor), {max_steps, keep_every, keep_every > 0});
  context_.progress.fraction(1);
  costs.resize(starts.size());
  bounds.resize(starts.size());
  const auto tail_at = [&](const Vector& state) { return tail_(as_span(state))[0]; };
  for (Index run = 0; run < costs.size(); ++run) {
    const double tail = tail_at(flights.ends.row(run).head(ports_.size()));
    const double so_far = ports_.of(flights.ends, "cost")(run, 0);
    const double fall = tail / tail_at(first.row(run));
    const bool settles = is_cut_short ? fall < 1 : tail <= kSettledLate * so_far && fall < kLeastFall;
    const double outcome = flights.ends(run, ports_.size());
    costs[run] = outcome > 0 || (outcome == 0 && settles) ? so_far + tail : kInfinity;
    bounds[run] = outcome == 0 ? std::min(costs[run], so_far + std::min(tail, knob("FAIL", 0.2) * so_far)) : costs[run];
  }
  std::vector<double> times;
  for (Index run = 0; run < costs.size(); ++run)
    if (std::isfinite(costs[run])) times.push_back(flights.steps[run] * step_);
  settling_time_ = times.empty() ? kInfinity : quantile(to_vector(times), 0.95);
  mean_steps_ = std::reduce(flights.steps.begin(), flights.steps.end(), 0.0) / static_cast<double>(costs.size());
  return flights;
}

Vector TrainingLoop::costs(const Expansion& actor, const Starts& starts) {
  Vector result;
  simulate(actor, starts, 0, result);
  return result;
}

Vector TrainingLoop::costs(const Expansion& actor, const Starts& starts, Index count, Visits& visits) {
  const Index n = plant_.state_count();
  const int every = 1 + static_cast<int>(mean_steps_ * starts.size() / kPathPoints);
  Vector result;
  const Flights flights = simulate(actor, starts, every, result);

  // A point matters about as much as the share of its run's cost that is still to come. Systematic sampling by that
  // share keeps the early points, and few of the many near the set point.
  const Vector box = plant_.problem.box();
  const auto costates = flights.path.middleCols(ports_.size(), n);
  const auto costs_so_far = ports_.of(flights.path, "cost");
  Vector value(flights.path.rows()), weight(value.size()), importance = Vector::Zero(value.size());
  static const double unsettled = knob("UNSETTLED", 0);
  for (Index run = 0; run < result.size(); ++run) {
    const double share = std::isfinite(result[run]) ? 1 : unsettled;
    if (share == 0 || flights.ends(run, ports_.size()) < 0) continue;
    const double total = ports_.of(flights.ends, "cost")(run, 0) + tail_(as_span(Vector(flights.ends.row(run).head(ports_.size()))))[0];
    for (Index point = flights.offsets[run]; point < flights.offsets[run + 1]; ++point) {
      value[point] = total - costs_so_far(point, 0);
      // A run that grazes a singularity or a watershed has a huge gradient that holds only for tiny steps.
      const double sensitivity = costates.row(point).cwiseProduct(box.transpose()).norm() / total;
      weight[point] = share * (point == flights.offsets[run] ? 0.5 : 1) * every * step_ / total /
                      std::max(1.0, sensitivity / kSteepest);
      importance[point] = flights.path.row(point).allFinite() ? share * (value[point] / total + 0.02) : 0;
    }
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
  const Matrix points = flights.path(drawn, Eigen::all);
  visits = {points, ports_.of(points, "x"), points.middleCols(ports_.size(), n), value(drawn), weight(drawn)};
  return result;
}

Matrix draw_states(const Problem& problem, Draws draws, Index count, double size) {
  return Matrix::NullaryExpr(count, problem.state_count(), [&](Index run, Index i) {
    const State& state = problem.states[i];
    const double x =
        std::lerp(state.range->low, state.range->high, (1 + uniform(draws.seed, draws.first + run, i)) / 2);
    return std::lerp(state.setpoint, x, size);
  });
}

Starts draw_starts(const RegulatedPlant& plant, Draws draws, Index count) {
  const Problem& problem = plant.problem;
  const Index n = plant.state_count();
  const Index hidden = n - plant.own_states;
  Starts starts{draw_states(problem, draws, count)};
  starts.x.rightCols(hidden) =
      (kHiddenSize * starts.x.rightCols(hidden)).rowwise() + plant.rest.tail(hidden).transpose();
  const std::vector<int> tracked = problem.tracked();
  if (tracked.empty()) return starts;

  const RestSolver solver(plant);
  const auto draw_setpoints = [&](std::uint64_t seed) {
    return Matrix::NullaryExpr(count, std::ssize(tracked),
                               [&](Index run, Index k) {
                                 const Range range = *problem.states[tracked[k]].track;
                                 return std::lerp(range.low, range.high, (1 + uniform(seed, draws.first + run, k)) / 2);
                               })
        .eval();
  };
  starts.setpoints = draw_setpoints(draws.seed + 1);
  starts.rest = solver.find_all(starts.setpoints);
  const Matrix before = solver.find_all(draw_setpoints(draws.seed + 2));
  starts.u = before.rightCols(plant.input_count());
  for (Index run = 0; run < count; ++run)
    if (run % 4 > 0) starts.x.row(run) = before.row(run).head(n);
  return starts;
}

Starts training_starts(const RegulatedPlant& plant, Draws draws, Index count) {
  Starts starts = draw_starts(plant, draws, count);
  for (Index run = 0; run < count / 4; ++run) {
    const Vector rest = starts.rest.rows() > 0 ? Vector(starts.rest.row(run).head(plant.state_count())) : plant.rest;
    starts.x.row(run) = (starts.x.row(run) + rest.transpose()) / 2;
  }
  return starts;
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
