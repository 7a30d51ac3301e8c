#include "hjb/verify/record.hpp"

#include "hjb/backend/cpu.hpp"
#include "hjb/base/error.hpp"
#include "hjb/base/statistics.hpp"
#include "hjb/base/text.hpp"
#include "hjb/control/actor.hpp"
#include "hjb/control/controller.hpp"
#include "hjb/design/kalman.hpp"
#include "hjb/design/training_loop.hpp"
#include "hjb/identify/samples.hpp"
#include "hjb/system/simulator.hpp"
#include "hjb/verify/models.hpp"

namespace hjb {
namespace {

constexpr Index kLongestRun = 200, kShortestRun = 20, kHold = 10;
constexpr double kFarthest = 1.5;      // in scales: a short run ends beyond this
constexpr double kRowsPerRate = 12;    // in the fastest time constant
constexpr double kLongestStep = 25;    // likewise
constexpr int kMostFailures = 10'000;  // runs in a row that end too soon
constexpr double kRigProbe = 0.2;
constexpr double kRigHold = 5;  // how long a set point is held, in the loop's slowest time constant

/// The largest of 1, 2 or 5 times a power of ten that is at most `value`.
double round_down(double value) {
  const double power = std::pow(10, std::floor(std::log10(value)));
  for (const double digit : {5, 2})
    if (value >= digit * power) return digit * power;
  return power;
}

/// `controller` with a probe added to its inputs. The probes follow the set points, as draws from (-1, 1).
Controller with_probe(Controller controller, const RegulatedPlant& regulated, double size) {
  controller.step = [size, problem = regulated.problem, ranges = regulated.probing_ranges(), period = controller.period,
                     step = controller.step](Call call) {
    const Exprs draws(call.setpoints.end() - problem.input_count(), call.setpoints.end());
    call.setpoints.resize(problem.tracked().size());
    Command command = step(call);
    for (int j = 0; j < problem.input_count(); ++j) {
      const Input& input = problem.inputs[j];
      command.u[j] = clamp(command.u[j] + size * (spread_over(ranges[j], draws[j]) - *input.trim), input.range.low,
                           input.range.high);
    }
    return Command{rate_limited(problem, command.u, call.applied, period), command.memory, 0};
  };
  return controller;
}

Controller recording_controller(const Plant& plant, const RegulatedPlant& regulated, double step,
                                const RecordOptions& options) {
  const Expansion lqr = lqr_actor(regulated);
  if (need_for_memory(plant.problem).empty())
    return with_probe(make_controller(plant.problem, {lqr, {plant.rest, plant.problem.trim()}}, step), regulated,
                      options.probing);
  const Estimator estimator = design_estimator(plant, step, 1 / regulated.slowest_rate(), {});
  return with_probe(make_controller(plant, lqr, design_governor(regulated), estimator, step), regulated,
                    kRigProbe * options.probing);
}

class Recorder {
 public:
  Recorder(const Plant& plant, const RegulatedPlant& regulated, double step, const RecordOptions& options)
      : plant_(plant),
        problem_(plant.problem),
        options_(options),
        tracked_(problem_.tracked()),
        simulator_(plant, recording_controller(plant, regulated, step, options), step,
                   std::ssize(tracked_) + problem_.input_count()),
        hold_(static_cast<Index>(
                  std::min(kRigHold / regulated.slowest_rate() / step, static_cast<double>(options.rows) / 8)) +
              1),
        log_{"recording", {}, Matrix::Constant(options.rows, width(problem_), std::nan(""))} {}

  static Index width(const Problem& problem) {
    return 1 + std::ranges::count(problem.states, true, &State::measured) + problem.input_count() +
           problem.disturbance_count() + (problem.log.run.empty() ? 0 : 1);
  }

  LogTable one_run() {
    simulator_.start(plant_.rest, nominal_drives(problem_));
    for (Index row = 0; row < options_.rows; ++row) {
      if (row % hold_ == hold_ / 2) draw_setpoints(row);
      if (row % hold_ == 0) draw_disturbances(row);
      record_row(row, 0, row, row);
      if (!(simulator_.distance() < 100))
        throw InputError("the plant runs away under the probe: shorten the step, or lower the probing");
    }
    return presented();
  }

  LogTable short_runs() {
    // Without time stamps or a run column, a missing value has to mark the end of a run.
    const bool needs_gap = problem_.log.period && problem_.log.run.empty();
    for (Index run = 0, row = 0, failures = 0; row < options_.rows; ++run) {
      simulator_.start(draw_states(problem_, {options_.seed, run}, 1).transpose(), problem_.trim());
      Index length = 0;
      do {
        record_row(row + length, run, length, run * kLongestRun + length);
        ++length;
      } while (length < kLongestRun && row + length < options_.rows && simulator_.distance() < kFarthest);

      if (length >= kShortestRun || row + length == options_.rows) {
        row += length;
        failures = 0;
        if (needs_gap && row < options_.rows) log_.values.row(row++).setConstant(std::nan(""));
      } else if (++failures > kMostFailures) {
        throw InputError(
            text("every run leaves the ranges within {} rows: shorten the step, or lower the probing", kShortestRun));
      }
    }
    return presented();
  }

 private:
  void draw_setpoints(Index sample) {
    for (Index k = 0; const int i : tracked_) {
      simulator_["setpoints"](0, k) = spread_over(*problem_.states[i].track, uniform(options_.seed, sample, k)).value();
      ++k;
    }
  }

  void draw_disturbances(Index sample) {
    for (Index k = 0; const Disturbance& disturbance : problem_.disturbances) {
      simulator_["disturbances"](0, k) = spread_over(*disturbance.range, uniform(options_.seed + 1, sample, k)).value();
      ++k;
    }
  }

  /// Takes step `k` of `run`, with the draws of `sample`.
  void record_row(Index row, Index run, Index k, Index sample) {
    constexpr Index kRowsPerReport = 4096;
    if (row % kRowsPerReport == 0)
      options_.progress.fraction(static_cast<double>(row) / static_cast<double>(options_.rows));
    const Index m = problem_.input_count();
    auto noise = simulator_["noise"];
    for (int i = 0; i < problem_.state_count() && options_.noise > 0; ++i)
      noise(0, i) = options_.noise * problem_.states[i].range->width() * normal(~options_.seed, sample, m + i);
    for (Index j = 0; j < m && k % kHold == 0; ++j)
      simulator_["setpoints"](0, std::ssize(tracked_) + j) = uniform(~options_.seed, sample, j);
    simulator_.advance();

    auto cells = log_.values.row(row);
    cells.setConstant(static_cast<double>(run + 1));
    cells[0] = static_cast<double>(k) * simulator_.step();
    Index column = 1;
    for (const int i : plant_.sensors) cells[column++] = simulator_.readings()[i];
    cells.segment(column, m) = simulator_.inputs();
    cells.segment(column + m, problem_.disturbance_count()) = simulator_.readings().tail(problem_.disturbance_count());
  }

  /// Names the columns, and undoes the units that reading will apply.
  LogTable presented() {
    log_.columns = {problem_.log.time};
    log_.values.col(0) /= kSecondsPerUnit.at(problem_.log.time_unit.value_or("s"));
    const auto add = [&](const auto& signal) {
      log_.values.col(std::ssize(log_.columns)) /= signal.scale;
      log_.columns.push_back(signal.column.empty() ? signal.name : signal.column);
    };
    for (const int i : plant_.sensors) add(problem_.states[i]);
    std::ranges::for_each(problem_.inputs, add);
    std::ranges::for_each(problem_.disturbances, add);
    if (!problem_.log.run.empty()) log_.columns.push_back(problem_.log.run);
    if (problem_.log.time.empty()) log_.columns[0] = std::ranges::count(log_.columns, "t") > 0 ? "time" : "t";
    return std::move(log_);
  }

  const Plant& plant_;
  const Problem& problem_;
  const RecordOptions& options_;
  std::vector<int> tracked_;
  Simulator simulator_;
  Index hold_;  // rows, of a set point
  LogTable log_;
};

}  // namespace

LogTable record(const Problem& asked, const RecordOptions& options) {
  if (options.rows < kShortestRun) throw InputError(text("a log needs at least {} rows", kShortestRun));
  if (!(options.step >= 0 && options.noise >= 0 && options.probing >= 0) || std::isinf(options.noise + options.probing))
    throw InputError("the step, the noise and the probing must be finite, and not negative");
  if (const double bytes = 4.0 * sizeof(double) * Recorder::width(asked) * options.rows;
      bytes > make_cpu_backend()->free_bytes())
    throw MachineError(text("{} rows need {} of memory, which is not free", options.rows, bytes_in_words(bytes)));

  Plant plant = declared_plant(asked);
  const Problem& problem = plant.problem;
  const RegulatedPlant continuous = regulate(plant);
  const double usual = problem.controller.period.value_or(0) > 0
                           ? *problem.controller.period
                           : round_down(1 / (kRowsPerRate * continuous.fastest_rate()));
  const double step = options.step > 0 ? options.step : problem.log.period.value_or(usual);
  if (step * continuous.fastest_rate() > kLongestStep)
    throw InputError(text("a step of {} s is far too long for this plant, whose fastest time constant is {:.3g} s",
                          step, 1 / continuous.fastest_rate()));

  if (need_for_memory(problem).empty()) return Recorder(plant, continuous, step, options).short_runs();
  plant.noise.sensors = plant.noise.sensors.cwiseMax(2 * options.noise * problem.box());
  return Recorder(plant, regulate(plant, step), step, options).one_run();
}

}  // namespace hjb
