#include "bench/workloads.hpp"

#include <examples.hpp>
#include <fstream>

#include "hjb/base/error.hpp"
#include "hjb/base/stopwatch.hpp"
#include "hjb/base/text.hpp"
#include "hjb/design/policy_iteration.hpp"
#include "hjb/design/refine.hpp"
#include "hjb/design/training_loop.hpp"
#include "hjb/problem/problem_file.hpp"
#include "hjb/verify/record.hpp"

namespace hjb::bench {
namespace {

constexpr Index kSavedFields = 13;
constexpr int kMostIterations = 60;

double time_ms(const Backend& backend, auto work) {
  const double compiled = backend.compile_seconds();
  const Stopwatch stopwatch;
  work();
  return 1e3 * (stopwatch.seconds() - (backend.compile_seconds() - compiled));
}

/// The median of as many repeats as `work` multiply-adds make affordable. The count must not depend on the clock,
/// because every rank has to agree on it.
double median_ms(const Backend& backend, double work, auto job) {
  Vector times(work < 2e10 ? 5 : work < 2e11 ? 3 : 1);
  for (double& time : times) time = time_ms(backend, job);
  return quantile(times, 0.5);
}

/// An example with its ranges multiplied by `shrink`, and these bases.
Problem example(const char* toml, double shrink, const BasisSettings& basis) {
  Problem problem = parse_problem(toml);
  for (State& state : problem.states) state.range = {shrink * state.range->low, shrink * state.range->high};
  problem.basis = basis;
  return problem;
}

/// Times equation (37) on the samples that `sample` makes.
Measurement time_policy_iteration(const Context& context, const RegulatedPlant& plant, Weighting weighting,
                                  auto sample) {
  const Problem& problem = plant.problem;
  const Approximation approximation = make_approximation(plant, 0);
  Measurement result{.unknowns = approximation.unknowns(problem)};
  Samples samples;
  result.sampling_ms = time_ms(context.backend, [&] { samples = sample(result.unknowns); });
  result.streamed = std::holds_alternative<Draws>(samples.source);
  const auto solve = [&] {
    return iterate_policy(context, problem, approximation, samples, weighting, "bench", kMostIterations);
  };
  if (samples.count < result.unknowns) solve();  // which says why it cannot

  // An iteration after the first, which keeps the critic's block.
  const double width = static_cast<double>(result.unknowns) + 1,
               kept = static_cast<double>(approximation.critic.size());
  const double work =
      samples.count *
      (weighting == Weighting::even_odd ? width * width : (width * (width + 1) - kept * (kept + 1)) / 2);
  {
    BellmanSystem system(context, problem, approximation, samples, weighting);
    const Vector theta = system.solve(system.form({}, samples.count));
    Matrix matrix;
    result.assembly_ms = median_ms(context.backend, work, [&] { matrix = system.form(theta, samples.count); });
    result.linear_solve_ms = median_ms(context.backend, 5 * width * width * width, [&] { system.solve(matrix); });
  }
  result.iteration_ms = result.assembly_ms + result.linear_solve_ms;
  result.tflops = 2e-9 * work / result.assembly_ms;

  TrainedActor solved;
  result.solve_ms = median_ms(context.backend, 20 * work, [&] { solved = solve(); });
  result.iterations = static_cast<int>(solved.history.size());
  result.answer = result.linear_gain =
      linear_gain(problem, solved.actor).row(0).transpose().cwiseQuotient(problem.box());
  return result;
}

Matrix load_samples(const Path& saved, const Backend& backend) {
  const Index count = saved_count(saved);
  if (const double bytes = sizeof(double) * kSavedFields * static_cast<double>(count); bytes > backend.free_bytes())
    throw MachineError(text("{} needs {} of memory, which is not free", saved.string(), bytes_in_words(bytes)));
  Matrix table(count, kSavedFields);
  if (!std::ifstream(saved, std::ios::binary)
           .read(reinterpret_cast<char*>(table.data()), table.size() * Index{sizeof(double)}))
    throw InputError(text("cannot read {}", saved.string()));
  return table;
}

Measurement time_simulated(const Context& context, const Problem& problem, Index count, const Path& saved = {}) {
  const RegulatedPlant plant = regulate(declared_plant(problem));
  const SimulatedSamples simulated(plant, 1);
  return time_policy_iteration(context, plant, Weighting::least_squares, [&](Index unknowns) {
    return saved.empty() ? simulate_samples(context.backend, simulated, count, unknowns)
                         : simulated.adopt(context.backend.store(load_samples(saved, context.backend)));
  });
}

Measurement rtac_94(const Context& context, Index count, const Path& saved) {
  Problem problem = example(examples::rtac, 1, {{{2, 4}}, {{1, 2, 4}}});
  for (State& state : problem.states) state.range = {-0.1, 0.1};
  problem.solver.window = 0.05;
  problem.solver.initial_policy = {"x1 + x2 - 0.7*x3 - 2*x4"};
  return time_simulated(context, problem, count, saved);
}

Measurement middle(const Context& context, Index count, const Path&) {
  return time_simulated(context, example(examples::quadrotor, 0.05, {{{2}}, {{1, 2}}}), count);
}

/// Six masses in a chain of hardening springs, four of them pushed.
Measurement wide(const Context& context, Index count, const Path&) {
  Problem problem{.cost = {"0"}, .basis = {{{2, 4}}, {{1, 3}}}};
  for (int k = 0; k < 6; ++k) {
    const auto pull = [&](int other) {
      return text("({0} - q{1}) + ({0} - q{1})^3", other < 0 || other > 5 ? "0" : text("q{}", other), k);
    };
    const bool pushed = k != 1 && k != 4;
    problem.states.push_back({.name = text("q{}", k), .range = Range{-0.1, 0.1}, .dynamics = text("v{}", k)});
    problem.states.push_back(
        {.name = text("v{}", k),
         .range = Range{-0.1, 0.1},
         .dynamics = text("{} + {} - v{} + {}", pull(k - 1), pull(k + 1), k, pushed ? text("u{}", k) : "0")});
    if (pushed) problem.inputs.push_back({.name = text("u{}", k), .range = {-0.2, 0.2}});
    problem.cost.state += text(" + q{0}^2 + v{0}^2", k);
  }
  return time_simulated(context, problem, count);
}

Measurement windows(const Context& context, Index rows, const Path&) {
  const RegulatedPlant plant = regulate(declared_plant(example(examples::rtac, 1, {})));
  return time_policy_iteration(context, plant, Weighting::even_odd, [&](Index) {
    const Log log = read_logs(plant.problem, {record(plant.problem, {.rows = rows})});
    return WindowedSeries(context.backend, plant.problem, resample(plant.problem, log)).windows(direct_windows());
  });
}

/// An iteration is the runs of a cubic actor from `count` starts, and their costates.
Measurement rollouts(const Context& context, Index count, const Path&) {
  const RegulatedPlant plant = regulate(declared_plant(example(examples::quadrotor, 0.5, {})));
  if (const double bytes = 2000.0 * count; bytes > context.backend.free_bytes())
    throw MachineError(text("{} rollouts need {} of memory, which is not free", count, bytes_in_words(bytes)));
  Expansion actor{actor_basis(plant.problem, 3), plant.lqr.gain};
  actor.weights.conservativeResizeLike(Matrix::Zero(actor.weights.rows(), actor.basis.size()));
  Measurement result{.unknowns = actor.weights.size()};
  Starts starts;
  result.sampling_ms = time_ms(context.backend, [&] { starts.x = draw_states(plant.problem, {1}, count); });
  TrainingLoop loop(context, plant, actor);
  loop.costs(actor, starts.last(256));  // learns how long runs are
  result.iteration_ms = median_ms(context.backend, 1e7 * count,
                                  [&] { result.answer = loop.run(actor, starts, {10'000}).costs; });
  result.answer = result.answer.array().isFinite().select(result.answer, 0);
  return result;
}

}  // namespace

const std::map<std::string, Workload> kWorkloads{{"rtac-94", {{1e3, 1e4, 1e5, 1e6, 1e7, 1e8}, rtac_94}},
                                                 {"middle", {{1e4, 1e5, 1e6}, middle}},
                                                 {"wide", {{2e4, 1e5}, wide}},
                                                 {"windows", {{5e4, 1e6}, windows}},
                                                 {"rollouts", {{1e3, 1e4, 1e5}, rollouts}}};

Index saved_count(const Path& saved) {
  std::error_code error;
  const auto bytes = std::filesystem::file_size(saved, error), sample_bytes = kSavedFields * sizeof(double);
  if (error) throw InputError(text("cannot read {}: {}", saved.string(), error.message()));
  if (bytes == 0 || bytes % sample_bytes != 0)
    throw InputError(text("{} does not hold {} rows of FP64 numbers", saved.string(), kSavedFields));
  return static_cast<Index>(bytes / sample_bytes);
}

online::StepTiming time_online_steps() {
  return online::time_steps(parse_problem(examples::lee_choi), Vector{{-5, 5}});
}

}  // namespace hjb::bench
