#include "hjb/verify/record.hpp"

#include "hjb/backend/cpu.hpp"
#include "hjb/base/error.hpp"
#include "hjb/base/philox.hpp"
#include "hjb/base/text.hpp"
#include "hjb/design/closed_loop.hpp"
#include "hjb/expression/runge_kutta.hpp"
#include "hjb/identify/samples.hpp"

namespace hjb {
namespace {

constexpr Index kLongestRun = 200, kShortestRun = 20, kHold = 10;
constexpr double kFarthest = 1.5;      // in boxes: a run ends beyond this
constexpr double kRowsPerRate = 12;    // in the fastest time constant
constexpr double kLongestStep = 0.25;  // of Runge-Kutta, likewise
constexpr int kMostFailures = 10'000;  // runs in a row that end too soon

/// The largest of 1, 2 or 5 times a power of ten that is at most `value`.
double round_down(double value) {
  const double power = std::pow(10, std::floor(std::log10(value)));
  return power * (value >= 5 * power ? 5 : value >= 2 * power ? 2 : 1);
}

/// (x, normal noise, unit probes) -> (the row, the next x, whether that is still in range).
Program experiment_step(const Plant& plant, const RecordOptions& options, double step) {
  const Problem& problem = plant.problem;
  Graph graph;
  const Exprs x = graph.inputs(problem.states.size());
  Exprs measured = x, u;
  for (int i = 0; const State& state : problem.states)
    measured[i++] += options.noise * (state.range->high - state.range->low) * graph.inputs(1)[0];
  const Exprs v = lqr_actor(plant)(symbols(problem, measured));
  for (int j = 0; const Range range : plant.probing_ranges()) {
    const Input& input = problem.inputs[j];
    const Expr probe = spread_over(range, graph.inputs(1)[0]) - *input.trim;
    u.push_back(min(max(*input.trim + saturate(problem, j, v[j]).offset + options.probing * probe, input.range.low),
                    input.range.high));
    ++j;
  }
  const double substeps = std::ceil(step * plant.fastest_rate() / kLongestStep);
  if (substeps > 100)
    throw InputError(text("a step of {} s is far too long for this plant, whose fastest time constant is {:.3g} s",
                          step, 1 / plant.fastest_rate()));
  Exprs next = x;
  for (int k = 0; k < substeps; ++k)
    next = runge_kutta([&](const Exprs& at) { return plant.dynamics(at, u); }, next, step / substeps);
  Expr inside = 1;
  for (const Expr z : scaled_state(problem, next)) inside = inside * less(square(z), kFarthest * kFarthest);
  Exprs outputs = measured;
  append(outputs, u), append(outputs, next), outputs.push_back(inside);
  return graph.compile(outputs);
}

/// Box and Muller's transform of two uniform draws.
double normal(std::uint64_t seed, std::uint64_t sample, unsigned field) {
  return std::sqrt(-2 * std::log((1 + uniform(seed, sample, 2 * field)) / 2)) *
         std::cos(std::numbers::pi * uniform(seed, sample, 2 * field + 1));
}

/// Names the columns, and undoes the units that reading will apply.
void present(const Problem& problem, LogTable& log) {
  log.columns = {problem.log.time.empty() ? "t" : problem.log.time};
  log.values.col(0) /= kSecondsPerUnit.at(problem.log.time_unit.value_or("s"));
  const auto add = [&](const auto& signal) {
    log.values.col(std::ssize(log.columns)) /= signal.scale;
    log.columns.push_back(signal.column.empty() ? signal.name : signal.column);
  };
  std::ranges::for_each(problem.states, add), std::ranges::for_each(problem.inputs, add);
  if (!problem.log.run.empty()) log.columns.push_back(problem.log.run);
}

}  // namespace

LogTable record(const Problem& asked, const RecordOptions& options) {
  if (options.rows < kShortestRun) throw InputError(text("a log needs at least {} rows", kShortestRun));
  if (!(options.step >= 0 && options.noise >= 0 && options.probing >= 0) || std::isinf(options.noise + options.probing))
    throw InputError("the step, the noise and the probing must be finite, and not negative");
  const Plant plant = declared_plant(asked);
  const Problem& problem = plant.problem;
  const Index n = problem.state_count(), m = problem.input_count(),
              width = 1 + n + m + (problem.log.run.empty() ? 0 : 1);
  if (const double bytes = 4.0 * sizeof(double) * width * options.rows; bytes > make_cpu_backend()->free_bytes())
    throw MachineError(text("{} rows need {} of memory, which is not free", options.rows, bytes_in_words(bytes)));
  const double step = options.step > 0
                          ? options.step
                          : problem.log.period.value_or(round_down(1 / (kRowsPerRate * plant.fastest_rate())));
  Evaluator advance(experiment_step(plant, options, step));

  // Without time stamps or a run column, a missing value has to mark the end of a run.
  const Index gap = problem.log.period && problem.log.run.empty() ? 1 : 0;
  LogTable log{"recording", {}, Matrix::Constant(options.rows, width, std::nan(""))};
  Vector inputs = Vector::Zero(2 * n + m);
  for (Index run = 0, row = 0, failures = 0; row < options.rows; ++run) {
    inputs.head(n) = draw_starts(problem, {options.seed, run}, 1).transpose();
    Index length = 0;
    for (bool inside = true; inside && length < kLongestRun && row + length < options.rows; ++length) {
      const Index sample = run * kLongestRun + length;
      for (Index i = 0; i < n && options.noise > 0; ++i) inputs[n + i] = normal(~options.seed, sample, m + i);
      for (Index j = 0; j < m && length % kHold == 0; ++j) inputs[2 * n + j] = uniform(~options.seed, sample, j);
      const std::span<const double> outputs = advance(as_span(inputs));
      log.values.row(row + length).setConstant(run + 1.0);
      log.values.row(row + length).head(1 + n + m) << length * step, Vector::Map(outputs.data(), n + m).transpose();
      inputs.head(n) = Vector::Map(outputs.data() + n + m, n);
      inside = outputs.back() != 0;
    }
    if (length >= kShortestRun || row + length == options.rows) {
      row += length, failures = 0;
      if (gap > 0 && row < options.rows) log.values.row(row++).setConstant(std::nan(""));
    } else if (++failures > kMostFailures) {
      throw InputError(
          text("every run leaves the ranges within {} rows: shorten the step, or lower the probing", kShortestRun));
    }
  }
  present(problem, log);
  return log;
}

}  // namespace hjb
