// hjb online: the online learner, in simulated episodes or behind standard input and output.
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"
#include "hjb/control/policy_file.hpp"
#include "hjb/online/episodes.hpp"
#include "hjb/online/stream.hpp"
#include "hjb/problem/problem_file.hpp"
#include "hjb/report/report.hpp"

namespace hjb::cli {
namespace {

using namespace online;

void warn(const std::string& message) { std::cerr << "hjb: " + message + '\n'; }

void print_table(const std::vector<Summary>& runs) {
  constexpr Index kMostWeights = 6;
  std::cout << text("{:<8} {:>7} {:>12} {:>16}  {:<9} critic weights\n", "method", "episode", "cost", "worst violation",
                    "end");
  for (const Summary& run : runs) {
    for (int number = 0; const Episode& episode : run.episodes) {
      std::vector<std::string> weights;
      for (Index k = 0; k < std::min(episode.critic_weights.size(), kMostWeights); ++k)
        weights.push_back(text("{:.6g}", episode.critic_weights[k]));
      if (episode.critic_weights.size() > kMostWeights) weights.emplace_back("...");
      const char* end = episode.diverged ? "diverged" : episode.settled ? "settled" : "unsettled";
      std::cout << text("{:<8} {:>7} {:>12.7g} {:>16.4g}  {:<9} {}\n", name_of(run.method), ++number, episode.cost,
                        episode.worst_violation, end, join(weights));
    }
  }
}

class Online : public Command {
  std::vector<Option> options() override {
    return {{"PROBLEM", &problem_path_, "The problem file", true},
            {"--x0", &start_, "The first state of each episode, such as --x0=-5,5"},
            {"--method", &method_, "The learning law (default: auto)", false, kMethodNames},
            {"--compare", &compare_, "Run every method, and the optimum if the problem gives it"},
            {"--episodes", &episodes_.episodes, "How many to run, learning throughout (default: 1)"},
            {"--noise", &episodes_.noise, "The standard deviation of simulated sensor noise"},
            {"--seed", &episodes_.seed, "The seed of that noise"},
            {"--warm-start", &policy_path_, "Start from the value function and model of this policy"},
            {"--resume", &resume_path_, "Continue from this saved learner"},
            {"--save", &save_path_, "Save the learner here at the end"},
            {"--stream", &stream_, "Answer each line of state on standard input with a line of input"},
            {"-o,--output", &trace_path_, "Write the trace as CSV or .npy; --compare adds each method to the name"},
            {"--report", &report_path_, "Write the results and their charts as one HTML page"},
            {"--json", &json_, "Print the results as JSON"}};
  }

  void run() override {
    check_usage();
    const Problem problem = load_problem(problem_path_);
    const std::vector<Method> methods =
        compare_ ? comparable_methods(problem) : std::vector{method_named(method_.empty() ? "auto" : method_)};
    std::vector<Path> outputs(methods.size());
    std::ranges::transform(methods, outputs.begin(), [&](Method method) { return trace_path(method); });
    outputs.emplace_back(report_path_);
    check_outputs(outputs, {resume_path_});
    outputs.emplace_back(save_path_);
    check_outputs(outputs, {problem_path_, policy_path_});
    episodes_.start = to_vector(start_);
    stream_ ? serve_stream(make_learner(problem, methods[0])) : simulate(problem, methods);
  }

  void check_usage() const {
    const auto refuse = [](bool wrong, const char* message) {
      if (wrong) throw InputError(message);
    };
    refuse(!stream_ && start_.empty(), "give the first state, as in --x0=-5,5, or --stream");
    refuse(stream_ && (compare_ || json_ || !trace_path_.empty() || episodes_.episodes != 1 || episodes_.noise != 0),
           "--stream simulates nothing, so it takes none of --compare, --episodes, --noise, --output and --json");
    refuse(stream_ && !report_path_.empty(), "--stream keeps no trace, so it takes no --report");
    refuse(compare_ && !(method_.empty() && resume_path_.empty() && save_path_.empty()),
           "--compare starts every method afresh, so it takes none of --method, --resume and --save");
    refuse(!resume_path_.empty() && !policy_path_.empty(),
           "a saved learner keeps its warm start: leave out --warm-start");
  }

  Path trace_path(Method method) const {
    Path path = trace_path_;
    if (compare_ && !path.empty())
      path.replace_filename(text("{}-{}{}", path.stem().string(), name_of(method), path.extension().string()));
    return path;
  }

  Learner make_learner(const Problem& problem, Method method) const {
    if (resume_path_.empty())
      return Learner(problem, {method, policy_path_.empty() ? std::nullopt : std::optional(load_policy(policy_path_)),
                               episodes_.start});
    Learner learner = Learner::resume(problem, resume_path_);
    if (!method_.empty() && learner.method() != method)
      throw InputError(
          text("{} was saved by the method '{}': leave out --method", resume_path_, name_of(learner.method())));
    return learner;
  }

  /// A signal to stop, or a reader that goes away, ends the stream like the end of its input, so the learner is saved.
  void serve_stream(Learner learner) const {
    std::signal(SIGPIPE, SIG_IGN);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, [](int) { close(STDIN_FILENO); });
    serve(learner, std::cin, std::cout, warn);
    if (!save_path_.empty()) learner.save(save_path_);
  }

  void simulate(const Problem& problem, const std::vector<Method>& methods) const {
    std::vector<Summary> runs;
    for (const Method method : methods) {
      Learner learner = make_learner(problem, method);
      const Summary& run = runs.emplace_back(run_episodes(learner, episodes_));
      if (!save_path_.empty() && !run.diverged()) learner.save(save_path_);
      if (!trace_path_.empty()) write_trace(trace_path(method), run);
    }
    print(runs);
    if (!report_path_.empty())
      write_file(report_path_, report_html(problem, runs, Path(problem_path_).filename().string()));
    if (std::ranges::any_of(runs, &Summary::diverged))
      throw Refusal(
          text("the closed loop diverged{}. The default method, --warm-start, a nearer start or a shorter "
               "online.step may hold it",
               save_path_.empty() ? "" : ", so the learner was not saved"));
  }

  void print(const std::vector<Summary>& runs) const {
    Json by_method;
    for (const Summary& run : runs) by_method[name_of(run.method)] = to_json(run);
    if (json_) {
      std::cout << json_text(compare_ ? by_method : by_method.front());
    } else {
      print_table(runs);
    }
    for (const Summary& run : runs)
      for (const std::string& warning : run.warnings()) warn(text("{}: {}", name_of(run.method), warning));
  }

  std::string problem_path_, method_, policy_path_, resume_path_, save_path_, trace_path_, report_path_;
  std::vector<double> start_;
  EpisodeOptions episodes_;
  bool compare_ = false, stream_ = false, json_ = false;
};

}  // namespace

std::unique_ptr<Command> online_command() { return std::make_unique<Online>(); }

}  // namespace hjb::cli
