// The methods against published and exact answers, on every back end.
#include <rapidcheck.h>

#include "hjb/base/linalg.hpp"
#include "hjb/base/philox.hpp"
#include "hjb/design/policy_iteration.hpp"
#include "hjb/design/refine.hpp"
#include "hjb/solve.hpp"
#include "hjb/verify/simulate.hpp"
#include "support/backends.hpp"
#include "support/plants.hpp"

namespace hjb::test {
namespace {

class Learning : public OnBackend {
 protected:
  SolveOptions options(const std::string& method, int degree = 0, Index samples = 0) {
    return {.method = method, .degree = degree, .samples = samples, .hardware = {GetParam()}, .period = 0};
  }
};
RUN_ON_BACKENDS(Learning, "cpu", "cuda");

constexpr double kRtacOptimum = 0.697534;  // from (0.4, 0, 0.4, 0), by trajectory optimisation
const Vector kRtacStart{{0.4, 0, 0.4, 0}};

/// The diesel engine of Jiang and Jiang, "Robust Adaptive Dynamic Programming", example 2.2.
const Matrix kDieselA{{-0.4125, -0.0248, 0.0741, 0.0089, 0, 0},    {101.5873, -7.2651, 2.7608, 2.8068, 0, 0},
                      {0.0704, 0.0085, -0.0741, -0.0089, 0, 0.02}, {0.0878, 0.2672, 0, -0.3674, 0.0044, 0.3962},
                      {-1.8414, 0.099, 0, 0, -0.0343, -0.033},     {0, 0, 0, -359, 187.5364, -87.0316}};
const Matrix kDieselB{{-0.0042, 0.0064}, {-1.036, 1.5849}, {0.0042, 0}, {0.1261, 0}, {0, -0.0168}, {0, 0}};
const Matrix kDieselQ = Vector{{100, 0, 0, 0, 0, 100}}.asDiagonal();
const Matrix kDieselGain{{10.7537, 0.3875, 0.4006, 24.8446, -13.6677, -0.1672},
                         {8.9983, 0.2031, 0.0681, 9.2032, -5.0796, 0.0180}};

Problem diesel() {
  Problem problem = linear_problem(kDieselA, kDieselB, kDieselQ);
  problem.solver.initial_policy = {"0", "0"};
  return problem;
}

/// V* = x1^2/2 + x2^2 and u* = -(cos(2 x1) + 2) x2.
Problem vamvoudakis_lewis() {
  return parse_problem(R"toml(
    state = [{name = "x1", range = [-1, 1], dynamics = "-x1 + x2"},
             {name = "x2", range = [-1, 1], dynamics = "-(x1 + x2)/2 + x2*(cos(2*x1) + 2)^2/2 + (cos(2*x1) + 2)*u"}]
    input = [{name = "u"}]
    cost.state = "x1^2 + x2^2"
    basis = {critic = [2], actor = [1, "x2*cos(2*x1)"]})toml");
}

TEST_P(Learning, ThePapersRtacRunIsNearTheOptimumAndWithinTheLimit) {
  const Problem problem = example("rtac_paper");
  const Solution solution = solve(problem, {}, options("paper", 0, 1001));
  EXPECT_TRUE(solution.selection.best().converged);
  const Simulation run = simulate(problem, solution.policy, kRtacStart);
  EXPECT_THAT(run.cost, ::testing::AllOf(::testing::Gt(kRtacOptimum), ::testing::Lt(0.705)));
  EXPECT_LE(run.trajectory.col(5).cwiseAbs().maxCoeff(), 0.2);
}

TEST_P(Learning, FindsTheDieselEnginesPublishedGain) {
  for (const char* method : {"paper", "direct"})
    EXPECT_LT((gain_of(solve(diesel(), {}, options(method, 2)).policy) + kDieselGain).norm(), 1e-4 * kDieselGain.norm())
        << method;
  const LogTable log = record(diesel(), {.rows = 20'000, .step = 2e-4});
  EXPECT_LT((gain_of(solve(without_dynamics(diesel()), {log}, options("paper", 2)).policy) + kDieselGain).norm(),
            1e-4 * kDieselGain.norm());
}

// Theorem 1. On a linear plant the model-based iteration (12)-(14) is Kleinman's.
TEST_P(Learning, EachIterateEqualsTheModelBasedOne) {
  const Solution solution = solve(diesel(), {}, options("paper", 2));
  const std::vector<Iterate>& history = solution.selection.best().history;
  ASSERT_GE(history.size(), 5);
  EXPECT_NEAR(history[0].actor(0, 0), -47.8326, 1e-2);  // as published
  Matrix gain = Matrix::Zero(2, 6);
  for (const Iterate& iterate : history) {
    const Matrix p = *solve_riccati(kDieselA + kDieselB * gain, Matrix::Zero(6, 6), kDieselQ + gain.transpose() * gain);
    gain = -kDieselB.transpose() * p;
    EXPECT_TRUE(iterate.actor.isApprox(gain, 1e-5));
    EXPECT_NEAR(iterate.critic[0] / p(0, 0), 1, 1e-5);
  }
}

TEST_P(Learning, FindsTheVamvoudakisLewisWeights) {
  Problem problem = vamvoudakis_lewis();
  const LogTable log = record(problem, {.rows = 20'000, .step = 5e-4});
  const auto expect_exact = [](const Policy& policy) {
    EXPECT_LT((policy.critic.weights - Matrix{{0.5, 0, 1}}).norm(), 1e-4) << policy.critic.weights;
    EXPECT_LT((policy.actor.weights - Matrix{{0, -2, -1}}).norm(), 1e-4) << policy.actor.weights;
  };
  for (const char* method : {"paper", "direct"}) {
    expect_exact(solve(problem, {}, options(method)).policy);
    expect_exact(solve(without_dynamics(problem), {log}, options(method)).policy);
  }
  problem.solver.weighting = "galerkin";
  expect_exact(solve(problem, {}, options("paper")).policy);
}

// dx/dt = x^2/100 + u with Q = (x^2 + x^4)/100 has u*(2) = -0.48899889 and V*(2) = 0.73417637.
TEST_P(Learning, RefinementFindsAValueThatIsNoPolynomial) {
  const Problem problem = parse_problem(R"toml(
    state = [{name = "x", range = [-2.5, 2.5], dynamics = "0.01*x^2 + u"}]
    input = [{name = "u"}]
    cost.state = "0.01*(x^2 + x^4)")toml");
  const Policy policy = solve(problem, {}, options("rollout")).policy;
  EXPECT_NEAR(simulate(problem, policy, Vector{{2}}).cost, 0.73417637, 1e-4);
  EXPECT_NEAR(input_at(policy, Vector{{2}})[0], -0.48899889, 5e-3);
  EXPECT_NEAR(policy.critic(symbols(problem, {2}))[0].value(), 0.73417637, 0.03);
}

TEST_P(Learning, FromANoisyLogAloneRtacComesWithinAQuarterPercent) {
  const Problem problem = example("rtac");
  const Policy policy = solve(without_dynamics(problem), {record(problem, {.noise = 0.01})}, options("auto")).policy;
  EXPECT_LT(simulate(problem, policy, kRtacStart).cost, 1.0025 * kRtacOptimum);
  EXPECT_NEAR(simulate(without_dynamics(problem), policy, kRtacStart).cost, kRtacOptimum, 0.02);  // on its own model
}

TEST_P(Learning, CostatesAreTheGradientOfTheCost) {
  const Plant reactor = declared_plant(example("reactor"));
  for (const double period : {0.0, 0.6 / regulate(reactor).fastest_rate()}) {
    const RegulatedPlant plant = regulate(reactor, period);
    ASSERT_EQ(plant.period, period);
    Expansion actor{actor_basis(plant.problem, 3), plant.lqr.gain};
    actor.weights.conservativeResizeLike(Matrix::Constant(1, actor.basis.size(), -2));
    const Context context{*backend};
    TrainingLoop loop(context, plant, actor);
    const Matrix start{{0.55, 345}};
    const Visits visits = loop.run(actor, {start}, {1'000'000}).visits;
    ASSERT_GT(visits.x.rows(), 0);
    ASSERT_TRUE(visits.x.topRows(1) == start);
    for (int i = 0; i < 2; ++i) {
      const Matrix nudge = 1e-6 * plant.problem.box()[i] * Vector::Unit(2, i).transpose();
      const double slope =
          (loop.costs(actor, {start + nudge}) - loop.costs(actor, {start - nudge}))[0] / (2 * nudge(i));
      EXPECT_NEAR(visits.costate(0, i) / slope, 1, 1e-6) << period;
    }
  }
}

TEST_P(Learning, StoredAndStreamedSamplesGiveTheCpusMatrix) {
  const RegulatedPlant plant = regulate(declared_plant(example("quadrotor")));
  const auto form = [&](Backend& on, int degree, double most_bytes) {
    const Context context{on};
    BellmanSystem system(context, plant.problem, make_approximation(plant, degree),
                         SimulatedSamples(plant, 1).draw(on, 1003, most_bytes), Weighting::least_squares);
    const Matrix first = system.form({}, 1003);
    return system.form(Vector::Constant(first.rows(), 0.01), 1003);  // which keeps the critic's block
  };
  for (const int degree : {2, 3}) {
    const Matrix expected =
        form(*make_cpu_backend(1, std::ssize(simd_levels()) - 1), degree, kInfinity).leftCols(degree == 2 ? 126 : 802);
    const Vector scale = expected.diagonal().cwiseSqrt().cwiseInverse();
    for (const double most_bytes : {kInfinity, 0.0})
      EXPECT_LT((scale.asDiagonal() * (form(*backend, degree, most_bytes).leftCols(scale.size()) - expected) *
                 scale.asDiagonal())
                    .cwiseAbs()
                    .maxCoeff(),
                1e-11);
  }
}

// A job this large starts on a subsample and ends with the chord method.
TEST_P(Learning, ALargeJobEndsAtTheFixedPointOfTheWholeSystem) {
  constexpr Index kCount = 250'000;
  Problem problem = example("rtac_paper");
  for (State& state : problem.states) state.range = {-0.1, 0.1};
  const RegulatedPlant plant = regulate(declared_plant(problem));
  const Context context{*backend};
  const Approximation approximation = make_approximation(plant, 0);
  const Samples samples = SimulatedSamples(plant, 1).draw(*backend, kCount, kInfinity);
  for (const Weighting weighting : {Weighting::least_squares, Weighting::relative, Weighting::galerkin}) {
    const TrainedActor found = iterate_policy(context, plant.problem, approximation, samples, weighting, "paper", 60);
    Vector theta(approximation.unknowns(problem));
    theta << found.critic->weights.transpose(), found.actor.weights.transpose();
    BellmanSystem system(context, plant.problem, approximation, samples, weighting);
    EXPECT_TRUE(found.converged);
    EXPECT_LT(system.solve(system.form(theta, kCount)).norm(), 1e-4);  // a first matrix is in FP64

    theta *= 1.1;
    const Matrix whole = BellmanSystem(context, plant.problem, approximation, samples, weighting).form(theta, kCount);
    EXPECT_TRUE(system.residual(theta, kCount).isApprox(whole.rightCols(1), 1e-9));
    const Vector step = system.solve(whole);
    EXPECT_LT((system.solve(system.form(theta, kCount)) - step).norm() / step.norm(), 1e-2);
  }
}

TEST(Riccati, SolvesTheCarexExamples) {
  const Matrix q{{9, 6}, {6, 4}};
  EXPECT_TRUE(solve_riccati(Matrix{{0, 1}, {0, 0}}, Matrix{{0, 0}, {0, 1}}, Matrix{{1, 0}, {0, 2}})
                  ->isApprox(Matrix{{2, 1}, {1, 2}}, 1e-10));
  EXPECT_TRUE(solve_riccati(Matrix{{4, 3}, {-4.5, -3.5}}, Matrix{{1, -1}, {-1, 1}}, q)
                  ->isApprox((1 + std::sqrt(2)) * q, 1e-10));
  EXPECT_FALSE(solve_riccati(Matrix{{1, 0}, {0, -2}}, Matrix{{0, 0}, {0, 1}}, Matrix::Identity(2, 2)));
}

TEST(CpuLearning, FindsTheRegulatorOfAnyLinearPlant) {
  EXPECT_PROPERTY([](std::uint16_t seed) {
    const int n = 1 + seed % 3, m = 1 + seed / 3 % 2;
    const Matrix a =
        Matrix::NullaryExpr(n, n, [&](Index i, Index j) { return uniform(seed, i, j) - (i == j ? 0.5 : 0); });
    const Matrix b = Matrix::NullaryExpr(n, m, [&](Index i, Index j) { return uniform(seed, 9 + i, j); });
    const Matrix q = Matrix::Identity(n, n);
    const std::optional<Matrix> p = solve_riccati(a, b * b.transpose(), q);
    RC_PRE(p && p->norm() < 30);
    Problem problem = linear_problem(a, b, q);
    const RegulatedPlant plant = regulate(declared_plant(problem));
    const auto cpu = make_cpu_backend(1);
    const TrainedActor found =
        iterate_policy({*cpu}, problem, make_approximation(plant, 2),
                       SimulatedSamples(plant, seed).draw(*cpu, 200, kInfinity), Weighting::least_squares, "paper", 30);
    RC_ASSERT(found.actor.weights.isApprox(-b.transpose() * *p, 1e-4));
  });
}

TEST(CpuLearning, RecoversTheF8WhereLqrDiverges) {
  const Problem problem = example("f8");
  const Solution solution =
      solve(without_dynamics(problem), {record(problem, {.rows = 20'000})}, {.method = "rollout", .period = 0});
  const Vector stall{{0.523599, 0, 0}};
  EXPECT_LT(simulate(problem, solution.policy, stall).cost,
            1.02 * 0.2085271);  // the optimum, by trajectory optimisation
  Policy lqr = solution.policy;
  lqr.law->actor = solution.selection.candidates.front().actor;
  EXPECT_FALSE(simulate(problem, lqr, stall).settled);
}

}  // namespace
}  // namespace hjb::test
