// hjb._core: the library's calls, one for one. hjb/_core.pyi gives their types, and the package makes them pleasant.
#include <nanobind/eigen/dense.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <omp.h>
#include <pthread.h>

#include <nlohmann/json.hpp>

#include "hjb/base/text.hpp"
#include "hjb/hjb.hpp"
#include "python/interpreter.hpp"

namespace hjb::python {
namespace {

using namespace nb::literals;
using Names = std::vector<std::string>;
using Column = nb::ndarray<const double, nb::ndim<1>, nb::device::cpu>;
using Numbers = nb::ndarray<const double, nb::c_contig, nb::device::cpu>;
using Results = nb::ndarray<double, nb::c_contig, nb::device::cpu>;

void write_checked(const Path& path, std::string_view content) {
  check_outputs({path}, {});
  write_file(path, content);
}

/// Takes paths, and tuples of a name, headings, kinds and columns of one length.
std::vector<LogSource> to_sources(const nb::list& logs) {
  std::vector<LogSource> sources;
  for (const nb::handle log : logs) {
    if (!nb::isinstance<nb::tuple>(log)) {
      sources.emplace_back(nb::cast<Path>(log));
      continue;
    }
    const auto columns = nb::cast<std::vector<Column>>(log[3]);
    LogTable table{nb::cast<std::string>(log[0]), nb::cast<Names>(log[1]), Matrix(columns.at(0).size(), columns.size()),
                   nb::cast<std::vector<LogTable::Kind>>(log[2])};
    const nb::gil_scoped_release released;
    for (Index k = 0; const Column& column : columns) {
      if (column.size() != columns[0].size()) throw InputError(table.name + ": its columns differ in length");
      table.values.col(k++) = Vector::Map(column.data(), column.size(), Eigen::InnerStride<>(column.stride(0)));
    }
    sources.emplace_back(std::move(table));
  }
  return sources;
}

using Changes = std::vector<std::tuple<std::string, double, double>>;

std::vector<Change> to_changes(const Changes& changes) {
  std::vector<Change> all;
  for (const auto& [name, value, time] : changes) all.push_back({name, value, time});
  return all;
}

/// A program that is applied along the last axis of an array.
class Function {
 public:
  explicit Function(Program program) : program_(std::move(program)), evaluator_(program_) {}

  void apply(const Numbers& x, const Results& y) {
    constexpr size_t kRowsWorthSimd = 12;
    const size_t n = program_.inputs;
    const size_t m = program_.width();
    const size_t rows = x.size() / n;
    if (x.ndim() == 0 || x.shape(x.ndim() - 1) != n || y.size() != rows * m)
      throw InputError(text("the last axis must hold the {} states, but its length is {}", n,
                            x.ndim() == 0 ? 1 : x.shape(x.ndim() - 1)));
    if (rows >= kRowsWorthSimd) return apply_in_batches({x.data(), x.size()}, {y.data(), y.size()});
    for (size_t row = 0; row < rows; ++row) std::ranges::copy(evaluator_({x.data() + row * n, n}), y.data() + row * m);
  }

 private:
  /// Ctrl-C is heard between batches.
  void apply_in_batches(std::span<const double> x, std::span<double> y) const {
    constexpr size_t kBatch = 1 << 20;
    const size_t n = program_.inputs;
    const size_t m = program_.width();
    const size_t rows = x.size() / n;
    const Progress progress = interruptible(Py_None);
    without_gil([&] {
      for (size_t first = 0; first < rows; first += kBatch) {
        progress.fraction(static_cast<double>(first) / static_cast<double>(rows));
        const size_t count = std::min(kBatch, rows - first);
        evaluate_rows(program_, x.subspan(first * n, count * n), y.subspan(first * m, count * m));
      }
    });
  }

  Program program_;
  Evaluator evaluator_;  // the GIL guards it
};

void bind_problem(nb::module_& module) {
  using Kind = LogTable::Kind;
  nb::enum_<Kind>(module, "Kind")
      .value("numbers", Kind::numbers)
      .value("seconds", Kind::seconds)
      .value("labels", Kind::labels);
  nb::class_<Problem>(module, "Problem")
      .def_static("load", &load_problem)
      .def_static("from_json", [](const std::string& json) { return problem_from_json(parse_json(json)); })
      .def_prop_ro("states", &Problem::state_names)
      .def_prop_ro("inputs", &Problem::input_names)
      .def_prop_ro("has_run_column", [](const Problem& problem) { return !problem.log.run.empty(); })
      .def("json", [](const Problem& problem) { return json_text(to_json(problem)); });
}

void bind_policy(nb::module_& module) {
  nb::class_<Function>(module, "Function").def("apply", &Function::apply);
  nb::class_<RunningController>(module, "Controller")
      .def("step",
           [](RunningController& controller, const Numbers& y, const Numbers& setpoints, const Numbers& applied) {
             return to_vector(controller.step({y.data(), y.size()}, {setpoints.data(), setpoints.size()},
                                              {applied.data(), applied.size()}));
           })
      .def("reset", &RunningController::reset);
  nb::class_<Policy>(module, "Policy")
      .def_static("load", &load_policy)
      .def_static("parse", [](const std::string& content) { return parse_policy(content); })
      .def_ro("problem", &Policy::problem)
      .def_prop_ro("rejection", [](const Policy& policy) { return to_message(policy.rejection); })
      .def("text", &policy_text)
      .def("save", [](const Policy& policy, const Path& path) { write_checked(path, policy_text(policy)); })
      .def("export",
           [](const Policy& policy, const Path& path, const std::string& name, bool float32, bool keep_rejected) {
             const ExportSize size =
                 without_gil([&] { return export_policy(policy, path, {name, float32, keep_rejected}); });
             return nb::make_tuple(size.memory_bytes, size.operations);
           })
      .def_ro("period", &Policy::period)
      .def("controller", [](const Policy& policy) { return RunningController(policy); })
      .def("law", [](const Policy& policy) { return Function(guarded_controller(policy)); })
      .def("critic", [](const Policy& policy) { return Function(value_function(policy)); });
}

void bind_learning(nb::module_& module) {
  nb::class_<Solution>(module, "Solution")
      .def_ro("policy", &Solution::policy)
      .def("text", [](const Solution& solution) { return to_str(summary_text(solution)); })
      .def("json", [](const Solution& solution) { return json_text(summary_json(solution)); })
      .def("report", [](const Solution& solution, const Path& path, const std::string& title) {
        without_gil([&] { write_checked(path, report_html(solution, title)); });
      });
  module.def(
      "attempt",
      [](const Problem& problem, const nb::list& logs, const std::string& method, int degree, Index samples,
         std::optional<double> period, std::uint64_t seed, const std::string& backend, int threads, nb::handle print) {
        const std::vector<LogSource> sources = to_sources(logs);
        const SolveOptions options{method, degree, samples, seed, {backend, threads}, interruptible(print), period};
        return without_gil([&] { return attempt(problem, sources, options); });
      },
      "problem"_a, "logs"_a, "method"_a, "degree"_a, "samples"_a, "period"_a.none(), "seed"_a, "backend"_a, "threads"_a,
      "progress"_a.none());
  module.def(
      "check",
      [](const Problem& problem, const Policy& policy, const nb::list& logs, std::uint64_t seed,
         const std::string& backend, int threads, nb::handle print) {
        const std::vector<LogSource> sources = to_sources(logs);
        const SolveOptions options{.seed = seed, .hardware = {backend, threads}, .progress = interruptible(print)};
        return without_gil([&] { return check(problem, policy, sources, options); });
      },
      "problem"_a, "policy"_a, "logs"_a, "seed"_a, "backend"_a, "threads"_a, "progress"_a.none());
  nb::class_<Identification>(module, "Identification")
      .def("text", [](const Identification& found) { return to_str(summary_text(found)); })
      .def("json", [](const Identification& found) { return json_text(summary_json(found)); })
      .def("report",
           [](const Identification& found, const Path& path, const std::string& title) {
             without_gil([&] { write_checked(path, report_html(found, title)); });
           })
      .def("predict", [](const Identification& found, const nb::list& logs) {
        const LogSource log = to_sources(logs).at(0);
        LogTable run = without_gil([&] { return predict(found.problem, found.model(), log, interruptible(Py_None)); });
        return nb::make_tuple(run.columns, std::move(run.values));
      });
  module.def(
      "fit",
      [](const Problem& problem, const nb::list& logs, const std::string& backend, int threads, nb::handle print) {
        const std::vector<LogSource> sources = to_sources(logs);
        const SolveOptions options{.hardware = {backend, threads}, .progress = interruptible(print)};
        return without_gil([&] { return fit(problem, sources, options); });
      },
      "problem"_a, "logs"_a, "backend"_a, "threads"_a, "progress"_a.none());
  module.def(
      "record", [](const Problem& problem, Index rows, double step, double noise, double probing, std::uint64_t seed) {
        LogTable log =
            without_gil([&] { return record(problem, {rows, step, noise, probing, seed, interruptible(Py_None)}); });
        return nb::make_tuple(log.columns, std::move(log.values));
      });
  module.def("simulate", [](const Problem& problem, const Policy& policy, const Vector& start, double duration,
                            const Changes& setpoints, const Changes& loads, double noise, std::uint64_t seed) {
    const SimulateOptions options{start, duration, to_changes(setpoints), to_changes(loads),
                                  noise, seed,     interruptible(Py_None)};
    Simulation run = without_gil([&] { return simulate(problem, policy, options); });
    return nb::make_tuple(run.cost, run.settled, std::move(run.trajectory));
  });
}

/// A learner that refuses other threads while it works without the GIL.
class SharedLearner {
 public:
  explicit SharedLearner(online::Learner learner) : learner_(std::move(learner)) {}

  online::Learner* operator->() {
    require_idle();
    return &learner_;
  }

  online::Summary run(const Vector& start, int episodes, const Changes& setpoints, const Changes& loads, double noise,
                      std::uint64_t seed) {
    const online::EpisodeOptions options{.start = start,
                                         .episodes = episodes,
                                         .noise = noise,
                                         .seed = seed,
                                         .progress = interruptible(Py_None),
                                         .setpoints = to_changes(setpoints),
                                         .loads = to_changes(loads)};
    return alone([&] { return online::run_episodes(learner_, options); });
  }

  Policy policy(bool was_simulated) {
    const auto experience = was_simulated ? online::Experience::simulation : online::Experience::rig;
    return alone([&] { return online::learned_policy(learner_, experience, interruptible(Py_None)); });
  }

 private:
  template <class Work>
  std::invoke_result_t<Work> alone(Work work) {
    require_idle();
    busy_ = true;
    const std::unique_ptr<bool, void (*)(bool*)> release(&busy_, [](bool* busy) { *busy = false; });
    return without_gil(work);
  }

  void require_idle() const {
    if (busy_) throw InputError("this learner is at work in another thread");
  }

  online::Learner learner_;
  bool busy_ = false;
};

void bind_online(nb::module_& module) {
  using namespace online;
  nb::enum_<StepStatus>(module, "StepStatus")
      .value("ok", StepStatus::ok)
      .value("infeasible", StepStatus::infeasible)
      .value("bad_state", StepStatus::bad_state)
      .value("laws_blew_up", StepStatus::laws_blew_up);
  nb::class_<Summary>(module, "Episodes")
      .def_prop_ro("diverged", &Summary::diverged)
      .def("json", [](const Summary& run) { return json_text(to_json(run)); })
      .def("trace",
           [](const Summary& run) {
             const Trace& trace = run.trace;
             return nb::make_tuple<nb::rv_policy::copy>(trace.episode, trace.time, trace.states, trace.inputs,
                                                        trace.value, trace.bellman_error, trace.weights,
                                                        trace.multipliers, trace.gain_factors);
           })
      .def("report", [](const Summary& run, const Problem& problem, const Path& path, const std::string& title) {
        without_gil([&] { write_checked(path, report_html(problem, {run}, title)); });
      });
  nb::class_<SharedLearner>(module, "Learner")
      .def_static(
          "create",
          [](const Problem& problem, const std::string& method, std::optional<Policy> warm_start, const Vector& start) {
            const LearnerOptions options{method_named(method), std::move(warm_start), start, interruptible(Py_None)};
            return without_gil([&] { return SharedLearner(Learner(problem, options)); });
          },
          "problem"_a, "method"_a, "warm_start"_a.none(), "start"_a)
      .def_static(
          "resume",
          [](const Problem& problem, const Path& path) {
            return without_gil([&] { return SharedLearner(Learner::resume(problem, path, interruptible(Py_None))); });
          })
      .def("step",
           [](SharedLearner& learner, const Numbers& y, const Numbers& setpoints, const Numbers& applied) {
             return to_vector(learner->step({y.data(), y.size()}, {setpoints.data(), setpoints.size()},
                                            {applied.data(), applied.size()}));
           })
      .def("restart", [](SharedLearner& learner) { return to_vector(learner->restart()); })
      .def("run", &SharedLearner::run)
      .def("save", [](SharedLearner& learner, const Path& path) { write_checked(path, learner->state_text()); })
      .def("status", [](SharedLearner& learner) { return learner->status(); })
      .def("policy", &SharedLearner::policy)
      .def("period", [](SharedLearner& learner) { return learner->period(); })
      .def("gain_factors", [](SharedLearner& learner) { return learner->gain_factors(); })
      .def("value",
           [](SharedLearner& learner) {
             return learner->actor_critic() ? learner->actor_critic()->value() : std::nan("");
           })
      .def("weights", [](SharedLearner& learner) {
        nb::dict weights;
        if (const ActorCritic* law = learner->actor_critic())
          for (Index k = 0; k < law->weights().size(); ++k)
            weights[to_str(law->task().critic_basis.name(k))] = law->weights()[k];
        return weights;
      });
}

}  // namespace
}  // namespace hjb::python

NB_MODULE(_core, module) {
  using namespace hjb::python;
  module.attr("version") = hjb::kVersion;
  nb::register_exception_translator(translate_error);
  // A forked child, as of multiprocessing, would wait for ever on OpenMP threads that it does not have.
  pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
  bind_problem(module);
  bind_policy(module);
  bind_learning(module);
  bind_online(module);
}
