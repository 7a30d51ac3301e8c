#include "hjb/verify/simulate.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/linalg.hpp"
#include "hjb/base/text.hpp"
#include "hjb/control/controller.hpp"
#include "hjb/design/regulator.hpp"

namespace hjb {
namespace {

constexpr double kStepsPerRate = 20, kHorizon = 30;  // in the fastest, and in the slowest, time constant
constexpr double kMostSteps = 2e6;
constexpr int kStepsPerReport = 4096;
constexpr double kAtRest = 1e-5;   // of the largest distance, where the rest of the cost is negligible
constexpr double kDiverged = 1e4;  // in scales

/// With `stops_at_rest`, the duration counts from the last change.
Simulation run(const Plant& plant, const Controller& controller, const SimulateOptions& options, double step,
               bool stops_at_rest) {
  const Problem& problem = plant.problem;
  const int n = plant.visible;
  std::vector<std::string> states = problem.state_names();
  states.resize(n);
  if (options.start.size() > 0 && (options.start.size() != n || !options.start.allFinite()))
    throw InputError(text("the initial state needs {} finite numbers, for {}", n, join(states)));
  if (!(options.noise >= 0) || std::isinf(options.noise))
    throw InputError("the noise must be finite, and not negative");

  Schedule schedule(plant, options.setpoints, options.loads);
  Simulator simulator(plant, controller, step, std::ssize(problem.tracked()));
  const double steps =
      std::ceil((options.duration + (stops_at_rest ? schedule.last_time() : 0)) / simulator.step() - 1e-6);
  if (!(steps <= kMostSteps))
    throw InputError(text("a run can last at most {:.3g} s for this plant", kMostSteps * simulator.step()));
  Vector x = plant.rest;
  x.head(options.start.size()) = options.start;
  simulator.start(x, nominal_drives(problem));

  std::vector<double> rows;
  double cost = 0, farthest = 0, first = 0, distance = 0;
  for (int k = 0; k <= steps; ++k) {
    const double time = k * simulator.step();
    if (k % kStepsPerReport == 0) options.progress.fraction(k / (steps + 1));
    schedule.apply(k, simulator);
    simulator.draw_noise(options.noise, options.seed, k);
    x = simulator["x"].transpose();
    simulator.advance();
    rows.push_back(time);
    rows.insert(rows.end(), x.begin(), x.begin() + n);
    rows.insert(rows.end(), simulator.inputs().begin(), simulator.inputs().end());
    rows.push_back(cost);

    cost += simulator.cost();
    distance = simulator.distance();
    first = k == 0 ? distance : first;
    farthest = std::max(farthest, distance);
    if (!(distance < kDiverged * (1 + first)) || !std::isfinite(cost)) {
      distance = kInfinity;
      break;
    }
    if (stops_at_rest && schedule.is_over() && farthest > kSettled / 100 &&
        distance <= kAtRest * std::min(1.0, farthest))
      break;
  }

  const Index width = n + problem.input_count() + 2;
  Simulation result{std::isinf(distance) ? kInfinity : rows.back(),
                    std::isfinite(distance) && simulator.has_settled(options.noise),
                    {"t"},
                    Matrix::Map(rows.data(), width, std::ssize(rows) / width).transpose()};
  for (const auto& names : {states, problem.input_names(), {"cost"}})
    result.columns.insert(result.columns.end(), names.begin(), names.end());
  if (problem.unused_name("t") != "t") result.columns.front() = problem.unused_name("time");
  result.columns.back() = problem.unused_name("cost");
  return result;
}

}  // namespace

Simulation simulate(const Plant& plant, const Controller& controller, const SimulateOptions& options, double step) {
  return run(plant, controller, options, step, false);
}

Plant plant_to_simulate(const Problem& problem, const Policy& policy) {
  Plant plant = problem.has_dynamics() ? plant_as_declared(problem) : plant_of(policy);
  plant.problem.cost = problem.cost;
  plant.problem.parameters.insert(problem.parameters.begin(), problem.parameters.end());
  for (int j = 0; j < problem.input_count(); ++j) plant.problem.inputs[j].weight = problem.inputs[j].weight;
  return plant;
}

Simulation simulate(const Problem& asked, const Policy& policy, const SimulateOptions& options) {
  const Problem problem = under_policy(asked, policy);
  if (!(options.duration >= 0)) throw InputError("the duration cannot be negative");
  const Plant plant = plant_to_simulate(problem, policy);

  // The time scales are those of the loop that the policy was designed for.
  const Plant own = policy.model || policy.problem.has_dynamics() ? plant_of(policy) : plant;
  const Matrix closed = own.linear.a + own.linear.b * linear_gain(own.problem, policy.actor);
  if (!closed.allFinite()) throw InputError("the dynamics are not smooth at the set point");
  const double fastest = std::max({plant.stiffness, spectral_radius(closed), 1e-9});
  const double dead_time = own.delays.inputs.maxCoeff() + own.delays.sensors.maxCoeff();
  const double longest = kMostSteps / 10 * (policy.period > 0 ? policy.period : 1 / fastest);

  SimulateOptions timed = options;
  if (options.duration == 0)
    timed.duration =
        std::min(std::max(kHorizon / std::abs(growth_rate(closed)), 200 / fastest) + kHorizon * dead_time, longest);
  const double steps =
      std::min(std::ceil(timed.duration * fastest * kStepsPerRate), kMostSteps / (options.duration > 0 ? 2 : 10));
  return run(plant, make_controller(policy), timed, std::min(timed.duration / steps, 1 / fastest),
             options.duration == 0);
}

}  // namespace hjb
