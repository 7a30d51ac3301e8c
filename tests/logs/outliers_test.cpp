// Spikes and bad-value codes go, and nothing else does.
#include <numbers>

#include "hjb/base/statistics.hpp"
#include "logs/reading.hpp"

namespace hjb::test {
namespace {

constexpr Index kRows = 4000;
constexpr int kSeeds = 5;

Vector signal(const auto& value) {
  return Vector::NullaryExpr(kRows, [&](Index k) { return 1.0 * value(k); });
}
Vector noise(int seed, double size) {
  return signal([&](Index k) { return size * normal(seed, k, 12); });
}
Vector held(int seed, Index hold) {
  return signal([&](Index k) { return uniform(seed, k / hold, 0); });
}

/// Between -1 and 1, and moving by about 2% of that span in a row.
Vector wave(int seed) {
  return signal([&](Index k) { return 0.6 * std::sin(0.05 * k + seed) + 0.4 * std::sin(0.13 * k); });
}

/// Goes a `share` of the way to the input in each row.
Vector lagged(const Vector& u, double share, Index delay = 1) {
  Vector x = Vector::Zero(kRows);
  for (Index k = delay; k < kRows; ++k) x[k] = std::lerp(x[k - 1], u[k - delay], share);
  return x;
}

Log log_of(const Vector& x, const Vector& u, const Problem& problem = small_problem(), Index run_length = kRows) {
  Matrix table(kRows, 3);
  table << signal([&](Index k) { return 0.01 * (k % run_length); }), x, u;
  return read_logs(problem, {LogTable{"log", {}, table}});
}

void expect_untouched(const char* what, const Vector& x, const Vector& u, Index run_length = kRows) {
  const Log log = log_of(x, u, small_problem(), run_length);
  EXPECT_THAT(log.notes, ::testing::Not(has_note("dropped"))) << what;
  const Series series = resample(small_problem(), log);
  EXPECT_TRUE(series.values.rows() == kRows && series.values.col(0) == x && series.values.col(1) == u) << what;
}

TEST(Outliers, CleanLogsComeThroughBitForBit) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    SCOPED_TRACE(seed);
    const Vector u = held(seed, 30);
    for (const double size : {0.0, 0.002, 0.05}) {
      SCOPED_TRACE(size);
      const Vector error = noise(seed, size);
      expect_untouched("smooth", wave(seed) + error, u);
      expect_untouched("quantised", ((wave(seed) + error) * 5).array().round(), u);
      expect_untouched("one step", signal([](Index k) { return k > 3990; }) + error, u);
      expect_untouched("corners", signal([](Index k) { return std::abs(k % 1000 - 500) / 250.0; }) + error, u);
      expect_untouched("a fast start", signal([](Index k) { return std::pow(0.05, k % 40); }) + error, u, 40);
      for (const Index hold : {1, 2, 3, 30})
        for (const double share : {0.5, 1.0, 1.6})
          expect_untouched("fast state", lagged(held(seed, hold), share) + error, held(seed, hold));
      Vector bursts = u;  // holds of any length, down to one row
      for (Index k = 1; k < kRows; ++k) bursts[k] = uniform(seed, k, 1) > 0.9 ? uniform(seed, k, 2) : bursts[k - 1];
      expect_untouched("late fast state", lagged(bursts, 1, 6) + error, bursts);
      const Vector pulses = signal([](Index k) { return k % 500 == 100; });
      expect_untouched("impulse test", lagged(pulses, 1) + error, pulses);
      const Vector switched = signal([](Index k) { return k / 700 % 2; });
      expect_untouched("off at exactly 0",
                       lagged(switched, 1).cwiseProduct((wave(seed) + error + Vector::Constant(kRows, 50))), switched);
    }
    expect_untouched("flicker", (noise(seed, 0.2)).array().round(), u);
    expect_untouched("noise that grows",
                     wave(seed) + noise(seed, 1).cwiseProduct(signal([](Index k) { return k > 3500 ? 0.1 : 0.001; })),
                     u);
    expect_untouched("full scale", wave(seed), signal([](Index k) { return 65535 * (k / 100 % 2); }));
    expect_untouched("passing 999", (1000 + 50 * wave(seed).array()).round(), u);
  }
}

TEST(Outliers, SpikesWithinTheSpanAreFound) {
  int large = 0;
  int missed = 0;
  for (int seed = 0; seed < 4 * kSeeds; ++seed) {
    const Vector clean = wave(seed) + noise(seed, 0.004);
    const Vector spikes = signal([&](Index k) { return uniform(seed, k, 3) > 0.99 ? normal(seed, k, 9) : 0; });
    const Series series = resample(small_problem(), log_of(clean + spikes, held(seed, 10)));
    if (series.values.rows() < kRows) continue;  // one in the first or last row
    for (Index k = 0; k < kRows; ++k) {
      EXPECT_TRUE(series.is_reading(k, 0) || spikes[k] != 0) << seed << ' ' << k;
      large += std::abs(spikes[k]) > 0.1;
      missed += std::abs(series.values(k, 0) - clean[k]) > 0.1;
    }
  }
  EXPECT_GT(large, 300);
  EXPECT_LE(missed, large / 50);
}

TEST(Outliers, TheEndOfARunIsJudgedAgainstThoseOfTheOthers) {
  Vector x = wave(1);
  x[400] += 1;
  x[799] -= 1;
  const Log log = log_of(x, held(1, 10), small_problem(), 100);
  EXPECT_THAT(log.notes, has_note("dropped 2 spikes from 'x'"));
  EXPECT_EQ(lengths(log).at(4), 99);
  EXPECT_EQ(lengths(log).at(7), 99);
}

TEST(Outliers, AReadingWithALateStampIsNoSpike) {
  Matrix table(kRows, 3);
  table << signal([](Index k) { return 0.01 * (k + (k % 300 == 7 ? 0.9 : 0)); }), wave(1), held(1, 10);
  EXPECT_THAT(read_logs(small_problem(), {LogTable{"log", {}, table}}).notes, IsEmpty());
}

TEST(Outliers, ASpikeInAWrappedAngleIsFoundAndItsWrapsAreNot) {
  Problem problem = small_problem();
  problem.states[0].angle = true;
  const Vector turning = signal([](Index k) { return 0.03 * k; });
  Vector logged = signal([&](Index k) { return std::remainder(turning[k], 2 * std::numbers::pi); });
  logged[1000] += 1;
  logged[2000] = -9999;
  const Series series = resample(problem, log_of(logged, held(1, 10), problem));
  EXPECT_EQ(series.is_reading.count(), kRows - 2);
  EXPECT_TRUE(series.values.col(0).isApprox(turning, 1e-9));
}

TEST(Outliers, CodesAreCountedHoweverLongTheyLast) {
  for (const double code : {-9999.0, 9999.0, -999.25, 65535.0, 3.4028235e38, -127.0, 0.0}) {
    for (const Index length : {5, 12, 1200}) {
      const Vector clean = (wave(1) + noise(1, 0.004)).array() + 20;
      Vector x = clean;
      x.segment(1015, length).setConstant(code);
      const Log log = log_of(x, held(1, 30));
      EXPECT_THAT(log.notes, has_note(text("{} readings of 'x' with the bad-value code {:.10g}", length, code)));
      EXPECT_EQ(log.runs.size(), length < 10 ? 1U : 2U);
      EXPECT_EQ(log.readings(), kRows - length);
      EXPECT_GT(resample(small_problem(), log).values.col(0).minCoeff(), 18);
    }
  }
}

TEST(Outliers, ACodeInAnInputLeavesItUnknown) {
  Problem problem = small_problem();
  problem.inputs[0].scale = 0.01;
  Vector u = held(1, 30);
  u.segment(100, 3).setConstant(-9999);
  u.segment(2000, 500).setConstant(-9999);
  const Log log = log_of(wave(1), u, problem);
  EXPECT_THAT(log.notes, has_note("503 readings of 'u' with the bad-value code -9999"));
  EXPECT_THAT(lengths(log), ElementsAre(2000, 1500));
  EXPECT_EQ(resample(problem, log).values(101, 1), 0.01 * u[99]);
}

}  // namespace
}  // namespace hjb::test
