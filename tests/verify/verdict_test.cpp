// Logs that cannot support a controller are refused with their cause, and harmless changes to a log change nothing.
#include "hjb/backend/cpu.hpp"
#include "hjb/base/philox.hpp"
#include "hjb/base/text.hpp"
#include "hjb/control/controller.hpp"
#include "hjb/solve.hpp"
#include "hjb/verify/simulate.hpp"
#include "support/plants.hpp"
#include "support/rig.hpp"

namespace hjb::test {
namespace {

constexpr Index kTime = 0, kAngle = 1, kRate = 2, kTorque = 3;

LogTable pendulum_log(double noise = 0.003, double probing = 1) {
  return record(upright_pendulum(), {.rows = 10'000, .step = 0.01, .noise = noise, .probing = probing});
}

auto solving(const Problem& problem, const LogTable& log, const std::string& method = "auto") {
  return [=] { solve(without_dynamics(problem), {log}, {.method = method}); };
}

/// Matches a callable that is refused for this cause, with `words` in its message.
auto refused_for(Cause cause, const std::string& words = "") {
  using namespace ::testing;
  return Throws<FailedCheck>(AllOf(Field(&FailedCheck::finding, Field(&Finding::cause, cause)),
                                   Property(&FailedCheck::what, HasSubstr(words))));
}

Vector noise(Index rows, std::uint64_t seed) {
  return Vector::NullaryExpr(rows, [&](Index row) { return uniform(seed, row, 0); });
}

TEST(Verdict, RefusesShuffledInputsUnderEveryMethod) {
  LogTable log = pendulum_log();
  const Vector inputs = log.values.col(kTorque);
  for (Index row = 0; row < inputs.size(); ++row) log.values(row, kTorque) = inputs[row * 7919 % inputs.size()];
  for (const char* method : {"auto", "paper", "direct", "rollout"})
    EXPECT_THAT(solving(upright_pendulum(), log, method), refused_for(Cause::dead_input)) << method;
}

TEST(Verdict, RefusesPureFeedback) {
  for (const double level : {0.0, 0.001, 0.01})
    EXPECT_THAT(solving(upright_pendulum(), pendulum_log(level, 0)), refused_for(Cause::pure_feedback)) << level;
}

TEST(Verdict, RefusesSaturatedFeedbackAndTakesAWeakProbe) {
  const Problem problem = example("reactor");
  EXPECT_THAT(solving(problem, record(problem, {.rows = 20'000, .probing = 0})), refused_for(Cause::pure_feedback));
  EXPECT_NO_THROW(solving(problem, record(problem, {.rows = 20'000, .probing = 0.15}))());
}

TEST(Verdict, RefusesALogThatShowsTheControllerRatherThanThePlant) {
  // The feedback had the true angle and rate. The log has only the angle, with a slowly wandering error.
  Problem problem = without_dynamics(upright_pendulum());
  problem.states[1].rate_of = "angle";
  LogTable log{"log", {"t", "angle", problem.inputs[0].name}, Matrix(5000, 3)};
  Eigen::Vector2d x;
  double error = 0;
  for (Index row = 0; row < log.values.rows(); ++row) {
    if (row % 200 == 0) x = {0.25 * uniform(1, row, 0), 0.6 * uniform(1, row, 1)};
    const double u = -20 * x[0] - 6.3 * x[1] + 0.75 * uniform(2, row / 10, 0);
    error = 0.95 * error + 0.0055 * uniform(3, row, 0);
    log.values.row(row) << 0.01 * (row % 200), x[0] + error, u;
    x[1] += 0.01 * (9.81 * x[0] + u);
    x[0] += 0.01 * x[1];
  }
  EXPECT_THAT(solving(problem, log), refused_for(Cause::pure_feedback, "which way"));
}

TEST(Verdict, RefusesAPlantThatNeverMoved) {
  for (const double level : {0.0, 0.01}) {
    LogTable log = pendulum_log();
    for (const Index column : {kAngle, kRate}) log.values.col(column) = level * noise(log.values.rows(), column);
    EXPECT_THAT(solving(upright_pendulum(), log), refused_for(Cause::never_moved));
  }
}

TEST(Verdict, RefusesADeadInput) {
  Problem problem = upright_pendulum();
  problem.inputs.push_back({.name = "spare", .range = {-1, 1}, .trim = 0});
  LogTable log = record(problem, {.rows = 10'000, .step = 0.01, .noise = 0.003});
  EXPECT_THAT(solving(problem, log), refused_for(Cause::dead_input, "'spare' has no clear effect"));
  log.values.rightCols(1).setZero();
  EXPECT_THAT(solving(problem, log), refused_for(Cause::dead_input, "'spare' never changes"));
}

TEST(Verdict, RefusesAPlantThatCannotBeStabilised) {
  const Problem problem = linear_problem(Matrix{{0.5, 0}, {1, -1}}, Matrix{{0}, {1}}, Matrix::Identity(2, 2));
  EXPECT_THAT([&] { solve(problem, {}); }, refused_for(Cause::not_stabilisable, "'x0'"));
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
    EXPECT_THAT(solving(problem, log), ::testing::Throws<FailedCheck>()) << level;
  }
}

TEST(Verdict, RefusesASetPointOutsideTheData) {
  Problem problem = upright_pendulum();
  problem.states[0].setpoint = 1.2, problem.states[0].range = {0.9, 1.5},
  problem.cost.state = "(angle - 1.2)^2 + rate^2";
  EXPECT_THAT(solving(problem, pendulum_log()), refused_for(Cause::poor_coverage, "'angle'"));
}

TEST(Verdict, CorrectsAWrongTrimAndFindsAnAbsentOne) {
  Problem problem = upright_pendulum();
  LogTable log = pendulum_log();
  log.values.col(kTorque).array() += 2;
  problem.inputs[0].range = {-4, 8};
  const Solution solution = solve(problem, {log});
  EXPECT_THAT(solution.verdict.cautions, ::testing::Contains(HasSubstr("not by its stated trim")));
  EXPECT_NEAR(input_at(solution.policy, Vector::Zero(2))[0], 2, 0.03);
  problem.inputs[0].trim.reset();
  EXPECT_NEAR(solve(problem, {log}).policy.problem.trim()[0], 2, 0.01);
}

TEST(Verdict, NamesASetPointThatNoInputCanHold) {
  const LogTable log = two_lags().record_steps(3000, 60);
  Problem problem = tracking_problem();
  problem.inputs[0].range = {0.2, 1};
  EXPECT_THAT(solving(problem, log), refused_for(Cause::unreachable_setpoint, "'y0'"));

  problem = linear_problem(Matrix{{0, 1}, {-1, -1}}, Matrix{{0}, {1}}, Matrix::Identity(2, 2));
  problem.states[1].track = {-1, 1};
  EXPECT_THAT([&] { solve(problem, {}, {.period = 0.1}); }, refused_for(Cause::unreachable_setpoint, "'x1'"));
}

TEST(Verdict, RefusesSetPointsThatAreFarFromAnyPointOfRest) {
  const LogTable log = Rig(Matrix{{-1, 0}, {1, -1}}, Vector{{1, 0}}, 2, 0.1).record_steps(3000, 40);
  const auto asking_for = [](double setpoint) {
    return parse_problem(text(R"toml(
      state = [{{name = "y0", range = [-1, 1]}}, {{name = "y1", range = [-1, 1], setpoint = {0}}}]
      input = [{{name = "u", range = [-1, 1]}}]
      cost.state = "y0^2 + (y1 - {0})^2")toml",
                              setpoint));
  };
  EXPECT_THAT(solve(asking_for(0.1), {log}).verdict.cautions, ::testing::Contains(HasSubstr("comes to rest at 0.0")));
  EXPECT_THAT(solving(asking_for(0.7), log), refused_for(Cause::unreachable_setpoint, "would come to rest at 0.3"));
}

TEST(Verdict, RefusesAGentleControllerThatLosesMostOfWhatLqrSaves) {
  const RegulatedPlant plant = regulate(declared_plant(parse_problem(R"toml(
    state = [{name = "x", range = [-1, 1], dynamics = "8*x^3 - 0.2*x + u"}]
    input = [{name = "u", range = [-50, 50], weight = 0.01}]
    cost.state = "x^2")toml")));
  const auto with_gain = [&](double gain) {
    const StaticLaw law{{make_basis(plant.problem, {{1}}), Matrix{{-gain}}}, {plant.rest, plant.problem.trim()}};
    return make_controller(plant.problem, law, 0);
  };
  const std::unique_ptr<Backend> cpu = make_cpu_backend();
  const Trials trials(plant, {{"the model", plant}}, 0, 0.005, false, {});
  const auto verdict_on = [&](double gain) {
    return verify({*cpu}, plant, trials, with_gain(gain), {with_gain(10), kInfinity, 1});
  };
  EXPECT_TRUE(verdict_on(7).passed());                                    // it saves |x| < 0.95
  EXPECT_EQ(verdict_on(2).failure.value().cause, Cause::worse_than_lqr);  // |x| < 0.52
}

TEST(Verdict, FallsBackWhereTheWeightsAskForMoreThanTheDelayAllows) {
  Problem problem = upright_pendulum();
  problem.inputs[0].weight = 1e-5;
  const Policy policy = solve(without_dynamics(problem), with_early_inputs(pendulum_log(), 6)).policy;
  problem.inputs[0].delay = 0.06;
  EXPECT_TRUE(simulate(problem, policy, Vector{{0.1, 0}}, 20).settled);
}

TEST(Verdict, RefusesAPlantThatIsTooUnstableForItsDelay) {
  Problem problem = linear_problem(Matrix{{1}}, Matrix{{1}}, Matrix{{1}});
  problem.inputs[0].delay = 3;
  EXPECT_THAT([&] { solve(problem, {}, {.period = 0.25}); }, refused_for(Cause::no_margin));
}

TEST(Verdict, RefusesWhatTheInputsLimitsCannotHold) {
  Problem problem = linear_problem(Matrix{{1}}, Matrix{{1}}, Matrix{{1}});
  problem.inputs[0].range = {-0.01, 0.01};
  EXPECT_THAT([&] { solve(problem, {}); }, refused_for(Cause::does_not_settle));

  problem.inputs[0].range = {-0.5, 0.5};
  problem.controller.must_settle = {{0.45}};
  EXPECT_NEAR(solve(problem, {}).verdict.settled, 0.5, 0.05);  // exactly those with |x| < 1/2 can be recovered
  problem.controller.must_settle.push_back({0.55});
  EXPECT_THAT([&] { solve(problem, {}); }, refused_for(Cause::initial_state_fails, "(0.55)"));
}

TEST(Verdict, RefusesALimitThatCannotBeKept) {
  // From a speed of 0.05, so weak an input needs a distance of 0.04 to stop.
  Problem problem = linear_problem(Matrix{{0, 1}, {0, 0}}, Matrix{{0}, {1}}, Matrix::Identity(2, 2));
  problem.states[0].limit = {-0.06, 0.06};
  problem.inputs[0].range = {-0.03, 0.03};
  EXPECT_THAT([&] { solve(problem, {}); }, refused_for(Cause::limit_passed, "x0"));
}

TEST(Verdict, RefusesAListedStateFromWhichALimitIsPassed) {
  // From a speed of 1, an input of 1 needs a distance of 0.5 to stop.
  Problem problem = linear_problem(Matrix{{0, 1}, {0, 0}}, Matrix{{0}, {1}}, Matrix::Identity(2, 2));
  problem.states[0].limit = {-1, 1};
  problem.inputs[0].range = {-1, 1};
  problem.controller.must_settle = {{0.2, 1}};
  EXPECT_TRUE(attempt(problem, {}).verdict.passed());
  problem.controller.must_settle = {{0.6, 1}};
  EXPECT_THAT([&] { solve(problem, {}); }, refused_for(Cause::initial_state_fails, "passes the limit"));
}

TEST(Verdict, RefusesAControllerThatFailsOnARivalModel) {
  const Plant plant = declared_plant(linear_problem(Matrix{{1}}, Matrix{{1}}, Matrix{{1}}));
  const Plant rival = declared_plant(linear_problem(Matrix{{3}}, Matrix{{1}}, Matrix{{1}}));
  const RegulatedPlant regulated = regulate(plant);
  const Trials trials(regulated, {{"the best", plant}, {"a rival", rival}}, 0, 0.05, false, {});
  const StaticLaw law{lqr_actor(regulated), {plant.rest, plant.problem.trim()}};
  EXPECT_EQ(first_failure(trials, make_controller(plant.problem, law, 0)).value().cause, Cause::uncertain_model);
}

TEST(Verdict, RefusesALoopThatTheSensorsNoiseThrowsAcrossItsRanges) {
  Plant plant = declared_plant(linear_problem(Matrix{{-1}}, Matrix{{1}}, Matrix{{100}}));
  plant.is_fitted = true;
  const RegulatedPlant regulated = regulate(plant, 0.05);
  const StaticLaw law{lqr_actor(regulated), {plant.rest, plant.problem.trim()}};
  const auto failure_with = [&](double noise) {
    plant.noise.sensors = Vector{{noise}};
    const Trials trials(regulated, {{"the best", plant}}, 0.05, 0.05, false, {});
    return first_failure(trials, make_controller(plant.problem, law, 0.05));
  };
  EXPECT_FALSE(failure_with(0.05));
  EXPECT_THAT(failure_with(2).value().what, HasSubstr("under the sensors' noise"));
}

TEST(Verdict, TakesAStepTestOverATenthOfTheRangeAndSaysSo) {
  const auto steps = [](Index row, const Vector&) {
    return 0.06 * std::array{0.0, 1.0, 0.0, -1.0, 0.5}[row / 200 % 5];
  };
  Rig rig = two_lags();
  rig.noise = 0.001;
  EXPECT_THAT(solve(tracking_problem(), {rig.record(2000, steps)}).verdict.cautions,
              ::testing::Contains(HasSubstr("extrapolated")));
}

TEST(Verdict, RefusesTheFaultsOfOneLongRun) {
  const LogTable log = two_lags().record_steps(3000, 25);
  LogTable shuffled = log;
  for (Index row = 0; row < 3000; ++row) shuffled.values(row, 2) = log.values(row * 1237 % 3000, 2);
  EXPECT_THAT(solving(tracking_problem(), shuffled), refused_for(Cause::dead_input));

  Rig still = two_lags();
  still.gain = 0;
  EXPECT_THAT(solving(tracking_problem(), still.record_steps(3000, 25)), refused_for(Cause::never_moved));

  Rig loaded = two_lags();
  loaded.noise = 0;
  const auto feedback = [&](Index row, const Vector& y) {
    loaded.load = uniform(1, row / 40, 0);
    return -0.5 * y[0];
  };
  EXPECT_THAT(solving(tracking_problem(), loaded.record(3000, feedback)), refused_for(Cause::pure_feedback));
}

TEST(Verdict, MakesAMotionThatTheCostCannotSeeDieAway) {
  const Problem problem = parse_problem(R"(
    state = [{name = "x", range = [-1, 1], dynamics = "v"}, {name = "v", range = [-1, 1], dynamics = "u - x"},
             {name = "z", range = [-1, 1], dynamics = "u - z"}]
    input = [{name = "u"}]
    cost.state = "z^2")");
  const Solution solution = solve(problem, {});
  EXPECT_THAT(solution.verdict.cautions, ::testing::Contains(HasSubstr("a small cost was put on x, v")));
  EXPECT_TRUE(simulate(problem, solution.policy, Vector{{1, 0, 0}}, 500).settled);
}

// L = k / (s - 1) with k = 1 + sqrt 2. Its gain crosses 1 at w^2 = k^2 - 1, where its phase is atan w above -180
// degrees.
TEST(Margins, AreThoseOfAKnownLoop) {
  const Margins margins = solve(linear_problem(Matrix{{1}}, Matrix{{1}}, Matrix{{1}}), {}).verdict.margins[0];
  const double k = 1 + std::numbers::sqrt2, crossover = std::sqrt(k * k - 1);
  EXPECT_NEAR(margins.gain.low, 1 / k, 0.01);
  EXPECT_GT(margins.gain.high, 20);
  EXPECT_NEAR(margins.phase, std::atan(crossover) * 360 / kTurn, 1.5);
  EXPECT_NEAR(margins.delay, std::atan(crossover) / crossover, 0.015);
}

TEST(Margins, AreWhereARigOfTheSameEquationsTurnsUnstable) {
  const Solution solution = solve(tracking_problem(), {two_lags(8).record_steps(4000, 25)});
  const auto swing_at = [&](double gain) {
    Rig rig = two_lags(8);
    rig.noise = 0;
    rig.gain = gain;
    rig.x.setConstant(0.01);
    RunningController controller(solution.policy);
    const LogTable log =
        rig.record(4000, [&](Index, const Vector& y) { return controller.step(as_span(y), std::array{0.0})[0]; });
    return spread(log.values.col(1).tail(500));
  };
  const double limit = solution.verdict.margins[0].gain.high;
  EXPECT_GT(limit, solution.verdict.required.gain);
  EXPECT_LT(swing_at(0.93 * limit), 1e-4);
  EXPECT_GT(swing_at(1.07 * limit), 1e-2);
}

TEST(Margins, LeaveOutADeadBandsHunting) {
  Plant plant = declared_plant(linear_problem(Matrix{{1}}, Matrix{{1}}, Matrix{{1}}));
  plant.friction = [](const Exprs&, const Exprs& u) { return Exprs{-clamp(u[0], -0.1, 0.1)}; };
  const StaticLaw law{{make_basis(plant.problem, {{1}}), Matrix{{-4}}}, {plant.rest, plant.problem.trim()}};
  const Controller controller = make_controller(plant.problem, law, 0);
  EXPECT_NEAR(measure_margins(without_steep_terms(plant), controller, {10, 0.01})[0].gain.low, 0.25, 0.01);
}

TEST(Trials, StepLoadsInEveryDirectionThatTheLogsShowed) {
  const Matrix identity = Matrix::Identity(2, 2);
  Plant plant = declared_plant(linear_problem(-identity, identity, identity));
  plant.noise.loads = Matrix{{1, 1}, {0.05, -0.05}};  // a large load and a small one, mixed
  const Matrix directions = load_directions(plant).leftCols(2).cwiseAbs();
  EXPECT_TRUE(directions.isApprox(directions(0, 0) * identity, 1e-3)) << directions;
}

TEST(Verdict, RefusesTooFewRowsAndASingularSystem) {
  LogTable log = pendulum_log();
  log.values.conservativeResize(30, Eigen::NoChange);
  EXPECT_THAT(solving(upright_pendulum(), log), refused_for(Cause::too_few_rows));
  Problem problem = upright_pendulum();
  problem.basis.critic = {{2}, {"3*rate^2 + angle*rate"}};
  EXPECT_THAT([&] { solve(problem, {}, {.method = "paper"}); }, refused_for(Cause::singular_system));
}

TEST(Verdict, CatchesThePapersMethodConvergingToABadPolicy) {
  Problem problem = example("rtac_paper");
  for (State& state : problem.states) state.range = {-1.5, 1.5};
  const Solution solution = attempt(problem, {}, {.method = "paper", .samples = 1001});
  EXPECT_THAT(solution.verdict.refusal(), HasSubstr("the controller"));
  EXPECT_EQ(solution.policy.rejection, solution.verdict.refusal());
}

TEST(Verdict, ShowsAFlippedSignAndCheckRefusesIt) {
  const Problem problem = without_dynamics(upright_pendulum());
  LogTable flipped = pendulum_log();
  flipped.values.col(kTorque) *= -1;
  const Solution solution = solve(problem, {flipped});
  EXPECT_THAT(solution.verdict.effects[0], HasSubstr("rate down"));
  EXPECT_TRUE(check(problem, solution.policy, {flipped}).verdict.passed());
  EXPECT_THAT(check(problem, solution.policy, {pendulum_log()}).verdict.refusal(), HasSubstr("runs away"));
}

TEST(Verdict, RefusesAnActorThatIsFarWorseThanLqr) {
  const Problem problem = linear_problem(Matrix{{-1}}, Matrix{{1}}, Matrix{{1}});
  Policy policy = solve(problem, {}).policy;
  policy.law->actor.weights *= 12;
  EXPECT_EQ(check(problem, policy, {}).verdict.failure.value().cause, Cause::worse_than_lqr);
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
