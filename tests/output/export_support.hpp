// Policies made by hand, and programs that run their exports.
#pragma once

#include <sstream>

#include "hjb/base/philox.hpp"
#include "hjb/base/text.hpp"
#include "hjb/control/controller.hpp"
#include "hjb/problem/problem_file.hpp"
#include "hjb/verify/simulate.hpp"
#include "support/support.hpp"

namespace hjb::test {

using Row = std::vector<double>;
using Rows = std::vector<Row>;

/// A policy for a problem file, with random weights on `basis`.
inline Policy random_policy(std::string_view problem, const Basis& basis) {
  Policy policy{.problem = parse_problem(problem)};
  policy.actor = {basis, Matrix(policy.problem.input_count(), basis.size())};
  for (unsigned k = 0; double& weight : policy.actor.weights.reshaped()) weight = 0.3 * uniform(7, 0, k++);
  policy.critic = {basis, policy.actor.weights.topRows(1)};
  policy.law = {policy.actor, {policy.problem.setpoint(), policy.problem.trim()}};
  return policy;
}

inline Basis polynomials(const std::vector<std::string>& factors, int highest_degree, bool tempered) {
  Basis basis{.factors = factors, .tempered = tempered};
  for (int degree = 1; degree <= highest_degree; ++degree)
    for (const Term& term : monomials(std::ssize(factors), degree)) basis.terms.push_back(term);
  return basis;
}

/// Four states, two of them derived rates, and an input with each kind of limit. No limit or trim is a float.
inline constexpr std::string_view kAwkwardProblem = R"(
state = [{name = "acceleration", rate_of = "speed", range = [-30, 30]},
         {name = "angle", angle = true, setpoint = 3, range = [2, 4]},
         {name = "speed", rate_of = "angle", range = [-5, 5]},
         {name = "pressure", setpoint = 101325.3, range = [9e4, 1.1e5]}]
input = [{name = "both", range = [-0.1, 0.3], trim = 0.1},
         {name = "floor", range = [0.7, inf], trim = 0.9},
         {name = "ceiling", range = [-inf, 1.1], trim = -0.2},
         {name = "free", trim = 1e-3}]
cost.state = "speed^2"
)";

inline Policy awkward_policy(const std::string& saturation = "tanh", bool tempered = true) {
  Policy policy =
      random_policy(kAwkwardProblem,
                    polynomials({"acceleration/30", "angle - 3", "speed/5", "(pressure - 101325.3)/1e4"}, 3, tempered));
  policy.problem.solver.saturation = saturation;
  policy.derived_rates = {{"acceleration", "speed"}, 0.01, 3};
  policy.period = 0.01;
  return policy;
}

/// Rows of y, the set point and the applied input from a run of data/heater.toml, with lost and wild readings put in.
/// All are floats, so that both precisions see the same.
inline Rows heater_rows(const Policy& policy) {
  const Simulation run = simulate(policy.problem, policy, {.duration = 400, .setpoints = {{"temperature", 105, 20}}});
  Rows rows;
  for (Index k = 0; k < run.trajectory.rows(); ++k) {
    Row& row = rows.emplace_back(
        Row{run.trajectory(k, 1), 0, 20, k < 10 ? 80.0 : 105.0, run.trajectory(std::max<Index>(k - 1, 0), 3)});
    if (k % 17 == 16) row[k / 17 % 5] = k % 2 == 0 ? std::nan("") : k / 17 % 5 < 3 ? -9999 : std::nan("");
    for (double& value : row) value = static_cast<float>(value);
  }
  return rows;
}

/// One way to run an export. Each reads rows of y, the set points and the applied inputs from rows.txt, and prints for
/// each the step's u and then, if LAW is set, the law's.
struct Runner {
  std::string name, file, probe, driver_file, driver, command;
  bool float32 = false;

  friend std::ostream& operator<<(std::ostream& stream, const Runner& runner) { return stream << runner.name; }
};

inline constexpr const char* kCDriver = R"(
#include <stdio.h>
#include "law.h"
int main(void) {
  static law_memory memory;
  REAL row[law_readings + law_setpoints + law_inputs], *const u = row + law_readings + law_setpoints;
  for (double value, *next = &value;;) {
    for (int k = 0; k < law_readings + law_setpoints + law_inputs; ++k) {
      if (scanf("%lf", next) != 1) return 0;
      row[k] = (REAL)value;
    }
    law_step(&memory, row, row + law_readings, u);
    for (int j = 0; j < law_inputs; ++j) printf("%.17g ", (double)u[j]);
#if LAW
    law(row, u);
    for (int j = 0; j < law_inputs; ++j) printf("%.17g ", (double)u[j]);
#endif
    printf("\n");
  }
}
)";

inline constexpr const char* kPythonDriver = R"(
import os
import numpy as np
import law
readings, setpoints, states = (int(os.environ[name]) for name in ("READINGS", "SETPOINTS", "LAW"))
rows, memory = np.loadtxt("rows.txt"), law.law_memory()
for row, u in zip(rows, law.law(rows[:, :states]) if states else [[]] * len(rows)):
    if states:
        np.testing.assert_allclose(law.law(list(row[:states])), u, rtol=1e-9)
    print(*law.law_step(memory, *np.split(row, [readings, readings + setpoints])), *u)
)";

inline constexpr const char* kOctaveDriver = R"(
count = @(name) str2double(getenv(name));
last = count('READINGS') + count('SETPOINTS');
memory = [];
for row = load('rows.txt')'
  [u, memory] = law(row(1:count('READINGS')), memory, row(count('READINGS') + 1:last), row(last + 1:end));
  fprintf('%.17g ', u);
  if count('LAW'), fprintf('%.17g ', law(row(1:count('LAW'))')); end
  fprintf('\n');
end
)";

inline constexpr std::string_view kStrict = "-Wall -Wextra -Wpedantic -Wconversion -Wdouble-promotion -Wshadow -Werror";

inline Runner c_runner(const std::string& name, const std::string& compiler, bool float32) {
  const std::string command =
      text("{} {} -ffp-contract=off -DREAL={} -DLAW=$LAW driver.c -lm -o driver && ./driver <rows.txt", compiler,
           kStrict, float32 ? "float" : "double");
  return {name, "law.h", compiler + " --version", "driver.c", kCDriver, command, float32};
}

inline std::vector<Runner> runners() {
  return {c_runner("C", "cc -std=c99", false),
          c_runner("FloatC", "cc -std=c99 -O2", true),
          c_runner("FloatCpp", "c++ -x c++", true),
          c_runner("Clang", "clang -std=c99", false),
          {"Python", "law.py", "python3 -c 'import numpy'", "driver.py", kPythonDriver, "python3 -W error driver.py"},
          {"Octave", "law.m", "command -v octave-cli", "driver.m", kOctaveDriver,
           "octave-cli --no-init-file --no-history driver.m"}};
}

inline Rows parse_rows(const std::string& printed) {
  Rows rows;
  std::istringstream lines(printed);
  for (std::string line, word; std::getline(lines, line);) {
    Row& row = rows.emplace_back();
    for (std::istringstream words(line); words >> word;) row.push_back(std::strtod(word.c_str(), nullptr));
  }
  return rows;
}

inline Rows run(const Runner& runner, const Scratch& folder, const Policy& policy, const Rows& rows) {
  const Problem& problem = policy.problem;
  std::string table;
  for (const Row& row : rows) {
    for (const double value : row) table += text("{} ", value);
    table += '\n';
  }
  folder.write("rows.txt", table);
  folder.write(runner.driver_file, runner.driver);
  const Outcome outcome = folder.shell(
      text("export READINGS={} SETPOINTS={} LAW={}; {}", problem.state_count() + problem.disturbance_count(),
           problem.tracked().size(), policy.law ? problem.state_count() : 0, runner.command));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.err, "");
  return parse_rows(outcome.out);
}

}  // namespace hjb::test
