// Problems and logs for the tests.
#pragma once

#include "hjb/control/policy.hpp"
#include "hjb/problem/problem_file.hpp"
#include "hjb/verify/record.hpp"
#include "support/support.hpp"

namespace hjb::test {

inline Problem example(const std::string& name) { return load_problem(source_file("data/" + name + ".toml")); }

/// dx/dt = A x + B u with the cost x'Qx + u'u, no limits, and ranges of +-1.
Problem linear_problem(const Matrix& a, const Matrix& b, const Matrix& q);

/// A damped pendulum about its upright position, with a limited torque.
Problem upright_pendulum();

/// A damped mass with dry friction of 0.6.
Problem sliding_mass();

Problem without_dynamics(Problem problem);

/// The log's runs, each as a table of its own.
std::vector<LogSource> split_runs(const LogTable& log);

/// The log's runs, with the last column moved up, as if that input acted `delay` rows after it was logged.
std::vector<LogSource> with_early_inputs(const LogTable& log, int delay);

/// The policy's input at x.
Vector input_at(const Policy& policy, const Vector& x);

/// du/dx at the set point.
Matrix gain_of(const Policy& policy);

}  // namespace hjb::test
