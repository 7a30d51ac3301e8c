#include "hjb/identify/end_stops.hpp"

#include <algorithm>
#include <cmath>

#include "hjb/base/statistics.hpp"

namespace hjb {
namespace {

constexpr int kLeastImpacts = 3;
constexpr double kLargestShare = 0.25;      // of the rows at a stop; a level that is held for longer is a set point
constexpr double kLeastTolerance = 0.002;   // of the state's travel
constexpr double kToleranceInNoise = 6;     // standard deviations, since the extreme is itself a few beyond the level
constexpr Index kNoiseRows = 20'000;

// An arrival is compared over two stretches of `kStretch` rows. Before a smooth peak the later one is at most 0.6 of
// the earlier, if it is longer than `kStretch` tolerances.
constexpr Index kStretch = 3;
constexpr double kKeptSpeed = 0.7;

/// Third differences of white noise have 20 times its variance, and their median size is 0.6745 of their spread.
double noise_of(const Vector& x) {
  const Index count = std::min(x.size() - 3, kNoiseRows);
  if (count < 1) return 0;
  const Vector third = x.segment(3, count) - 3 * x.segment(2, count) + 3 * x.segment(1, count) - x.head(count);
  return quantile(third.cwiseAbs(), 0.5) / (0.6745 * std::sqrt(20));
}

/// At the highest value of `x`.
EndStop upper_stop(const Vector& x, const std::vector<Run>& runs) {
  EndStop stop{0, x.maxCoeff(), 0, Eigen::ArrayX<bool>::Constant(x.size(), false)};
  const double tolerance = std::max(kLeastTolerance * (stop.level - x.minCoeff()), kToleranceInNoise * noise_of(x));
  for (const auto [first, count] : runs)
    for (Index row = first + 1; row < first + count; ++row) {
      stop.touches[row] = x[row] + std::abs(x[row] - x[row - 1]) > stop.level - tolerance;
      const bool arrives = stop.touches[row] && !stop.touches[row - 1];
      if (!arrives || row < first + 2 * kStretch || row + kStretch >= first + count) continue;
      const double earlier = x[row - kStretch] - x[row - 2 * kStretch];
      const double later = x[row] - x[row - kStretch];
      if (later > kStretch * tolerance && later > kKeptSpeed * earlier) ++stop.impacts;
    }
  return stop;
}

}  // namespace

std::vector<EndStop> find_end_stops(const Problem& problem, const Series& series) {
  std::vector<EndStop> stops;
  for (int i = 0; i < problem.state_count(); ++i)
    for (const double sign : {-1, 1}) {
      EndStop stop = upper_stop(sign * series.values.col(i), series.runs);
      stop.state = i;
      stop.level *= sign;
      if (stop.impacts >= kLeastImpacts && stop.touches.cast<double>().mean() < kLargestShare)
        stops.push_back(std::move(stop));
    }
  return stops;
}

Series clear_of(const std::vector<EndStop>& stops, const Series& series) {
  std::vector<Index> kept;
  std::vector<Run> runs;
  for (const auto [first, count] : series.runs)
    for (Index row = first; row < first + count; ++row) {
      if (std::ranges::any_of(stops, [&](const EndStop& stop) { return stop.touches[row]; })) continue;
      if (row == first || kept.empty() || kept.back() != row - 1) runs.push_back({std::ssize(kept), 0});
      ++runs.back().count;
      kept.push_back(row);
    }
  return {series.values(kept, Eigen::all), runs, series.step, series.is_reading(kept, Eigen::all)};
}

}  // namespace hjb
