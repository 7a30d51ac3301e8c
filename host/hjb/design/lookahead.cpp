#include "hjb/design/lookahead.hpp"

#include <algorithm>
#include <cmath>

#include "hjb/base/philox.hpp"
#include "hjb/design/knob.hpp"
#include "hjb/system/rest.hpp"

namespace hjb {
namespace {

const int kPoints = knob("POINTS", 6);             // of a held run
const double kLargestHeld = knob("HELD", 5);     // v, in the input's scale
const double kLeastGain = knob("LEASTGAIN", 0.03);  // in log cost; smaller gains are left to the costates

}  // namespace

Shortcuts look_ahead(TrainingLoop& loop, const RegulatedPlant& plant, const Expansion& actor, const Starts& starts,
                     Draws draws) {
  const Vector scales = input_scales(plant.problem);
  const Matrix held = Matrix::NullaryExpr(starts.size(), scales.size(), [&](Index run, Index j) {
    return kLargestHeld * scales[j] * uniform(draws.seed, draws.first + run, j);
  });
  // The points of a batch lie evenly in time, at any spacing between the loop's fastest and slowest motion.
  const double shortest = 1 / (3 * plant.fastest_rate());
  const double longest = knob("SPAN", 1) / plant.slowest_rate();
  const double spacing = shortest * std::pow(longest / shortest, (1 + uniform(draws.seed + 1, draws.first, 0)) / 2);
  const int steps = std::max<int>(1, std::lround(spacing / loop.step()));
  const HeldRuns runs = loop.hold(starts, held, kPoints, steps);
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

// Most plants have no shortcut at all, which the first batch shows.
double lookahead_gain(const Context& context, const RegulatedPlant& plant, const Expansion& actor, std::uint64_t seed) {
  constexpr Index kRuns = 96, kBatches = 12;
  TrainingLoop loop(context, plant, actor);
  const Exprs rest = constants(plant.rest);
  double sum = 0;
  Index tried = 0;
  for (Index first = 0; first < kBatches * kRuns; first += kRuns) {
    const Shortcuts found = look_ahead(loop, plant, actor, global_starts(plant, {seed, first}, kRuns), {~seed, first});
    for (Index k = 0; k < found.gain.size(); ++k)
      if (distance_from(plant, constants(Vector(found.points.x.row(k))), rest).value() <= 1) sum += found.gain[k];
    tried += found.tried;
    if (sum == 0) return 0;
  }
  return sum / static_cast<double>(tried);
}

}  // namespace hjb
