#include "hjb/system/closed_loop.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"
#include "hjb/expression/runge_kutta.hpp"

namespace hjb {
namespace {

std::string input_line(Index j) { return text("past of input {}", j); }
std::string sensor_line(Index i) { return text("past of sensor {}", i); }

/// `value` and its last `rows` values, newest first.
Exprs delay_line(Graph& graph, Ports& ports, const std::string& name, Expr value, int rows) {
  Exprs history = joined({value}, ports.add(graph, name, rows));
  ports.set(name, head(history, rows));
  return history;
}

Expr state_cost_about(const Plant& plant, const Exprs& x, const Rest& rest) {
  return state_cost(plant.problem, about_setpoint(plant.problem, x, rest.x));
}

Expr inputs_cost(const Plant& plant, const Command& command, const Rest& rest) {
  if (command.cost) return *command.cost;
  Expr cost;
  for (int j = 0; j < plant.input_count(); ++j)
    cost += input_cost(plant.problem, j, command.u[j], inside_limits(plant.problem.inputs[j], rest.u[j]));
  return cost;
}

/// Adds the noise and the disturbances to what the sensors see.
Exprs readings_of(Exprs seen, const Conditions& conditions) {
  for (size_t i = 0; i < conditions.noise.size(); ++i) seen[i] += conditions.noise[i];
  return joined(std::move(seen), conditions.disturbances);
}

/// The inputs and disturbances as they reach the plant, before any delay.
Exprs drives_of(const Plant& plant, Exprs u, const Conditions& conditions) {
  for (size_t j = 0; j < conditions.injection.size(); ++j) u[j] += conditions.injection[j];
  for (int j = 0; j < plant.input_count() && !conditions.gain.is(1); ++j) {
    const double trim = *plant.problem.inputs[j].trim;
    u[j] = trim + conditions.gain * (u[j] - trim);
  }
  return joined(std::move(u), conditions.disturbances);
}

/// The cost is integrated as one more state.
LoopStep continuous_step(const Plant& plant, const Controller& controller, const Conditions& conditions, const Exprs& x,
                         Expr duration) {
  const auto command_at = [&](const Exprs& state) {
    return controller.step({{}, readings_of(head(state, plant.visible), conditions), conditions.setpoints, {}});
  };
  const auto rates = [&](const Exprs& state_and_cost) {
    const Exprs state = head(state_and_cost, x.size());
    const Command command = command_at(state);
    Exprs result = plant.rates(state, drives_of(plant, command.u, conditions), conditions.push);
    result.push_back(state_cost_about(plant, state, conditions.rest) + inputs_cost(plant, command, conditions.rest));
    return result;
  };
  const Exprs next = runge_kutta(rates, joined(x, Exprs(1)), duration);
  return {x, head(next, x.size()), readings_of(head(x, plant.visible), conditions), command_at(x).u, next.back()};
}

}  // namespace

int delay_rows(double seconds, double period) {
  if (period == 0) return 0;
  if (seconds > kMostDelayRows * period)
    throw InputError(text("a delay of {:.4g} s is more than the limit of {} periods of {:.4g} s: give a longer period",
                          seconds, kMostDelayRows, period));
  return static_cast<int>(std::lround(seconds / period));
}

LoopStep close_loop(Graph& graph, Ports& ports, const Plant& plant, const Controller& controller,
                    const Conditions& conditions, Expr duration) {
  const double period = controller.period;
  const Exprs x = ports.add(graph, "x", plant.state_count());
  const Exprs applied = ports.add(graph, "applied", period > 0 ? plant.input_count() : 0);
  const Exprs memory = ports.add(graph, "memory", controller.memory);

  Exprs seen;
  for (int i = 0; i < plant.visible; ++i)
    seen.push_back(delay_line(graph, ports, sensor_line(i), x[i], delay_rows(plant.delays.sensors[i], period)).back());

  if (period == 0) {
    for (Index j = 0; j < plant.delays.inputs.size(); ++j) ports.add(graph, input_line(j), 0);
    LoopStep step = continuous_step(plant, controller, conditions, x, duration);
    ports.set("x", step.next_x);
    return step;
  }

  const Exprs readings = readings_of(seen, conditions);
  const Command command = controller.step({memory, readings, conditions.setpoints, applied});
  Exprs drives = drives_of(plant, command.u, conditions);
  for (Index j = 0; j < plant.delays.inputs.size(); ++j) {
    const int rows = j < std::ssize(drives) ? delay_rows(plant.delays.inputs[j], period) : 0;
    const int extra = j < plant.input_count() ? conditions.extra_rows : 0;
    const Exprs history = delay_line(graph, ports, input_line(j), j < std::ssize(drives) ? drives[j] : 0, rows + extra);
    if (j < std::ssize(drives))
      drives[j] = history[rows] + (extra > 0 ? conditions.late * (history.back() - history[rows]) : 0);
  }
  const Exprs next = plant.advance(x, drives, conditions.push, period);
  ports.set("x", next);
  ports.set("applied", command.u);
  ports.set("memory", command.memory);

  const Rest& rest = conditions.rest;
  const Expr states_cost = (state_cost_about(plant, x, rest) + state_cost_about(plant, next, rest)) / 2;
  return {x, next, readings, command.u, period * (states_cost + inputs_cost(plant, command, rest))};
}

void start_loop(const Ports& ports, const Plant& plant, const Matrix& x, const Matrix& u, Matrix& table) {
  ports.of(table, "x") = x;
  ports.of(table, "applied") = u.leftCols(ports.of(table, "applied").cols());
  for (int i = 0; i < plant.visible; ++i) ports.of(table, sensor_line(i)).colwise() = x.col(i);
  for (Index j = 0; j < u.cols(); ++j) ports.of(table, input_line(j)).colwise() = u.col(j);
}

}  // namespace hjb
