#include <iostream>
#include <nlohmann/json.hpp>

#include "bench/results.hpp"
#include "bench/steps.hpp"
#include "cli/commands.hpp"
#include "cli/session.hpp"
#include "hjb/backend/choose.hpp"
#include "hjb/base/error.hpp"
#include "hjb/base/json.hpp"
#include "hjb/base/stopwatch.hpp"
#include "hjb/base/text.hpp"

namespace hjb::cli {
namespace {

using namespace bench;

class Bench : public Command {
  std::vector<Option> options() override {
    std::vector<std::string> workloads{"online", "steps"};
    for (const auto& [name, workload] : kWorkloads) workloads.push_back(name);
    return {{"--workload", &workload_, "What to time; by default rtac-94", false, workloads},
            {"--samples", &samples_, "The sizes, such as 1e4,1e6; by default a sweep"},
            {"--backend", &backends_, "By default the CPU, and the GPU if there is one", false, kBackendNames},
            {"--threads", &threads_, "CPU threads; by default one a core"},
            {"--load", &saved_, "Use the samples that bench/baseline.py saved, for rtac-94"},
            {"--json", &json_, "Print the results as JSON"},
            {"-o,--output", &outputs_, "Also write them to .json, .csv or .svg files"}};
  }

  void run() override {
    if (workload_ == "online") return run_online();
    if (workload_ == "steps") return run_steps();
    static const std::map<Path, std::string (*)(const Results&)> kWriters{
        {".json", results_json}, {".csv", results_csv}, {".svg", results_svg}};
    const std::vector<Path> outputs(outputs_.begin(), outputs_.end());
    for (const Path& output : outputs)
      if (!kWriters.contains(output.extension()))
        throw InputError(text("{} must end in .json, .csv or .svg", output.string()));
    check_outputs(outputs, {saved_});

    Results results;
    if (!run_on_team([&](Team* team) { results = sweep(team); })) return;
    for (const Path& output : outputs) write_file(output, kWriters.at(output.extension())(results));
    if (json_) std::cout << results_json(results);
  }

  std::vector<Index> sizes() const {
    if (!saved_.empty() && workload_ != "rtac-94") throw InputError("--load is for the workload rtac-94");
    std::vector<Index> counts;
    for (const double count : samples_.empty() ? kWorkloads.at(workload_).default_samples : samples_)
      counts.push_back(whole_count(count, "--samples"));
    if (saved_.empty()) return counts;
    const std::vector<Index> in_file{saved_count(saved_)};
    if (!samples_.empty() && counts != in_file)
      throw InputError(text("{} holds {} samples: leave out --samples", saved_, in_file[0]));
    return in_file;
  }

  struct Started {
    std::string name;
    std::unique_ptr<Backend> backend;
    double startup_ms;
  };

  /// Ranks could disagree on whether there is a GPU, so they use one only when asked to.
  std::vector<Started> start_backends(Team* team) const {
    std::vector<Started> started;
    const auto start = [&](const std::string& name) {
      const Stopwatch stopwatch;
      auto backend = choose_backend({name, threads_, team});
      started.push_back({name, std::move(backend), 1e3 * stopwatch.seconds()});
    };
    for (const std::string& name : backends_) start(name);
    if (!backends_.empty()) return started;
    start("cpu");
    try {
      if (!team) start("cuda");
    } catch (const MachineError&) {
      return started;  // there is no usable GPU
    }
    return started;
  }

  /// Prints the table as it goes, since a sweep takes a while.
  Results sweep(Team* team) const {
    const bool leads = !team || team->rank == 0;
    const auto print = [&](const std::string& lines) {
      if (leads) (json_ ? std::cerr : std::cout) << lines << std::flush;
    };
    const std::vector<Index> counts = sizes();
    const std::vector<Started> started = start_backends(team);
    print(text("{}; times are in milliseconds\n{}", workload_, table_heading()));
    Results results;
    for (const Index count : counts)
      for (const auto& [name, backend, startup_ms] : started) {
        const double compiled = backend->compile_seconds();
        const Context context{*backend, {.fraction = terminal_progress(!leads).fraction}};
        Measurement& m = results.emplace_back(kWorkloads.at(workload_).measure(context, count, saved_));
        m.workload = workload_;
        m.samples = count;
        m.backend = name;
        m.hardware = backend->description();
        m.startup_ms = startup_ms;
        m.compile_ms = 1e3 * (backend->compile_seconds() - compiled);
        m.peak_bytes = backend->peak_bytes();
        print(table_line(results));
      }
    for (const auto& [name, backend, startup_ms] : started)
      print(text("{}: {}. Not counted above: {:.0f} ms to start, {:.0f} ms to compile\n", name, backend->description(),
                 startup_ms, 1e3 * backend->compile_seconds()));
    if (const Vector& gain = results.back().linear_gain; gain.size() > 0) {
      std::vector<std::string> entries;
      for (const double entry : gain) entries.push_back(text("{:.7f}", entry));
      print(text("linear gain: {}\n", join(entries)));
    }
    return results;
  }

  void run_steps() const {
    constexpr double kDefaultRuns = 2048;
    if (!outputs_.empty() || !saved_.empty()) throw InputError("the workload steps takes neither --output nor --load");
    Json rows = Json::array();
    std::string lines = "steps; times are in microseconds, for one step of one run\n";
    for (const Started& started : start_backends(nullptr))
      for (const double count : samples_.empty() ? std::vector{kDefaultRuns} : samples_) {
        Backend& backend = *started.backend;
        const Index runs = whole_count(count, "--samples");
        const auto [forward, with_costates, mean_cost, costate_norm] = time_steps(backend, runs);
        rows.push_back({{"workload", workload_},
                        {"backend", started.name},
                        {"hardware", backend.description()},
                        {"runs", runs},
                        {"forward_us", forward.wall_us},
                        {"forward_processor_us", forward.processor_us},
                        {"with_costates_us", with_costates.wall_us},
                        {"with_costates_processor_us", with_costates.processor_us},
                        {"mean_cost", mean_cost},
                        {"costate_norm", costate_norm}});
        lines +=
            text("{}, {}: {:.3g} forward, {:.3g} with costates; mean cost {:.10g}, costate norm {:.10g}\n",
                 started.name, counted(runs, "run"), forward.wall_us, with_costates.wall_us, mean_cost, costate_norm);
      }
    std::cout << (json_ ? json_text(rows) : lines);
  }

  void run_online() const {
    if (!outputs_.empty() || !samples_.empty() || !saved_.empty())
      throw InputError("the workload online takes only --json");
    const auto [steps, median_us, p999_us] = time_online_steps();
    const Json row{
        {"workload", workload_}, {"backend", "cpu"}, {"steps", steps}, {"median_us", median_us}, {"p999_us", p999_us}};
    std::cout << (json_ ? json_text(Json::array({row}))
                        : text("online: over {} steps, the median is {:.3f} us and the 99.9th percentile {:.3f} us\n",
                               steps, median_us, p999_us));
  }

  std::string workload_ = "rtac-94", saved_;
  std::vector<double> samples_;
  std::vector<std::string> backends_, outputs_;
  int threads_ = 0;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> bench_command() { return std::make_unique<Bench>(); }

}  // namespace hjb::cli
