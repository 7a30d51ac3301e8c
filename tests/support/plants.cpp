#include "support/plants.hpp"

#include "hjb/base/text.hpp"

namespace hjb::test {

Problem linear_problem(const Matrix& a, const Matrix& b, const Matrix& q) {
  Problem problem{.cost = {"0"}};
  for (Index i = 0; i < a.rows(); ++i) {
    State& state = problem.states.emplace_back(State{.name = text("x{}", i), .range = Range{-1, 1}, .dynamics = "0"});
    for (Index k = 0; k < a.cols(); ++k) {
      state.dynamics += text(" + {}*x{}", a(i, k), k);
      problem.cost.state += text(" + {}*x{}*x{}", q(i, k), i, k);
    }
    for (Index j = 0; j < b.cols(); ++j) state.dynamics += text(" + {}*u{}", b(i, j), j);
  }
  for (Index j = 0; j < b.cols(); ++j) problem.inputs.push_back({.name = text("u{}", j), .trim = 0});
  return problem;
}

Problem upright_pendulum() {
  return parse_problem(R"(
    state = [{name = "angle", range = [-0.3, 0.3], angle = true, dynamics = "rate"},
             {name = "rate", range = [-0.6, 0.6], dynamics = "9.81*sin(angle) - 0.1*rate + torque"}]
    input = [{name = "torque", range = [-6, 6], trim = 0}]
    cost.state = "10*angle^2 + rate^2")");
}

Problem sliding_mass() {
  return parse_problem(R"toml(
    state = [{name = "q", range = [-1, 1], dynamics = "v"},
             {name = "v", range = [-1, 1], rate_of = "q", dynamics = "3*u - 2*v - 0.6*tanh(v/0.03)"}]
    input = [{name = "u", range = [-3, 3], trim = 0}]
    cost.state = "q^2 + v^2")toml");
}

Problem without_dynamics(Problem problem) {
  for (State& state : problem.states) state.dynamics.clear();
  return problem;
}

std::vector<LogSource> split_runs(const LogTable& log) {
  std::vector<LogSource> runs;
  for (Index first = 0, row = 1; row <= log.values.rows(); ++row)
    if (row == log.values.rows() || log.values(row, 0) == 0) {
      runs.emplace_back(LogTable{log.name, log.columns, log.values.middleRows(first, row - first)});
      first = row;
    }
  return runs;
}

std::vector<LogSource> with_early_inputs(const LogTable& log, int delay) {
  std::vector<LogSource> runs = split_runs(log);
  for (LogSource& run : runs) {
    Matrix& values = std::get<LogTable>(run).values;
    const Index rows = values.rows() - delay;
    values.topRightCorner(rows, 1) = Vector(values.bottomRightCorner(rows, 1));
    values.conservativeResize(rows, Eigen::NoChange);
  }
  return runs;
}

Vector input_at(const Policy& policy, const Vector& x) {
  return values(policy.law.value()(policy.problem, constants(x)));
}

Matrix gain_of(const Policy& policy) {
  const Problem& problem = policy.problem;
  Matrix gain(problem.input_count(), problem.state_count());
  for (int i = 0; i < problem.state_count(); ++i) {
    const Vector nudge = 1e-6 * problem.box()[i] * Vector::Unit(problem.state_count(), i);
    gain.col(i) =
        (input_at(policy, problem.setpoint() + nudge) - input_at(policy, problem.setpoint() - nudge)) / (2 * nudge[i]);
  }
  return gain;
}

}  // namespace hjb::test
