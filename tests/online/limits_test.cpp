// The learner's limits, and what it refuses.
#include <rapidcheck.h>

#include "online/plants.hpp"

namespace hjb::test {
namespace {

/// Small whole numbers, so that rows are often parallel, repeated or zero.
Matrix random_matrix(Index rows, Index columns) {
  Matrix matrix(rows, columns);
  for (double& entry : matrix.reshaped()) entry = *rc::gen::resize(100, rc::gen::inRange(-3, 4));
  return matrix;
}

/// The KKT conditions prove a convex program's optimum.
TEST(Projection, MeetsTheKktConditionsWheneverAnInputIsFeasible) {
  EXPECT_PROPERTY([] {
    for (int repeat = 0; repeat < 10; ++repeat) {
      const Index m = *rc::gen::inRange(1, 5), k = *rc::gen::inRange(1, 10);
      const Vector weights = random_matrix(m, 1).array().exp(), target = 30 * random_matrix(m, 1);
      const Matrix normals = random_matrix(m, k);
      const Vector values = -normals.transpose() * random_matrix(m, 1) - random_matrix(k, 1).cwiseAbs();
      Projection projection(weights, 0, k, k);
      RC_ASSERT(projection.solve(target, {values, normals}));
      const Vector &d = projection.result(), &multipliers = projection.multipliers();
      const Vector slack = values + normals.transpose() * d;
      RC_ASSERT(slack.maxCoeff() < 1e-12);
      RC_ASSERT(multipliers.minCoeff() > -1e-9);
      RC_ASSERT(multipliers.cwiseProduct(slack).norm() < 1e-7);
      RC_ASSERT((2 * weights.cwiseProduct(d - target) + normals * multipliers).norm() < 1e-7);
    }
  });
}

TEST(Projection, GivesWayInOrder) {
  Projection projection(numbers({1}), 1, 3, 4);  // a range, two input constraints and a barrier
  const Matrix normals{{1, 1, -1, -1}};
  const auto result = [&](const Vector& values) {
    EXPECT_FALSE(projection.solve(numbers({0}), {values, normals}));
    return projection.result()[0];
  };
  EXPECT_NEAR(result(numbers({-5, -2, 0, 3})), 2, 1e-12);  // u <= 2 holds against the barrier's u >= 3
  EXPECT_NEAR(result(numbers({-5, -2, 4, 0})), 3, 1e-6);   // u <= 2 and u >= 4 meet half way
  EXPECT_NEAR(result(numbers({-5, -9, 7, 0})), 5, 1e-12);  // the range holds against u >= 7
}

TEST(Limits, TheDefaultKeepsThePapersConstraints) {
  const std::vector<Episode> episodes = run(example("lee_choi_constrained"), numbers({-5, 5}), 3);
  for (const Episode& episode : episodes) EXPECT_LT(episode.worst_violation, 1e-12);
  EXPECT_LT(episodes[1].cost, 42.6);
  EXPECT_LT(episodes[2].cost, 42.6);
}

TEST(Limits, AMultiplierIsPositiveOnlyWhileItsConstraintBinds) {
  Learner learner(example("lee_choi_constrained"));
  const Trace trace = run_episodes(learner, {numbers({-5, 5})}).trace;
  const Vector slack = 0.1 * trace.states.col(0).array().square() + trace.inputs.col(0).array() - 3;
  EXPECT_GT(trace.multipliers.col(0).maxCoeff(), 1);
  EXPECT_LT(trace.multipliers.col(0).cwiseProduct(slack).norm(), 1e-10);
}

TEST(Limits, ABarrierKeepsAStateLimitFromAColdStart) {
  Problem problem = example("pendulum");
  const auto lowest_rate = [&](double noise) {
    Learner learner(problem);
    const Summary summary = run_episodes(learner, {numbers({0.8, 0}), 2, noise});
    EXPECT_TRUE(summary.episodes[1].settled);
    return summary.trace.states.col(1).minCoeff();
  };
  EXPECT_LT(lowest_rate(0), -0.8);
  problem.constraints = {{"-rate - 0.4"}};
  EXPECT_THAT(lowest_rate(0), ::testing::AllOf(::testing::Ge(-0.4), ::testing::Le(-0.39)));
  EXPECT_GE(lowest_rate(0.0003), -0.4);
  problem.constraints.clear();
  problem.states[1].limit = {-0.4, kInfinity};
  EXPECT_GE(lowest_rate(0), -0.4);
}

TEST(Limits, WithNoFeasibleInputItSaysSoAndKeepsTheRange) {
  Problem problem = example("lee_choi_constrained");
  problem.inputs[0].range = {-1, 1};
  Learner learner(problem);
  const Summary summary = run_episodes(learner, {numbers({-8, 5})});
  EXPECT_GT(summary.episodes[0].infeasible_steps, 0);
  EXPECT_THAT(summary.warnings(), ::testing::Contains(HasSubstr("no input was feasible")));
  EXPECT_LE(summary.trace.inputs.cwiseAbs().maxCoeff(), 1);
}

TEST(Limits, EveryMethodKeepsThemWhateverItIsFed) {
  Problem problem = example("lee_choi_constrained");
  problem.inputs[0].range = {-2.5, 1.1};
  EXPECT_PROPERTY([&] {
    Learner learner(problem, {*rc::gen::element(Method::automatic, Method::paper, Method::td)});
    for (int k = 0; k < 50; ++k) {
      const Vector x = random_matrix(2, 1) * *rc::gen::element(1e-3, 1.0, 1.0, 1e4, 1e9, 1e200, kInfinity);
      const double u = learner.step(as_span(x))[0];
      RC_ASSERT(problem.inputs[0].range.contains(u));
      if (learner.status() == StepStatus::ok) RC_ASSERT(std::max(0.1 * x[0] * x[0] + u - 3, 0.3 * x[1] - u - 2) < 1e-9);
    }
    RC_ASSERT(learner.actor_critic()->weights().allFinite());
  });
}

TEST(Refusals, NameTheCause) {
  const auto with = [](auto change) {
    Problem problem = example("pendulum");
    change(problem);
    return [problem] { run(problem, numbers({0.1, 0})); };
  };
  EXPECT_THAT(with([](Problem& p) { p.constraints = {{"torque^2 - 4"}}; }), fails_with("not affine"));
  EXPECT_THAT(with([](Problem& p) { p.constraints = {{"abs(torque) - 4"}}; }), fails_with("not affine"));
  EXPECT_THAT(with([](Problem& p) { p.constraints = {{"angle - 1"}}; }), fails_with("no input acts"));
  EXPECT_THAT(with([](Problem& p) { p.basis.critic.degrees = {3}; }), fails_with("basis.critic"));
  EXPECT_THAT(with([](Problem& p) { p.online.drift_terms.assign(300, "angle"); }), fails_with("limit is 300"));
  EXPECT_THAT(with([](Problem& p) { p.online.drift_terms = {"angel"}; }), fails_with("online.drift_terms"));
  EXPECT_THAT(with([](Problem& p) { p.online.initial_weights = {1}; }), fails_with("has 3 terms"));
  EXPECT_THAT(with([](Problem& p) { p.online.td_rate = -1; }), fails_with("online.td_rate"));
  EXPECT_THAT(with([](Problem& p) { p.online.barrier_rate = 2000; }), fails_with("online.barrier_rate"));
  EXPECT_THAT(with([](Problem& p) { p.inputs[0].delay = 0.1; }),
              fails_with("'torque' has a delay, so the learner needs"));
  EXPECT_THAT(with([](Problem& p) { p.online.dither = 1; }), fails_with("online.dither"));
  EXPECT_THAT(with([](Problem& p) { p.online.duration = 1e-9; }), fails_with("online.duration"));
  EXPECT_THAT(with([](Problem& p) { p.online.step = 1e-12; }), fails_with("the limit is"));
}

}  // namespace
}  // namespace hjb::test
