#include "hjb/design/lookahead.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "hjb/base/philox.hpp"
#include "hjb/system/rest.hpp"

namespace hjb {
namespace {

constexpr int kPoints = 6;           // of a held run
constexpr double kLargestHeld = 5;   // v, in the input's scale
constexpr double kLeastGain = 0.03;  // in log cost; smaller gains are left to the costates

/// Between the loop's fastest and slowest motion, on a logarithmic scale. Steps of the golden ratio spread any few
/// batches in a row evenly over it.
int steps_between_points(const TrainingLoop& loop, const RegulatedPlant& plant, int batch) {
  constexpr double kMostSteps = 400;
  const double shortest = 1 / (3 * plant.fastest_rate());
  const double longest = 1 / plant.slowest_rate();
  const double share = std::fmod(0.9 + batch * std::numbers::phi, 1);
  const double seconds = shortest * std::pow(longest / shortest, share);
  return static_cast<int>(std::clamp(std::round(seconds / loop.step()), 1.0, kMostSteps));
}

/// On runs from `starts`, or to them if `spacing` is negative.
Shortcuts find_shortcuts(TrainingLoop& loop, const RegulatedPlant& plant, const Expansion& actor, const Starts& starts,
                         Draws draws, int spacing) {
  const Vector scales = input_scales(plant.problem);
  const Matrix held = Matrix::NullaryExpr(starts.size(), scales.size(), [&](Index run, Index j) {
    return kLargestHeld * scales[j] * uniform(draws.seed, draws.first + run, j);
  });
  const HeldRuns runs = loop.hold(starts, held, kPoints, spacing);
  const TrainingRuns own = loop.run(actor, runs.points);

  // Going back along a held run, `best` is the least cost from its start with a handover at a later point.
  std::vector<Index> points;
  std::vector<Index> of_run;
  std::vector<double> gains;
  for (Index run = 0; run < starts.size(); ++run) {
    double best = kInfinity;
    for (Index point = runs.offsets[run + 1] - 1; point >= runs.offsets[run]; --point) {
      const double gain = std::log(own.bounds[point] / (best - runs.costs[point])) - kLeastGain;
      best = std::min(best, runs.costs[point] + own.costs[point]);
      if (!(gain > 0)) continue;
      points.push_back(point);
      of_run.push_back(run);
      gains.push_back(std::min(gain, 1.0));
    }
  }
  return {runs.points.rows(points), held(of_run, Eigen::all), to_vector(gains), own.costs.size()};
}

}  // namespace

std::vector<Index> Shortcuts::within_ranges(const Plant& plant, double least) const {
  const Exprs rest = constants(plant.rest);
  std::vector<Index> numbers;
  for (Index k = 0; k < gain.size(); ++k)
    if (gain[k] > least && distance_from(plant, constants(Vector(points.x.row(k))), rest).value() <= 1)
      numbers.push_back(k);
  return numbers;
}

Shortcuts Shortcuts::only(const std::vector<Index>& numbers) const {
  return {points.rows(numbers), held(numbers, Eigen::all), gain(numbers), tried};
}

Shortcuts look_ahead(TrainingLoop& loop, const RegulatedPlant& plant, const Expansion& actor, const Starts& starts,
                     Draws draws, int batch) {
  return find_shortcuts(loop, plant, actor, starts, draws, steps_between_points(loop, plant, batch));
}

// The ends are spread over the half of the visits that is nearer home. Runs back in time soon leave the ranges, so they
// are half as long as those ahead.
Shortcuts look_back(TrainingLoop& loop, const RegulatedPlant& plant, const Expansion& actor, const Visits& visits,
                    Index count, Draws draws, int batch) {
  if (plant.period > 0 || visits.value.size() == 0) return {};
  std::vector<Index> by_value(visits.value.size());
  std::iota(by_value.begin(), by_value.end(), 0);
  std::ranges::sort(by_value, {}, [&](Index visit) { return visits.value[visit]; });
  std::vector<Index> ends(count);
  for (Index k = 0; k < count; ++k) ends[k] = by_value[k * visits.value.size() / (2 * count)];

  const int spacing = std::max(1, steps_between_points(loop, plant, batch) / 2);
  const Shortcuts found =
      find_shortcuts(loop, plant, actor, loop.starts_at(visits.points(ends, Eigen::all)), draws, -spacing);
  return found.only(found.within_ranges(plant));
}

// Most plants have no shortcut at all, which the first batches show.
double lookahead_gain(const Context& context, const RegulatedPlant& plant, const Expansion& actor, std::uint64_t seed) {
  constexpr Index kRuns = 48;
  constexpr int kFirstBatches = 3, kBatches = 24;
  TrainingLoop loop(context, plant, actor);
  loop.calibrate(actor, draw_starts(plant, {seed, 0}, kFirstBatches * kRuns));
  double sum = 0;
  Index tried = 0;
  for (int batch = 0; batch < (sum > 0 ? kBatches : kFirstBatches); ++batch) {
    const Starts starts = global_starts(plant, {seed, batch * kRuns}, kRuns);
    const Shortcuts found = look_ahead(loop, plant, actor, starts, {~seed, batch * kRuns}, batch);
    sum += found.gain(found.within_ranges(plant)).sum();
    tried += found.tried;
  }
  return sum / static_cast<double>(tried);
}

}  // namespace hjb
