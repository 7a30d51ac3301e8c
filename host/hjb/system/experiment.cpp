#include "hjb/system/experiment.hpp"

namespace hjb {
namespace {

constexpr double kMostWork = 6e7;  // nodes times steps, of one run
constexpr double kFewestSteps = 2000, kMostSteps = 40'000;
constexpr double kLargestOffset = 0.25;          // in scales
constexpr double kLargestWander = 0.75;          // in scales, under noise; a pendulum that falls passes it
constexpr double kGrowth = 1.3, kAtRest = 0.01;  // from one quarter of a run to the next, and in scales

/// Lehmer's generator, whose products are exact in double precision. Each draw is uniform with unit variance.
Exprs draw_noise(Expr& state, size_t count) {
  constexpr double kModulus = 2147483647, kMultiplier = 48271;
  Exprs draws;
  while (draws.size() < count) {
    const Expr product = kMultiplier * state;
    state = product - kModulus * apply(Op::round, product / kModulus);
    draws.push_back(state * (std::sqrt(12.0) / kModulus));
  }
  return draws;
}

/// The loop with what is watched of it. The parameters are the steps in all, and those after which a settled run ends.
Program watched_step(Ports& ports, const Plant& plant, const Controller& controller, const ExperimentPlan& plan,
                     int extra_rows) {
  Graph graph;
  const Problem& problem = plant.problem;
  const auto scalar = [&](const std::string& name) { return ports.add(graph, name, 1)[0]; };
  Expr generator = scalar("generator");
  const Expr noisy = scalar("noisy");
  const Exprs biases = ports.add(graph, "biases", plant.visible);
  Exprs noise = draw_noise(generator, plant.visible);
  for (int i = 0; i < plant.visible; ++i) noise[i] = biases[i] + noise[i] * noisy * plant.noise.sensors[i];
  ports.set("generator", {generator});

  const Conditions conditions{
      .setpoints = ports.add(graph, "setpoints", problem.tracked().size()),
      .disturbances = ports.add(graph, "disturbances", problem.disturbances.size()),
      .push = ports.add(graph, "push", plant.state_count()),
      .rest = {ports.add(graph, "rest x", plant.state_count()), ports.add(graph, "rest u", plant.input_count())},
      .noise = noise,
      .gain = scalar("gain"),
      .late = scalar("late"),
      .extra_rows = extra_rows};
  const LoopStep step = close_loop(graph, ports, plant, controller, conditions, plan.step);
  const Expr cost = scalar("cost") + step.cost;
  ports.set("cost", {cost});

  Exprs worst = excesses(problem, state_limits(problem), step.next_x, joined(step.u, conditions.disturbances));
  const Exprs worst_before = ports.add(graph, "excesses", worst.size());
  for (size_t k = 0; k < worst.size(); ++k) worst[k] = max(worst_before[k], worst[k]);
  ports.set("excesses", worst);
  Exprs squares = ports.add(graph, "squares", step.u.size());
  for (size_t j = 0; j < squares.size(); ++j) squares[j] += square(step.u[j] - conditions.rest.u[j]);
  ports.set("squares", squares);

  // The largest distances in the third and the last quarter, and the steps since the run was last away from rest.
  const Exprs limits = graph.parameters(2);
  const Expr steps = scalar("steps") + 1;
  const Expr is_last = less(0.75 * limits[0], steps);
  const Expr is_third = less(0.5 * limits[0], steps) - is_last;
  const Expr distance = distance_from(plant, step.next_x, conditions.rest.x);
  Expr is_calm = less(distance, kHunting);
  if (plan.allows_offset) {
    // Stillness is then judged from an anchor, which moves to the state whenever that leaves it.
    Exprs anchor = ports.add(graph, "anchor", step.x.size());
    is_calm = less(distance_from(plant, step.next_x, anchor), kHunting) * less(distance, kLargestOffset);
    for (size_t i = 0; i < anchor.size(); ++i) anchor[i] = select(is_calm, anchor[i], step.next_x[i]);
    ports.set("anchor", anchor);
  }
  const Expr calm = select(is_calm, scalar("calm") + 1, 0);
  ports.set("steps", {steps});
  ports.set("calm", {calm});
  ports.set("third", {max(scalar("third"), select(is_third, distance, 0))});
  ports.set("last", {max(scalar("last"), select(is_last, distance, 0))});

  // The model is believed only near its data, wherever the point of rest is.
  const Expr is_inside = less(distance_from(plant, step.next_x, constants(plant.rest)), plant.reach) * is_finite(cost);
  return graph.compile(joined(ports.next(), Exprs{select(is_inside, less(limits[1], calm), -1)}));
}

Matrix first_states(const Ports& ports, const Plant& plant, const std::vector<Scenario>& scenarios,
                    double extra_seconds) {
  const Index runs = std::ssize(scenarios);
  Matrix table = Matrix::Zero(runs, ports.size());
  Matrix x(runs, plant.state_count());
  Matrix drives(runs, plant.delays.inputs.size());
  for (Index run = 0; const Scenario& scenario : scenarios) {
    x.row(run) = scenario.start.x;
    drives.row(run) << scenario.start.u.transpose(), plant.problem.nominal_disturbances().transpose();
    ports.of(table, "setpoints").row(run) = scenario.setpoints;
    ports.of(table, "disturbances").row(run) = scenario.disturbances;
    ports.of(table, "push").row(run) = scenario.push;
    ports.of(table, "biases").row(run) = scenario.biases;
    ports.of(table, "rest x").row(run) = scenario.rest.x;
    ports.of(table, "rest u").row(run) = scenario.rest.u;
    ports.of(table, "gain")(run, 0) = scenario.gain;
    ports.of(table, "late")(run, 0) = scenario.delay > 0 && extra_seconds > 0 ? scenario.delay / extra_seconds : 0;
    ports.of(table, "noisy")(run++, 0) = scenario.kind == Scenario::Kind::noise ? 1 : 0;
  }
  ports.of(table, "generator").setConstant(123'456'789);
  ports.of(table, "excesses").setConstant(-kInfinity);
  start_loop(ports, plant, x, drives, table);
  return table;
}

}  // namespace

std::vector<Outcome> run_experiment(const Context& context, const Plant& plant, const Controller& controller,
                                    const std::vector<Scenario>& scenarios, const ExperimentPlan& plan) {
  Ports ports;
  const double latest = std::ranges::max(scenarios, {}, &Scenario::delay).delay;
  const int extra_rows = controller.period > 0 ? static_cast<int>(std::ceil(latest / controller.period - 1e-6)) : 0;
  const Program step = watched_step(ports, plant, controller, plan, extra_rows);
  const double wanted = std::ceil(plan.duration / (controller.period > 0 ? controller.period : plan.step));
  const double affordable = std::clamp(kMostWork / static_cast<double>(step.nodes.size()), kFewestSteps, kMostSteps);
  const double steps = std::floor(std::min(wanted, affordable));
  const Matrix ends = context.backend.rollouts({step})
                          ->run(first_states(ports, plant, scenarios, extra_rows * controller.period),
                                Vector{{steps, plan.stops_early ? steps / 4 : kInfinity}}, {static_cast<int>(steps)})
                          .ends;
  context.progress.fraction(1);

  std::vector<Outcome> outcomes;
  for (Index run = 0; run < ends.rows(); ++run) {
    const auto value = [&](const std::string& name) { return ports.of(ends, name)(run, 0); };
    Outcome& outcome = outcomes.emplace_back();
    outcome.excesses = ports.of(ends, "excesses").row(run);
    outcome.activity = (ports.of(ends, "squares").row(run) / value("steps")).cwiseSqrt();
    if (ends(run, ports.size()) < 0) continue;
    outcome.cost = value("cost");
    outcome.final_distance = value("last");
    const bool grows = value("last") > std::max(kAtRest, kGrowth * value("third"));
    const bool nears = wanted > steps && value("last") < value("third");
    const bool rests = ends(run, ports.size()) > 0 || nears || (value("calm") >= steps / 4 && !grows);
    // A declared plant's noise is only a guess.
    const bool stays_near = !plant.is_fitted || std::max(value("third"), value("last")) < kLargestWander;
    outcome.has_settled = scenarios[run].kind == Scenario::Kind::noise ? stays_near : rests;
  }
  return outcomes;
}

}  // namespace hjb
