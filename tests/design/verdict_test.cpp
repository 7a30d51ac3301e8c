// Logs that cannot support a controller are refused with their cause, and harmless changes to a log change nothing.
#include "hjb/base/philox.hpp"
#include "hjb/solve.hpp"
#include "support/plants.hpp"

namespace hjb::test {
namespace {

constexpr Index kTime = 0, kAngle = 1, kRate = 2, kTorque = 3;

LogTable pendulum_log(double noise = 0.003, double probing = 1) {
  return record(upright_pendulum(), {.rows = 10'000, .step = 0.01, .noise = noise, .probing = probing});
}

auto solving(const Problem& problem, const LogTable& log, const std::string& method = "auto") {
  return [=] { solve(without_dynamics(problem), {log}, {.method = method}); };
}

auto refused_for(const std::string& cause) { return fails_with<Refusal>(cause); }

Vector noise(Index rows, std::uint64_t seed) {
  return Vector::NullaryExpr(rows, [&](Index row) { return uniform(seed, row, 0); });
}

TEST(Verdict, RefusesShuffledInputsUnderEveryMethod) {
  LogTable log = pendulum_log();
  const Vector inputs = log.values.col(kTorque);
  for (Index row = 0; row < inputs.size(); ++row) log.values(row, kTorque) = inputs[row * 7919 % inputs.size()];
  for (const char* method : {"auto", "paper", "direct", "rollout"})
    EXPECT_THAT(solving(upright_pendulum(), log, method), refused_for("no clear effect")) << method;
}

TEST(Verdict, RefusesPureFeedback) {
  for (const double level : {0.0, 0.001, 0.01})
    EXPECT_THAT(solving(upright_pendulum(), pendulum_log(level, 0)), refused_for("feedback")) << level;
}

TEST(Verdict, RefusesSaturatedFeedbackAndTakesAWeakProbe) {
  const Problem problem = example("reactor");
  EXPECT_THAT(solving(problem, record(problem, {.rows = 20'000, .probing = 0})), refused_for("pure feedback"));
  EXPECT_NO_THROW(solving(problem, record(problem, {.rows = 20'000, .probing = 0.15}))());
}

TEST(Verdict, RefusesAPlantThatNeverMoved) {
  for (const double level : {0.0, 0.01}) {
    LogTable log = pendulum_log();
    for (const Index column : {kAngle, kRate}) log.values.col(column) = level * noise(log.values.rows(), column);
    EXPECT_THAT(solving(upright_pendulum(), log), refused_for("never moved"));
  }
}

TEST(Verdict, RefusesADeadInput) {
  Problem problem = upright_pendulum();
  problem.inputs.push_back({.name = "spare", .range = {-1, 1}, .trim = 0});
  LogTable log = record(problem, {.rows = 10'000, .step = 0.01, .noise = 0.003});
  EXPECT_THAT(solving(problem, log), refused_for("'spare' has no clear effect"));
  log.values.rightCols(1).setZero();
  EXPECT_THAT(solving(problem, log), refused_for("'spare' never changes"));
}

TEST(Verdict, RefusesAPlantThatCannotBeStabilised) {
  const Problem problem = linear_problem(Matrix{{0.5, 0}, {1, -1}}, Matrix{{0}, {1}}, Matrix::Identity(2, 2));
  EXPECT_THAT([&] { solve(problem, {}); }, refused_for("cannot be stabilised"));
  for (const double level : {0.0, 0.01}) {
    LogTable log{"log", {"t", "x0", "x1", "u0"}, Matrix(10'000, 4)};
    Eigen::Vector2d x;
    for (Index row = 0; row < log.values.rows(); ++row) {
      if (row % 100 == 0) x = {0.7 * uniform(1, row, 0), uniform(1, row, 1)};
      const double u = 2 * uniform(2, row / 10, 0);
      log.values.row(row) << 0.01 * (row % 100), x[0] + level * uniform(3, row, 0), x[1] + level * uniform(3, row, 1),
          u;
      x += 0.01 * Eigen::Vector2d(0.5 * x[0], x[0] - x[1] + u);
    }
    EXPECT_THAT(solving(problem, log), refused_for("cannot be stabilised")) << level;
  }
}

TEST(Verdict, RefusesASetPointOutsideTheData) {
  Problem problem = upright_pendulum();
  problem.states[0].setpoint = 1.2, problem.states[0].range = {0.9, 1.5},
  problem.cost.state = "(angle - 1.2)^2 + rate^2";
  EXPECT_THAT(solving(problem, pendulum_log()), refused_for("set point is outside the data"));
}

TEST(Verdict, RefusesAWrongTrimAndFindsAnAbsentOne) {
  Problem problem = upright_pendulum();
  LogTable log = pendulum_log();
  log.values.col(kTorque).array() += 2;
  problem.inputs[0].range = {-4, 8};
  EXPECT_THAT(solving(problem, log), refused_for("not an equilibrium"));
  problem.inputs[0].trim.reset();
  EXPECT_NEAR(solve(problem, {log}).policy.problem.trim()[0], 2, 0.01);
}

TEST(Verdict, WarnsOfASmallOffsetAndRefusesALargerOne) {
  const Problem problem = without_dynamics(upright_pendulum());
  LogTable log = pendulum_log(0);
  EXPECT_THAT(solve(problem, {log}).verdict.cautions, ::testing::IsEmpty());
  log.values.col(kTorque).array() += 0.03;
  EXPECT_THAT(solve(problem, {log}).verdict.cautions, ::testing::ElementsAre(HasSubstr("angle may come to rest")));
  log.values.col(kTorque).array() += 0.3;
  EXPECT_THAT(solving(problem, log), refused_for("not an equilibrium"));
}

TEST(Verdict, RefusesAControllerThatFrictionWouldHoldFarFromTheSetPoint) {
  Problem problem = sliding_mass();
  const LogTable log = record(problem, {.rows = 20'000, .step = 0.005, .noise = 0.001});
  EXPECT_THAT(solve(problem, {log}).verdict.cautions, ::testing::Contains(HasSubstr("friction can hold")));
  problem.inputs[0].weight = 100;
  EXPECT_THAT(solving(problem, log), refused_for("friction can hold"));
}

TEST(Verdict, RefusesAControllerThatADelayWouldDestabilise) {
  Problem problem = without_dynamics(upright_pendulum());
  const std::vector<LogSource> runs = with_early_inputs(pendulum_log(), 6);
  EXPECT_NO_THROW(solve(problem, runs));
  problem.inputs[0].weight = 1e-3;
  EXPECT_THAT([&] { solve(problem, runs); }, refused_for("delay of 6 rows"));
}

TEST(Verdict, RefusesTooFewRowsAndASingularSystem) {
  LogTable log = pendulum_log();
  log.values.conservativeResize(30, Eigen::NoChange);
  EXPECT_THAT(solving(upright_pendulum(), log), refused_for("too few rows"));
  Problem problem = upright_pendulum();
  problem.basis.critic = {{2}, {"3*rate^2 + angle*rate"}};
  EXPECT_THAT([&] { solve(problem, {}, {.method = "paper"}); }, refused_for("singular"));
}

TEST(Verdict, CatchesThePapersMethodConvergingToABadPolicy) {
  Problem problem = example("rtac_paper");
  for (State& state : problem.states) state.range = {-1.5, 1.5};
  const Solution solution = attempt(problem, {}, {.method = "paper", .samples = 1001});
  EXPECT_THAT(solution.verdict.refusal, HasSubstr("the controller"));
  EXPECT_EQ(solution.policy.rejection, solution.verdict.refusal);
}

TEST(Verdict, ShowsAFlippedSignAndCheckRefusesIt) {
  const Problem problem = without_dynamics(upright_pendulum());
  LogTable flipped = pendulum_log();
  flipped.values.col(kTorque) *= -1;
  const Solution solution = solve(problem, {flipped});
  EXPECT_THAT(solution.verdict.effects[0], HasSubstr("raising torque drives rate down"));
  EXPECT_TRUE(check(problem, solution.policy, {flipped}).verdict.passed());
  EXPECT_THAT(check(problem, solution.policy, {pendulum_log()}).verdict.refusal, HasSubstr("fails near the set point"));
}

TEST(Invariance, UnitsTurnsAndFilesDoNotChangeTheController) {
  const Problem problem = without_dynamics(upright_pendulum());
  const LogTable log = pendulum_log();
  const Vector x{{0.25, 0.3}};
  const double expected = input_at(solve(problem, {log}).policy, x)[0];
  EXPECT_NEAR(input_at(solve(problem, split_runs(log)).policy, x)[0], expected, 1e-9);

  LogTable turned = log;
  turned.values.col(kAngle) += kTurn * (3 * noise(log.values.rows(), 1)).array().round().matrix();
  EXPECT_NEAR(input_at(solve(problem, {turned}).policy, x)[0], expected, 1e-6);

  LogTable scaled = log;
  scaled.values *= Vector{{1e3, 1, 1e4, 1e-3}}.asDiagonal();
  Problem other = problem;
  other.log.time_unit = "ms";
  other.states[1].range = {-6e3, 6e3};
  other.inputs[0].range = {-6e-3, 6e-3}, other.inputs[0].weight = 1e6;
  other.cost.state = "10*angle^2 + (rate/1e4)^2";
  EXPECT_NEAR(1e3 * input_at(solve(other, {scaled}).policy, Vector{{0.25, 3e3}})[0], expected, 1e-6);
  EXPECT_EQ(scaled.values(1, kTime), 10);
}

}  // namespace
}  // namespace hjb::test
