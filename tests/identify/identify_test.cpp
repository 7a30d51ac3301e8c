// The fitted model against the plant that made the log.
#include <rapidcheck.h>

#include "hjb/base/philox.hpp"
#include "hjb/identify/regression.hpp"
#include "hjb/solve.hpp"
#include "support/plants.hpp"

namespace hjb::test {
namespace {

Identification fit_of(const Problem& problem, const std::vector<LogSource>& logs) {
  return fit(without_dynamics(problem), logs);
}

/// The largest error of the continuous model's rates at random points of the ranges, over the largest rate.
double model_error(const Problem& problem, const Identification& fit) {
  const Plant plant = fitted_plant(fit.problem, fit.sparse.value().model);
  Matrix truth(problem.state_count(), 50), fitted = truth;
  for (Index k = 0; k < truth.cols(); ++k) {
    const Exprs x = constants(Vector::NullaryExpr(
        truth.rows(), [&](Index i) { return problem.setpoint()[i] + 0.8 * problem.box()[i] * uniform(1, k, i); }));
    const Exprs u{fit.problem.trim()[0] + 0.1 * uniform(2, k, 0)};
    truth.col(k) = values(declared_dynamics(problem, x, u));
    fitted.col(k) = values(plant.rates(x, u));
  }
  return ((fitted - truth).rowwise().norm().array() / truth.rowwise().norm().array()).maxCoeff();
}

TEST(Fit, RecoversNonlinearPlantsAndTheirTrims) {
  for (const char* name : {"rtac", "f8", "reactor"})
    EXPECT_LT(model_error(example(name), fit_of(example(name), {record(example(name), {.rows = 20'000})})), 0.01)
        << name;
  EXPECT_NEAR(fit_of(example("reactor"), {record(example("reactor"), {.noise = 0.003})}).problem.trim()[0], 300, 0.3);
}

TEST(Fit, FindsTheInputsDelay) {
  const Problem problem = upright_pendulum();
  for (const int delay : {0, 1, 3, 6}) {
    const LogTable log = record(problem, {.rows = 10'000, .step = 0.01, .noise = 0.002});
    const Identification fit = fit_of(problem, with_early_inputs(log, delay));
    EXPECT_NEAR(fit.model().delays.inputs[0], 0.01 * delay, 1e-6);
    EXPECT_LT(model_error(problem, fit), 0.02);
  }
}

TEST(Fit, DerivesARateThatHasNoColumnFromQuantisedUnevenRows) {
  Problem problem = upright_pendulum();
  problem.states[1].rate_of = "angle";
  const LogTable fine = record(problem, {.rows = 40'000, .step = 0.004});
  std::vector<Index> kept;  // every row where the probe changes, and half of the others
  for (Index row = 0; row < fine.values.rows(); ++row)
    if (std::lround(fine.values(row, 0) / 0.004) % 2 == 0 || uniform(1, row, 0) > 0) kept.push_back(row);
  LogTable log{"log", {"t", "angle", "torque"}, fine.values(kept, std::vector{0, 1, 3})};
  log.values.col(1) = (log.values.col(1) * 1000).array().round() / 1000;
  const Identification fit = fit_of(problem, {log});
  EXPECT_THAT(fit.model().sensors, ::testing::ElementsAre(0));
  EXPECT_LT(model_error(problem, fit), 0.03);
}

TEST(Fit, KeepsFrictionOutOfTheSmoothModel) {
  const Problem problem = sliding_mass();
  const Identification fit = fit_of(problem, {record(problem, {.rows = 20'000, .step = 0.005, .noise = 0.001})});
  EXPECT_NEAR(fit.sparse->model.smooth(symbols(problem, {0, 0.01}, {0}))[1].value(), -0.02, 0.003);
  EXPECT_NEAR(fit.sparse->model.friction(symbols(problem, {0, 0.5}))[1].value(), -0.6, 0.05);
}

TEST(Fit, DropsIsolatedSpikes) {
  const Problem problem = upright_pendulum();
  LogTable log = record(problem, {.rows = 10'000, .step = 0.01, .noise = 0.002});
  log.values(1234, 2) = 9999, log.values(5678, 2) = -50, log.values(7001, 3) = 1e6;
  const Identification fit = fit_of(problem, {log});
  EXPECT_THAT(fit.notes, ::testing::Contains(HasSubstr("dropped 1 spike from 'torque'")));
  EXPECT_LT(model_error(problem, fit), 0.02);
}

constexpr const char* kSpring = R"(
  state = [{name = "x", range = [-1, 1], dynamics = "v"},
           {name = "v", range = [-2, 2], rate_of = "x", dynamics = "-4*x - 0.5*v + u"}]
  input = [{name = "u", range = [-4, 4], trim = 0}]
  cost.state = "x^2")";

/// Of that spring, in many runs, with an end stop at x = `wall`. The logged v is a backward difference if `is_late`.
LogTable spring_log(double wall, bool is_late) {
  constexpr Index kRunRows = 300, kSubsteps = 100;
  constexpr double kStep = 0.04;
  LogTable log{"spring", {"t", "x", "v", "u"}, Matrix(40 * kRunRows, 4)};
  double x = 0;
  double v = 0;
  double last_x = 0;
  for (Index row = 0; row < log.values.rows(); ++row) {
    const double u = 4 * uniform(1, row / 10, 0);
    log.values.row(row) << kStep * static_cast<double>(row % kRunRows), x, is_late ? (x - last_x) / kStep : v, u;
    last_x = x;
    for (Index k = 0; k < kSubsteps; ++k) {
      v += kStep / kSubsteps * (-4 * x - 0.5 * v + u);
      x += kStep / kSubsteps * v;
      if (x > wall) continue;
      x = wall;
      v = 0.3 * std::abs(v);
    }
  }
  return log;
}

TEST(Fit, LeavesOutTheImpactsOnAnEndStop) {
  const Problem problem = parse_problem(kSpring);
  const Identification hit = fit_of(problem, {spring_log(-0.8, false)});
  EXPECT_THAT(hit.notes, ::testing::Contains(HasSubstr("x hits an end stop at -0.8")));
  EXPECT_LT(model_error(problem, hit), 0.01);
  EXPECT_THAT(fit_of(problem, {spring_log(-9, false)}).notes,
              ::testing::Not(::testing::Contains(HasSubstr("end stop"))));
}

// Taking the late rate for exact would leave the poles with 0.04 less damping.
TEST(Fit, KeepsTheDampingWhenARateIsLoggedLate) {
  const Identification found = fit_of(parse_problem(kSpring), {spring_log(-9, true)});
  EXPECT_NEAR(fitted_plant(found.problem, found.sparse.value().model).linear.a.trace() / 2, -0.25, 0.01);
}

TEST(Fit, FindsTheTrimOfAnInputThatActsThroughItsSquare) {
  Problem problem = parse_problem(R"(
    state = [{name = "h", range = [-1, 1], dynamics = "v"}, {name = "v", range = [-1, 1], dynamics = "w^2 - 4"}]
    input = [{name = "w", range = [0, 3]}]
    cost.state = "h^2 + v^2")");
  const Identification fit = fit_of(problem, {record(problem, {.rows = 20'000, .step = 0.01, .noise = 0.001})});
  EXPECT_NEAR(fit.problem.trim()[0], 2, 0.02);
}

TEST(Fit, NamesARateInTheWrongUnits) {
  Problem problem = upright_pendulum();
  problem.states[1].rate_of = "angle";
  LogTable log = record(problem, {.rows = 5000});
  log.values.col(2) *= 60 / kTurn;
  EXPECT_THAT([&] { fit_of(problem, {log}); }, fails_with("about 9."));
}

TEST(Regression, SelectsExactlyTheColumnsThatMatter) {
  EXPECT_PROPERTY([](std::uint16_t seed) {
    Matrix rows = Matrix::NullaryExpr(60, 13, [&](Index i, Index j) { return uniform(seed, i, j); });
    const Index first = 1 + seed % 5, second = 6 + seed / 5 % 6;
    rows.col(12) = 1e-3 * rows.col(12) + rows.col(first) - 0.5 * rows.col(second);
    std::vector<Candidate> candidates;
    for (Index column = 1; column < 12; ++column) candidates.push_back({column, 0.4});
    Columns chosen = select_columns(rows.transpose() * rows, {0}, candidates, 12);
    std::ranges::sort(chosen);
    RC_ASSERT(chosen == (Columns{0, first, second}));
  });
}

}  // namespace
}  // namespace hjb::test
