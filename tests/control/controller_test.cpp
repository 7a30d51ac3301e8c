// The controller with memory, on a rig that is simulated apart from the library.
#include "hjb/control/controller.hpp"

#include <rapidcheck.h>

#include "hjb/control/policy_file.hpp"
#include "hjb/design/kalman.hpp"
#include "hjb/solve.hpp"
#include "hjb/verify/simulate.hpp"
#include "support/plants.hpp"
#include "support/rig.hpp"

namespace hjb::test {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr size_t kDeadRows = 20;
constexpr double kRateLimit = 0.2;

Policy rig_policy() {
  return solve(tracking_problem(", rate_limit = 0.2"), {two_lags(kDeadRows).record_steps(4000, 25)}).policy;
}

/// A rig under a controller. Every step checks the input's limits.
struct Loop {
  explicit Loop(const Policy& policy) : controller(policy) {}

  /// The plant's output after `rows`. `reading` may spoil what the sensor gave.
  double run(int rows, double setpoint, const std::function<double(double)>& reading = std::identity()) {
    for (int row = 0; row < rows; ++row) {
      const double next = controller.step(std::array{reading(rig.read()[0])}, std::array{setpoint}, std::array{u})[0];
      EXPECT_TRUE(std::abs(next) <= 1 && std::abs(next - u) <= kRateLimit) << next << " after " << u;
      rig.apply(u = next);
      highest = std::max(highest, rig.x[0]);
    }
    return rig.x[0];
  }

  Rig rig = two_lags(kDeadRows);
  RunningController controller;
  double u = 0, highest = -kInfinity;
};

TEST(Controller, HoldsSetPointsWithNoOffsetAndRecoversFromEveryFault) {
  const Policy policy = rig_policy();
  Loop loop(policy);
  EXPECT_NEAR(loop.run(80, 0.9), 0.9, 0.03);  // the dead time and little more than the open loop's own lags
  EXPECT_LT(loop.highest, 0.98);

  loop.rig.load = 0.3;
  loop.rig.gain = 0.85;
  EXPECT_NEAR(loop.run(400, 0.9), 0.9, 0.015);
  EXPECT_NEAR(loop.run(400, 50), 1, 0.015) << "a set point is clamped to `track`";

  // Out of reach for a long time, and back with no wind-up.
  loop.rig.load = -0.6;
  EXPECT_NEAR(loop.run(2000, 1), 2 * (0.85 - 0.6), 0.02);
  EXPECT_NEAR(loop.run(150, -0.5), -0.5, 0.05);

  loop.rig.load = 0;
  loop.run(400, 0.5);
  for (const double wild : {kNan, kInfinity, -9999.0, 1e300, 4.0}) {
    loop.run(2, 0.5, [=](double) { return wild; });
    EXPECT_NEAR(loop.run(40, 0.5), 0.5, 0.02) << wild;
  }
  EXPECT_NEAR(loop.run(3000, 0.5, [](double) { return kNan; }), 0.5, 0.05) << "a lost sensor leaves the input of rest";
  loop.run(100, 0.5, [](double) { return 30; });
  EXPECT_NEAR(loop.run(400, 0.5), 0.5, 0.02);

  // An operator takes over, and hands back.
  for (int row = 0; row < 300; ++row) {
    loop.controller.step(std::array{loop.rig.read()[0]}, std::array{0.5}, std::array{loop.u});
    loop.rig.apply(loop.u = -0.4);
  }
  loop.highest = -kInfinity;
  EXPECT_NEAR(loop.run(300, 0.5), 0.5, 0.02);
  EXPECT_LT(loop.highest, 0.62);
}

TEST(Controller, KeepsItsLimitsForAnyArgumentsAndSurvivesItsFile) {
  const Policy policy = rig_policy();
  const Policy reread = parse_policy(policy_text(policy));
  EXPECT_EQ(policy_text(reread), policy_text(policy));
  RunningController first(policy);
  RunningController second(reread);
  const auto any = rc::gen::oneOf(rc::gen::map(rc::gen::inRange(-200, 200), [](int k) { return k / 100.0; }),
                                  rc::gen::element(kNan, kInfinity, -kInfinity, 1e308, -1e30, 5e-324));
  EXPECT_PROPERTY([&] {
    for (int call = 0; call < 30; ++call) {
      const std::array y{*any}, setpoint{*any}, applied{*any};
      const double u = first.step(y, setpoint, applied)[0];
      RC_ASSERT(std::abs(u) <= 1);
      RC_ASSERT(!(std::abs(applied[0]) <= 1) || std::abs(u - applied[0]) <= kRateLimit);
      RC_ASSERT(second.step(y, setpoint, applied)[0] == u);
    }
  });
  EXPECT_THAT([&] { first.step(std::array{1.0, 2.0}); }, fails_with("1 reading, 1 set point"));
}

TEST(Controller, SimulateAgreesWithARigOfTheSameEquations) {
  const Problem problem = parse_problem(R"toml(
    controller.period = 1
    state = [{name = "y", range = [-1.5, 1.5], track = [-1, 1], dynamics = "(inner - y)/6", delay = 3},
             {name = "inner", range = [-2, 2], measured = false, dynamics = "0.1*u - inner/20"}]
    input = [{name = "u", range = [-1, 1], weight = 0.3, delay = 5}]
    cost.state = "y^2")toml");
  const Policy policy = solve(problem, {}).policy;
  const Simulation run =
      simulate(problem, policy, {.duration = 300, .setpoints = {{"y", 0.8, 10}}, .loads = {{"u", -0.2, 150}}});
  EXPECT_TRUE(run.settled);

  Rig rig = two_lags(5);
  rig.noise = 0;
  rig.late_sensors = {3};
  RunningController controller(policy);
  for (Index row = 0; row <= 300; ++row) {
    ASSERT_NEAR(run.trajectory(row, 1), rig.x[0], 1e-3) << row;
    rig.apply(controller.step(std::array{rig.read()[0], kNan}, std::array{row < 10 ? 0 : 0.8})[0] +
              (row < 150 ? 0 : -0.2));
  }
  EXPECT_THAT([&] { simulate(problem, policy, {.setpoints = {{"inner", 1}}}); },
              fails_with("not a state with `track`"));
  EXPECT_THAT([&] { solve(problem, {}, {.period = 0}); }, fails_with("give --period"));
}

TEST(Controller, IsTheSampledRegulatorOfACoarselySampledPlant) {
  // x[k + 1] = a x[k] + b u[k] at a cost of x^2 + u^2, whose Riccati equation is a quadratic.
  const double a = std::exp(0.3), b = a - 1, middle = 1 - a * a - b * b;
  const double p = (std::sqrt(middle * middle + 4 * b * b) - middle) / (2 * b * b);
  const Problem problem = linear_problem(Matrix{{1}}, Matrix{{1}}, Matrix{{1}});
  EXPECT_NEAR(gain_of(solve(problem, {}, {.period = 0.3}).policy)(0, 0), -a * b * p / (1 + b * b * p), 0.01);
}

TEST(Controller, FeedsAMeasuredDisturbanceForward) {
  const auto cost_of = [](const std::string& where) {
    const Problem problem = parse_problem(R"toml(
      controller.period = 0.5
      state = [{name = "y", range = [-2, 2], dynamics = "(u + d - y)/5", delay = 4}]
      input = [{name = "u", range = [-3, 3], weight = 0.1}]
      disturbance = [{name = "d", range = [-1, 1]}]
      cost.state = "y^2")toml");
    const Simulation run = simulate(problem, solve(problem, {}).policy, {.duration = 100, .loads = {{where, 0.5, 5}}});
    EXPECT_NEAR(run.trajectory(Eigen::last, 1), 0, 1e-3);
    return run.cost;
  };
  EXPECT_LT(cost_of("d"), 0.01 * cost_of("u"));
}

TEST(Controller, BringsBackAPlantFromBeyondTheDomainPastAnActorsFalsePointsOfRest) {
  const Problem problem = parse_problem(R"toml(
    controller.period = 0.05
    state = [{name = "y", range = [-1, 1], dynamics = "3*u - y"}]
    input = [{name = "u", range = [-1, 1]}]
    cost.state = "y^2")toml");
  Policy policy = solve(problem, {}).policy;
  policy.estimator->domain = 1.25;
  // The first pushes outwards beyond y = 1.12, and the second holds the plant at y = 0.8. So does the network, far out.
  const Basis odd_powers = make_basis(problem, {{1, 3, 5, 7}});
  const Network pushing{Matrix{{1.5}}, {Matrix{{0, 1}}}};
  for (const Expansion& actor : {Expansion{odd_powers, Matrix{{-1, 0, 0, 0.5}}},
                                 {odd_powers, Matrix{{-1, 6, -6, 0}}},
                                 {make_basis(problem, {{1}}), Matrix{{-1}}, pushing}}) {
    policy.actor = actor;
    RunningController controller(policy);
    Rig rig(Matrix{{-1}}, Vector{{3}}, 1, 0.05);
    rig.noise = 0;
    rig.x[0] = 2;
    for (int row = 0; row < 400; ++row) rig.apply(controller.step(as_span(rig.read()))[0]);
    EXPECT_NEAR(rig.x[0], 0, 1e-3) << actor.weights;
  }
}

TEST(Controller, DoubtsASampledModelsProductsBeyondItsDomain) {
  const Problem problem = parse_problem(R"toml(
    state = [{name = "y", range = [-1, 1]}]
    input = [{name = "u", range = [-1, 1], trim = 0}]
    cost.state = "y^2")toml");
  const auto domain_with = [&](const Term& term) {
    const Model model{.smooth = {{{"y", "u"}, {{0}, {1}, term}}, Matrix{{-1, 1, -0.2}}},
                      .step = 0.1,
                      .sensors = {0},
                      .delays = {Vector::Zero(1), Vector::Zero(1)},
                      .noise = {Vector{{0.01}}, Matrix{{1e-4}}, Matrix(1, 0)}};
    return design_estimator(fitted_plant(problem, model), 0.1, 1, {}).domain;
  };
  EXPECT_EQ(domain_with({0}), kInfinity);
  EXPECT_LT(domain_with({0, 0, 0}), 2);
}

TEST(Controller, TunesTheSameFilterBesideASlowMotionThatCostsNothing) {
  const auto activity_with = [](const std::string& more_states) {
    const Problem problem = parse_problem(R"toml(
      controller.period = 0.1
      input = [{name = "u", range = [-3, 3], weight = 0.1}]
      cost.state = "y^2"
      state = [{name = "y", range = [-1, 1], dynamics = "u - y"})toml" +
                                          more_states + "]");
    return solve(problem, {}).verdict.activity[0];
  };
  const double beside = activity_with(R"(, {name = "z", range = [-1, 1], measured = false, dynamics = "-z/50"})");
  EXPECT_NEAR(beside / activity_with(""), 1, 0.15);
}

TEST(Governor, KeepsALimitOnTheSpeedAndOneOnThePosition) {
  for (const std::string limit :
       {"constraint = [{expression = '-v - 0.2'}]", "constraint = [{expression = '-x - 0.02'}]"})
    for (const double period : {0.0, 0.05}) {
      const Problem problem = parse_problem(limit + R"(
        state = [{name = "x", range = [-0.1, 1], dynamics = "v"}, {name = "v", range = [-0.3, 0.3], dynamics = "u"}]
        input = [{name = "u"}]
        cost.state = "x^2 + 0.01*v^2")");
      const bool on_speed = limit.find("-v") != std::string::npos;
      const Solution solution = attempt(problem, {}, {.period = period});
      const Simulation run = simulate(problem, solution.policy, Vector{{1, 0}});
      EXPECT_TRUE(run.settled);
      // Unhindered, the speed reaches -0.45 and the position -0.04.
      EXPECT_GT(run.trajectory.col(on_speed ? 2 : 1).minCoeff(), on_speed ? -0.21 : -0.025) << limit << period;
      EXPECT_TRUE(solution.verdict.passed()) << solution.verdict.refusal();
    }
}

TEST(Governor, LeavesAPendulumThatIsDownToTheActor) {
  const RegulatedPlant plant = regulate(declared_plant(example("cartpole")));
  const auto governed = [&](double angle) {
    return design_governor(plant)(plant.problem, {0.45, angle, 1, 0}, nominal_rest(plant), {5})[0].value();
  };
  EXPECT_GT(std::abs(governed(0) - 5), 1);
  EXPECT_NEAR(governed(3), 5, 1e-3);
}

}  // namespace
}  // namespace hjb::test
