// Policies made by hand, and programs that run their exports.
#pragma once

#include <sstream>

#include "hjb/base/philox.hpp"
#include "hjb/base/text.hpp"
#include "hjb/control/policy.hpp"
#include "hjb/problem/problem_file.hpp"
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
  return policy;
}

/// One way to run an export of a policy with 4 states, 4 inputs and a rate filter. Each reads rows of x and a period
/// from rows.txt, and prints a row of u and the filtered x for each.
struct Runner {
  std::string name, file, probe, driver_file, driver, command;
  bool float32 = false;

  friend std::ostream& operator<<(std::ostream& stream, const Runner& runner) { return stream << runner.name; }
};

inline constexpr const char* kCDriver = R"(
#include <stdio.h>
#include "law.h"
int main(void) {
  static law_filter filter;
  double row[5];
  while (scanf("%lf %lf %lf %lf %lf", row, row + 1, row + 2, row + 3, row + 4) == 5) {
    REAL x[law_states], u[law_inputs];
    for (int i = 0; i < 4; ++i) x[i] = (REAL)row[i];
    law(x, u);
    law_rates(&filter, x, (REAL)row[4]);
    for (int i = 0; i < 8; ++i) printf("%.17g%c", (double)(i < 4 ? u[i] : x[i - 4]), i < 7 ? ' ' : '\n');
  }
  return 0;
}
)";

inline constexpr const char* kPythonDriver = R"(
import numpy as np
from law import RateFilter, law
rows, rates = np.loadtxt("rows.txt"), RateFilter()
for row, u in zip(rows, law(rows[:, :4])):
    np.testing.assert_allclose(law(list(row[:4])), u, rtol=1e-9)
    print(*u, *rates(row[:4], float(row[4])))
)";

inline constexpr const char* kOctaveDriver = R"(
memory = [];
for row = load('rows.txt')'
  [~, memory, x] = law(row(1:4), memory, row(5));
  fprintf('%.17g ', law(row(1:4)'), x);
  fprintf('\n');
end
)";

inline constexpr std::string_view kStrict = "-Wall -Wextra -Wpedantic -Wconversion -Wdouble-promotion -Wshadow -Werror";

inline Runner c_runner(const std::string& name, const std::string& compiler, bool float32) {
  const std::string command = text("{} {} -ffp-contract=off -DREAL={} driver.c -lm -o driver && ./driver <rows.txt",
                                   compiler, kStrict, float32 ? "float" : "double");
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

inline Rows run(const Runner& runner, const Scratch& folder, const Rows& rows) {
  std::string table;
  for (const Row& row : rows) table += text("{} {} {} {} {}\n", row[0], row[1], row[2], row[3], row[4]);
  folder.write("rows.txt", table);
  folder.write(runner.driver_file, runner.driver);
  const Outcome outcome = folder.shell(runner.command);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.err, "");
  return parse_rows(outcome.out);
}

}  // namespace hjb::test
