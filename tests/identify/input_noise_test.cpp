// White noise in an input's column is smoothed away if the plant never received it, and only then.
#include "hjb/solve.hpp"
#include "support/plants.hpp"
#include "support/rig.hpp"

namespace hjb::test {
namespace {

constexpr double kGrowth = 3, kGain = 1;

/// An upright pendulum under feedback and a weak held probe. Each row's white noise goes to the plant, or only to the
/// log.
LogTable noisy_log(bool is_received) {
  Rig rig(Matrix{{0, 1}, {kGrowth * kGrowth, 0}}, Vector{{0, kGain}}, 2, 0.01);
  rig.noise = 0.001;
  const auto noise = [](Index row) { return normal(6, row, 0); };
  LogTable log = rig.record(4000, [&](Index row, const Vector& y) {
    return -20 * y[0] - 6 * y[1] + 0.75 * uniform(2, row / 10, 0) + (is_received ? noise(row) : 0);
  });
  if (!is_received) log.values.rightCols(1) += Vector::NullaryExpr(log.values.rows(), noise);
  return log;
}

bool was_smoothed(const Identification& found) {
  return std::ranges::any_of(found.notes, [](const std::string& note) { return note.ends_with("smoothed"); });
}

TEST(InputNoise, DoesNotHideThatAPlantIsUnstable) {
  const Problem problem = parse_problem(R"toml(
    state = [{name = "y0", range = [-0.1, 0.1]}, {name = "y1", range = [-0.3, 0.3]}]
    input = [{name = "u", range = [-5, 5]}]
    cost.state = "10*y0^2 + y1^2")toml");
  for (const bool is_received : {false, true}) {
    const Identification found = fit(problem, {noisy_log(is_received)});
    EXPECT_EQ(was_smoothed(found), !is_received);
    const Plant plant = fitted_plant(found.problem, found.model());
    const Linear over_a_while = plant.sampled(0.2);
    EXPECT_NEAR(std::log(spectral_radius(over_a_while.a)) / 0.2, kGrowth, 0.5) << is_received;
    const double rate_after_step = kGain * std::sinh(0.2 * kGrowth) / kGrowth;
    EXPECT_NEAR(over_a_while.b(1, 0) * plant.problem.box()[1] / rate_after_step, 1, 0.25) << is_received;
  }
}

TEST(InputNoise, LeavesAWhiteProbeWhoseEffectIsBuriedInLoads) {
  Rig rig = two_lags();
  const LogTable log = rig.record(6000, [&](Index row, const Vector&) {
    rig.load = 2 * uniform(8, row, 0);
    return uniform(3, row, 0);
  });
  const Identification found = fit(tracking_problem(), {log});
  EXPECT_FALSE(was_smoothed(found));
  EXPECT_NEAR(fitted_plant(found.problem, found.model()).sampled(500).b(0, 0) * found.problem.box()[0], 2, 0.6);
}

}  // namespace
}  // namespace hjb::test
