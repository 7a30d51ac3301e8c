#include "hjb/design/simulated.hpp"

#include "hjb/expression/runge_kutta.hpp"

namespace hjb {
namespace {

constexpr double kLongestStep = 0.2;  // of Runge-Kutta, in the fastest time constant
constexpr int kMostSubsteps = 8;

}  // namespace

SimulatedSamples::SimulatedSamples(const RegulatedPlant& plant, std::uint64_t seed)
    : plant_(plant),
      seed_(seed),
      window_(plant.problem.solver.window.value_or(0.1 / plant.fastest_rate())),
      substeps_(static_cast<int>(
          std::clamp<double>(std::ceil(window_ / 2 * plant.fastest_rate() / kLongestStep), 1, kMostSubsteps))) {}

Exprs SimulatedSamples::integrate(Graph& graph) const {
  Exprs x, u;
  for (const State& state : plant_.problem.states) x.push_back(spread_over(*state.range, graph.inputs(1)[0]));
  for (const Range range : plant_.probing_ranges()) u.push_back(spread_over(range, graph.inputs(1)[0]));
  Exprs fields = x;
  for (int step = 1; step <= 2 * substeps_; ++step) {
    x = runge_kutta([&](const Exprs& at) { return plant_.smooth(at, u); }, x, window_ / (2 * substeps_));
    if (step % substeps_ == 0) append(fields, x);
  }
  append(fields, u);
  return fields;
}

std::vector<SampleNode> SimulatedSamples::nodes(const Exprs& fields) const {
  const Index n = plant_.problem.state_count();
  const auto state = [&](Index node) { return Exprs(fields.begin() + node * n, fields.begin() + (node + 1) * n); };
  const Exprs u(fields.begin() + 3 * n, fields.end());
  return {{state(0), u, 1, window_ / 6}, {state(1), u, 0, 4 * window_ / 6}, {state(2), u, -1, window_ / 6}};
}

Samples SimulatedSamples::draw(Backend& backend, Index count, double most_bytes) const {
  Graph graph;
  const Program program = graph.compile(integrate(graph));
  if (sizeof(double) * program.width() * static_cast<double>(count) <= most_bytes)
    return adopt(backend.generate(program, {seed_}, count));
  return {Draws{seed_}, count, [self = *this](Graph& row) { return self.nodes(self.integrate(row)); }};
}

Samples SimulatedSamples::adopt(const Stored& table) const {
  const size_t fields = 3 * plant_.problem.states.size() + plant_.problem.inputs.size();
  return {table, table->rows(), [self = *this, fields](Graph& row) { return self.nodes(row.inputs(fields)); }};
}

}  // namespace hjb
