// A rig's policy under the learner, against a rig in plain arithmetic.
#include "support/rig.hpp"
#include "hjb/control/actor.hpp"
#include "hjb/control/controller.hpp"
#include "hjb/online/learned_policy.hpp"
#include "hjb/solve.hpp"
#include "online/plants.hpp"

namespace hjb::test {
namespace {

constexpr size_t kDeadRows = 4;

const Problem kProblem = tracking_problem(", rate_limit = 0.5");

/// It has a hidden state and dead time.
const Policy& rig_policy() {
  static const Policy policy = solve(kProblem, {two_lags(kDeadRows).record_steps(1500, 15)}).policy;
  return policy;
}

double square_wave(int row) { return row / 150 % 2 == 0 ? -0.3 : 0.3; }

/// The mean squared error over the last third of the rows.
double drive(auto& controller, Rig& rig, int rows, auto setpoint_at) {
  double squares = 0;
  for (int row = 0; row < rows; ++row) {
    const std::array setpoint{setpoint_at(row)};
    rig.apply(controller.step(as_span(rig.read()), setpoint)[0]);
    if (3 * row >= 2 * rows) squares += std::pow(rig.x[0] - setpoint[0], 2);
  }
  return 3 * squares / rows;
}

TEST(RigPolicy, IsTheExportedControllerWhileThePlantIsAsLoggedWhateverTheLoads) {
  Learner learner(kProblem, {.warm_start = rig_policy()});
  RunningController exported(rig_policy());
  Rig rig = two_lags(kDeadRows);
  for (int row = 0; row < 20'000; ++row) {
    rig.load = 0.3 * uniform(9, row / 230, 0);
    Vector y = rig.read();
    if (row % 41 == 40) y[0] = row % 2 == 0 ? std::nan("") : 5;
    const std::array setpoint{0.5 * uniform(8, row / 1000, 0)};
    const double u = learner.step(as_span(y), setpoint)[0];
    ASSERT_EQ(u, exported.step(as_span(y), setpoint)[0]) << row;
    rig.apply(u);
  }
}

class ChangedGain : public ::testing::TestWithParam<double> {};

TEST_P(ChangedGain, IsLearnedAndCorrectedInThePolicy) {
  Rig rig = two_lags(kDeadRows);
  rig.gain = GetParam();
  rig.load = 0.05;
  const Rig fresh = rig;
  Learner learner(kProblem, {.warm_start = rig_policy()});
  const double learned = drive(learner, rig, 1800, square_wave);
  EXPECT_NEAR(learner.gain_factors()[0] / GetParam(), 1, 0.1);
  EXPECT_LT(std::sqrt(drive(learner, rig, 600, [](int) { return 0.4; })), 0.01);

  const Policy policy = learned_policy(learner, Experience::rig);
  EXPECT_EQ(policy.rejection, "");
  const auto error_under = [&](const Policy& fixed) {
    RunningController controller(fixed);
    rig = fresh;
    return drive(controller, rig, 1800, square_wave);
  };
  EXPECT_LT(learned, 0.9 * error_under(rig_policy()));
  EXPECT_NEAR(error_under(policy) / learned, 1, 0.05);
}

INSTANTIATE_TEST_SUITE_P(WeakerOrStronger, ChangedGain, ::testing::Values(0.5, 3.0));

TEST(RigPolicy, DividesANetworksOutputByTheFactorToo) {
  Policy policy = rig_policy();
  const Index factors = std::ssize(policy.actor.basis.factors);
  policy.actor.network = {Matrix::Identity(factors, factors),
                          {Matrix::Constant(3, factors + 1, 0.3), Matrix::Constant(1, 4, -0.2)}};
  const Plant plant = plant_of(policy);
  const Symbols names = actor_symbols(plant.problem, constants(Vector(plant.rest.array() + 2)), nominal_rest(plant));
  const Policy corrected = with_gains(policy, numbers({2}), plant.problem.trim());
  EXPECT_NEAR(corrected.actor(names)[0].value(), policy.actor(names)[0].value() / 2, 1e-12);
}

TEST(RigPolicy, ResumesExactlyAndKeepsItsLimits) {
  Rig rig = two_lags(kDeadRows);
  rig.gain = 2;
  Learner learner(kProblem, {.warm_start = rig_policy()});
  Learner resumed = learner;
  double last = 0;
  for (int row = 0; row < 900; ++row) {
    if (row % 130 == 0) resumed = Learner::from_state_text(kProblem, resumed.state_text());
    const Vector y = row % 43 == 0 ? numbers({std::nan("")}) : rig.read();
    const std::array setpoint{square_wave(row)};
    const double u = learner.step(as_span(y), setpoint)[0];
    ASSERT_EQ(u, resumed.step(as_span(y), setpoint)[0]) << row;
    ASSERT_LE(std::abs(u), 1);
    ASSERT_LE(std::abs(u - std::exchange(last, u)), 0.5);
    rig.apply(u);
  }
  EXPECT_GT(resumed.gain_factors()[0], 1.5);
}

TEST(RigPolicy, IsRefusedForAnotherMethodStepOrLimit) {
  EXPECT_THAT([] { Learner(kProblem, {Method::paper, rig_policy()}); }, fails_with("needs every state"));
  Problem problem = kProblem;
  problem.online.step = 0.1;
  EXPECT_THAT([&] { Learner(problem, {.warm_start = rig_policy()}); }, fails_with("its period of 1 s"));
  EXPECT_THAT([] { Learner(tracking_problem(), {.warm_start = rig_policy()}); }, fails_with("other limits"));
  Learner learner(kProblem, {.warm_start = rig_policy()});
  EXPECT_THAT([&] { learner.step(std::array{0.0, 0.0}); }, fails_with("1 reading, 1 set point"));
}

}  // namespace
}  // namespace hjb::test
