#include "hjb/design/lookahead.hpp"

#include <algorithm>
#include <cmath>

#include "hjb/base/philox.hpp"
#include "hjb/design/knob.hpp"
#include "hjb/system/rest.hpp"

namespace hjb {
namespace {

const int kPoints = knob("POINTS", 6);             // of a held run
const double kLargestHeld = knob("HELD", 2.5);     // v, in the input's scale
const double kLeastGain = knob("LEASTGAIN", 0.03);  // in log cost; smaller gains are left to the costates

}  // namespace

Shortcuts look_ahead(TrainingLoop& loop, const RegulatedPlant& plant, const Expansion& actor, const Starts& starts,
                     Draws draws) {
  const Vector scales = input_scales(plant.problem);
  const Matrix held = Matrix::NullaryExpr(starts.size(), scales.size(), [&](Index run, Index j) {
    return kLargestHeld * scales[j] * uniform(draws.seed, draws.first + run, j);
  });
  // Points lie from a third of the fastest time constant apart to about two of them.
  const double interval = std::pow(knob("SPAN", 6), (1 + uniform(draws.seed + 1, draws.first, 0)) / 2) / (3 * plant.fastest_rate());
  const HeldRuns runs = loop.hold(starts, held, kPoints, std::max<int>(1, std::lround(interval / loop.step())));
  const Vector own = loop.costs(actor, runs.points);

  // Going back along a held run, `best` is the least cost from its start with a handover at a later point.
  std::vector<Index> points, of_run;
  std::vector<double> gains;
  for (Index run = 0; run < starts.size(); ++run) {
    double best = kInfinity;
    for (Index point = runs.offsets[run + 1] - 1; point >= runs.offsets[run]; --point) {
      const double gain = std::log(loop.bounds[point] / (best - runs.costs[point])) - kLeastGain;
      best = std::min(best, runs.costs[point] + own[point]);
      if (!(gain > 0)) continue;
      points.push_back(point);
      of_run.push_back(run);
      gains.push_back(std::min(gain, 1.0));
    }
  }
  return {runs.points.rows(points), held(of_run, Eigen::all), to_vector(gains), own.size()};
}

}  // namespace hjb
