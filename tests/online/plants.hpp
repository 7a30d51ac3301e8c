// Plants that the tests of the online learner share.
#pragma once

#include "hjb/base/linalg.hpp"
#include "hjb/base/text.hpp"
#include "hjb/online/episodes.hpp"
#include "hjb/problem/problem_file.hpp"
#include "support/support.hpp"

namespace hjb::test {

using namespace online;

inline Vector numbers(std::initializer_list<double> values) { return to_vector(values); }

inline Problem example(const std::string& name) { return load_problem(source_file("data/" + name + ".toml")); }

inline std::vector<Episode> run(const Problem& problem, const Vector& start, int episodes = 1,
                                Method method = Method::automatic) {
  Learner learner(problem, {method, {}, start});
  return run_episodes(learner, {.start = start, .episodes = episodes, .trace_rows = 0}).episodes;
}

/// dx/dt = A x + B u at the cost x'x + u'u, with no ranges.
struct LinearPlant {
  Matrix a, b;

  Problem problem() const {
    Problem problem;
    problem.cost.state = "0";
    for (Index j = 0; j < b.cols(); ++j) problem.inputs.push_back({.name = text("u{}", j)});
    for (Index i = 0; i < a.rows(); ++i) {
      std::string rate = "0";
      for (Index k = 0; k < a.cols(); ++k) rate += text(" + ({})*x{}", a(i, k), k);
      for (Index j = 0; j < b.cols(); ++j) rate += text(" + ({})*u{}", b(i, j), j);
      problem.states.push_back({.name = text("x{}", i), .dynamics = rate});
      problem.cost.state += text(" + x{}^2", i);
    }
    return problem;
  }

  Matrix riccati() const { return *solve_riccati(a, b * b.transpose(), Matrix::Identity(a.rows(), a.rows())); }

  /// Of the quadratic terms, in the critic's order.
  Vector optimal_weights() const {
    const Matrix p = riccati();
    std::vector<double> weights;
    for (const Term& term : monomials(a.rows(), 2))
      weights.push_back((term[0] == term[1] ? 1 : 2) * p(term[0], term[1]));
    return to_vector(weights);
  }
};

/// Unstable, with two inputs.
inline LinearPlant unstable_plant() {
  return {Matrix{{0.5, 1, 0}, {0, -0.2, 1}, {1, -1, 0.8}}, Matrix{{0, 0}, {1, 0}, {0.3, 1}}};
}

MATCHER_P2(is_near, expected, tolerance, "") {
  *result_listener << "which is " << arg.transpose() << ", against " << expected.transpose();
  return arg.size() == expected.size() && (arg - expected).template lpNorm<Eigen::Infinity>() <= tolerance;
}

}  // namespace hjb::test
