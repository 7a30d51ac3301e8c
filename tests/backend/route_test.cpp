// Which calls `auto` sends to a GPU.
#include "hjb/backend/route.hpp"

#include "support/support.hpp"

namespace hjb::test {
namespace {

using Choice = Route::Choice;

constexpr GpuShape kH100{132, 64}, kGeForce{46, 2}, kT4{40, 2};

bool suits_gpu(const Times& times) { return Route().saving(times) > 0; }

RolloutWork quadrotor_runs(double runs) { return {runs, 60, 100, 20'000}; }

TEST(Route, KeepsSmallBatchesAndSystemsOnTheCpu) {
  const Speeds speeds{.threads = 8, .gpu = kH100};
  EXPECT_FALSE(suits_gpu(estimate(quadrotor_runs(64), speeds)));
  EXPECT_TRUE(suits_gpu(estimate(quadrotor_runs(20'000), speeds)));
  EXPECT_FALSE(suits_gpu(estimate(GramWork{500, 3500, 1500, 1500}, speeds)));
  EXPECT_TRUE(suits_gpu(estimate(GramWork{1e6, 3500, 1500, 1500}, speeds)));
  EXPECT_FALSE(suits_gpu(estimate_solve(94, speeds)));
  EXPECT_TRUE(suits_gpu(estimate_solve(3000, speeds)));
}

TEST(Route, WeighsACardsFp64RateAgainstTheCores) {
  const GramWork work{1e7, 3500, 1500, 1500};
  EXPECT_TRUE(suits_gpu(estimate(work, {.threads = 2, .gpu = kT4})));
  EXPECT_FALSE(suits_gpu(estimate(work, {.threads = 8, .gpu = kT4})));
  EXPECT_FALSE(suits_gpu(estimate(quadrotor_runs(20'000), {.threads = 16, .gpu = kGeForce})));
}

TEST(Route, SetsUpOnlyOnceTheCpuHasLostAsMuchAsThatCosts) {
  const Times times{.cpu = 0.11, .gpu = 0.01, .compile = 5, .upload = 0.25};
  Route route;
  EXPECT_EQ(route.choose(times), Choice::cpu);
  EXPECT_EQ(route.choose(times), Choice::cpu);
  EXPECT_EQ(route.choose(times), Choice::gpu_when_ready);
  EXPECT_EQ(Route().choose({.cpu = 6, .gpu = 0.1, .compile = 5}), Choice::gpu);
}

TEST(Route, LeavesAGpuThatProvesSlowButForgivesItsFirstCall) {
  const Times times{.cpu = 1, .gpu = 0.1, .compile = 0};
  Route route;
  route.record_gpu(times, 100);
  EXPECT_EQ(route.choose(times), Choice::gpu);
  for (int call = 0; call < 3; ++call) route.record_gpu(times, 2);
  EXPECT_EQ(route.choose(times), Choice::cpu);
  for (int call = 0; call < 3; ++call) route.record_cpu(times, 3);
  EXPECT_EQ(route.choose(times), Choice::gpu);
}

}  // namespace
}  // namespace hjb::test
