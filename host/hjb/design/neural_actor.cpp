#include "hjb/design/neural_actor.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "hjb/base/linalg.hpp"
#include "hjb/base/philox.hpp"
#include "hjb/base/text.hpp"
#include "hjb/design/knob.hpp"
#include "hjb/design/lookahead.hpp"
#include "hjb/design/network_fit.hpp"
#include "hjb/system/rest.hpp"

namespace hjb {
namespace {

const int kIterations = knob("ITERATIONS", 200);
const Index kStarts = knob("STARTS", 256), kVisits = knob("VISITS", 2500), kHeldRuns = knob("HELDRUNS", 96);  // of each iteration
const double kLength = knob("LENGTH", 0.4), kLargestGain = knob("TRUST", 0.05);
const double kShortcutWeight = knob("SHORTCUT", 1);
const double kNearInput = knob("NEARINPUT", 1.5), kNearState = knob("NEARSTATE", 0.4);  // in scales

/// The ellipsoid z' P z < c is one that the regulator never leaves, and its largest |K z| is sqrt(c K P^-1 K'). The
/// region is the part of the largest one with little saturation that also lies near the set point.
Matrix linear_region(const RegulatedPlant& plant, Index factors) {
  const Index n = plant.state_count();
  const Matrix& p = plant.lqr.p;
  const Matrix gain = (kNearInput * input_scales(plant.problem)).cwiseInverse().asDiagonal() * plant.lqr.gain;
  const double per_level = (gain * solve_least_squares(p, gain.transpose())).diagonal().maxCoeff();
  const Vector per_slope = factor_slopes(plant.problem).cwiseInverse();

  const auto moving = factors - std::ssize(plant.problem.tracked());
  Matrix form = Matrix::Zero(factors, factors);
  form.diagonal().head(moving).setConstant(1 / (kNearState * kNearState));
  form.topLeftCorner(n, n) += per_level * per_slope.asDiagonal() * p * per_slope.asDiagonal();
  const SingularValues parts = singular_values(form);
  return parts.values.cwiseSqrt().asDiagonal() * parts.v.transpose();
}

/// For each input one unit of each layer passes the regulator's v on, so the first actor is much like the regulator.
Expansion first_actor(const RegulatedPlant& plant, std::uint64_t seed) {
  constexpr double kLargest = 8;  // the unit's input is v over so many scales
  const Index m = plant.input_count();
  Expansion actor{actor_basis(plant.problem, 1), plant.lqr.gain * factor_slopes(plant.problem).cwiseInverse().asDiagonal()};
  actor.weights.conservativeResizeLike(Matrix::Zero(m, actor.basis.size()));
  const Index factors = std::ssize(actor.basis.factors);
  actor.network = {linear_region(plant, factors), random_layers(factors, m, seed)};

  std::vector<Matrix>& layers = actor.network.layers;
  const Vector units = kLargest * input_scales(plant.problem);
  for (Matrix& layer : layers) layer.topRows(m).setIdentity();
  layers.front().topLeftCorner(m, actor.basis.size()) = units.cwiseInverse().asDiagonal() * actor.weights;
  layers.back().leftCols(m) = units.asDiagonal();
  return actor;
}

/// Each state that does not go round is drawn in towards rest by one factor for the run. A plant is mostly started
/// slowly, from any angle, and such states are few among uniform ones. Some runs are drawn in altogether.
Starts network_starts(const RegulatedPlant& plant, Draws draws, Index count) {
  Starts starts = draw_starts(plant, draws, count);
  for (Index run = 0; run < count; ++run) {
    const Vector rest = starts.rest.rows() > 0 ? Vector(starts.rest.row(run).head(plant.state_count())) : plant.rest;
    const double size = std::min(1.0, knob("SIZE", 1.3) * (1 + uniform(draws.seed + 3, draws.first + run, 0)) / 2);
    const bool is_near = run % 6 == 0;
    for (int i = 0; i < plant.state_count(); ++i) {
      const double share = is_near ? size * size / 2 : goes_round(plant.problem.states[i]) ? 1 : size;
      starts.x(run, i) = std::lerp(rest[i], starts.x(run, i), share);
    }
  }
  return starts;
}

/// The inputs are a point, its weight as a visit, its gain as a shortcut, and the v that the shortcut holds.
///
/// A shortcut at a distance e in v lowers the log cost by its gain G, which is a slope of G / scale towards it. Its
/// curvature is such that a full step arrives there.
Program actor_row(const RegulatedPlant& plant, const Expansion& actor) {
  Graph graph;
  const Visit visit = visit_of(graph, plant, actor);
  const Expr weight = graph.inputs(1)[0];
  const Expr gain = graph.inputs(1)[0];
  const Exprs held = graph.inputs(plant.input_count());
  const Exprs picked = graph.parameters(plant.input_count());

  const Vector scales = input_scales(plant.problem);
  auto [descent, curvature] = improvement_at(plant, visit);
  for (int j = 0; j < plant.input_count(); ++j) {
    const Expr distance = held[j] - visit.v[j];
    const Expr pull = gain / (scales[j] * sqrt(square(distance) + scales[j] * scales[j]));
    const Expr share = weight * (2 * plant.problem.inputs[j].weight);
    descent[j] = share * descent[j] + pull * distance;
    curvature[j] = share * curvature[j] + pull;
  }
  return graph.compile(gauss_newton_row(dot(picked, visit.v), std::span(visit.coefficients).subspan(actor.weights.size()),
                                        dot(picked, descent), dot(picked, curvature)));
}

/// The inputs of `actor_row`.
Matrix batch_of(const TrainingLoop& loop, const Visits& visits, const Shortcuts& shortcuts) {
  const Index point = visits.points.cols();
  const Matrix states = loop.first_states(shortcuts.points);
  Matrix table = Matrix::Zero(visits.points.rows() + states.rows(), point + 2 + shortcuts.held.cols());
  table.topLeftCorner(visits.points.rows(), point + 1) << visits.points, visits.weight;
  table.bottomLeftCorner(states.rows(), states.cols()) = states;
  table.bottomRightCorner(states.rows(), 1 + shortcuts.held.cols()) << kShortcutWeight * shortcuts.gain, shortcuts.held;
  return table;
}

}  // namespace

double lookahead_gain(const Context& context, const RegulatedPlant& plant, const Expansion& actor, std::uint64_t seed) {
  TrainingLoop loop(context, plant, actor);
  const Shortcuts shortcuts = look_ahead(loop, plant, actor, network_starts(plant, {seed, 0}, kHeldRuns), {~seed, 0});
  return shortcuts.gain.sum() / static_cast<double>(shortcuts.tried);
}

TrainedActor train_network(const Context& context, const RegulatedPlant& plant, std::uint64_t seed) {
  TrainedActor trained{"neural", first_actor(plant, seed)};
  Expansion& actor = trained.actor;
  TrainingLoop loop(context, plant, actor, knob("SPR", 3));
  NetworkFit fit(context, actor_row(plant, actor), actor.network, input_scales(plant.problem));
  Visits visits;
  int tries = 0;
  fprintf(stderr, "fast %g slow %g step %g\n", plant.fastest_rate(), plant.slowest_rate(), loop.step());
  double t1 = 0, t2 = 0, t3 = 0;
  const auto now = [] { return static_cast<double>(clock()) / CLOCKS_PER_SEC; };
  Starts cases;
  std::vector<double> numbers;
  if (const char* c = getenv("CASES"))
    for (char* e = const_cast<char*>(c); *e;) numbers.push_back(strtod(e, &e));
  const Matrix given = Matrix::Map(numbers.data(), plant.state_count() + 1, numbers.size() / (plant.state_count() + 1)).transpose();
  cases.x = given.leftCols(plant.state_count());
  TrainingLoop fine(context, plant, actor, 12);
  const Starts validation = network_starts(plant, {seed + 99, 0}, 512);
  for (int iteration = 0; iteration < kIterations; ++iteration) {
    const Draws draws{seed, iteration * (kStarts + kHeldRuns)};
    t1 -= now();
    const Starts starts = network_starts(plant, draws, kStarts);
    loop.adapt_horizon(knob("T0", 6) / plant.slowest_rate() * (1 + iteration * knob("GROW", 0.03)));
    const Vector costs = loop.costs(actor, starts, kVisits, visits);
    const Vector bounds = loop.bounds;
    t1 += now(); t2 -= now();
    const Shortcuts shortcuts =
        look_ahead(loop, plant, actor, network_starts(plant, {seed, draws.first + kStarts}, kHeldRuns), {~seed, draws.first});
    t2 += now(); t3 -= now();
    const double remaining = std::min(1.0, knob("DECAY", 2) * (1 - static_cast<double>(iteration) / kIterations));
    const double change = fit.improve(actor.network, batch_of(loop, visits, shortcuts), loop.parameters(actor),
                                      remaining * kLength, remaining * remaining * kLargestGain * kStarts, [&] {
        const Vector tried = loop.costs(actor, starts);
        double sum = 0;
        for (Index run = 0; run < kStarts; ++run) {
          const double change = std::log(loop.bounds[run] / bounds[run]);
          if (!std::isnan(change)) sum += std::clamp(change, -1.0, 1.0);
        }
        ++tries;
        return sum / kStarts < knob("TOL", 0.02) * remaining * settled_share(costs); });
    t3 += now();
    trained.history.push_back({actor.weights, {}, change});
    if (knob("TRACE", 0) > 0 && (iteration + 1) % int(knob("EVERY", 20)) == 0) {
      const Vector v = fine.costs(actor, validation);
      std::string line = text("{:3} settle {:.1f} {:.1f} log {:.4f} cuts {} {:.3f} t {:.1f} {:.1f} {:.1f} tries {} T {:.1f} |", iteration + 1, 100 * settled_share(costs), 100 * settled_share(v),
          v.array().isFinite().select(v.array().log(), 0).sum() / v.array().isFinite().count(), shortcuts.gain.size(), shortcuts.gain.sum() / shortcuts.tried, t1, t2, t3, tries, loop.horizon());
      if (given.rows() > 0) {
        const Vector gaps = 100 * (fine.costs(actor, cases).cwiseQuotient(given.rightCols(1)).array() - 1);
        for (const double gap : gaps) line += text(" {:.1f}", gap);
        line += text(" = {:.1f}", gaps.mean());
      }
      fprintf(stderr, "%s\n", line.c_str());
    }
    context.progress.fraction((iteration + 1.0) / kIterations);
  }
  if (knob("TRACE", 0) > 0 && knob("STOP", 1) > 0) _Exit(0);
  trained.samples = kIterations * (kStarts + kHeldRuns);
  return trained;
}

}  // namespace hjb
