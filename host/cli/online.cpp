// hjb online: the online learner, in simulated episodes or behind standard input and output.
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"
#include "hjb/control/policy_file.hpp"
#include "hjb/online/episodes.hpp"
#include "hjb/online/learned_policy.hpp"
#include "hjb/online/stream.hpp"
#include "hjb/problem/problem_file.hpp"
#include "hjb/report/report.hpp"

namespace hjb::cli {
namespace {

using namespace online;

void warn(const std::string& message) { std::cerr << "hjb: " + message + '\n'; }

std::string first_few(const Vector& numbers) {
  constexpr Index kMost = 6;
  std::vector<std::string> parts;
  for (const double number : numbers.head(std::min(numbers.size(), kMost))) parts.push_back(text("{:.6g}", number));
  if (numbers.size() > kMost) parts.emplace_back("...");
  return join(parts);
}

const char* end_in_words(const Episode& episode) {
  if (episode.diverged) return "diverged";
  return episode.settled ? "settled" : "unsettled";
}

void print_table(const std::vector<Summary>& runs) {
  std::cout << text("{:<8} {:>7} {:>12} {:>16}  {:<9} {}\n", "method", "episode", "cost", "worst violation", "end",
                    runs.back().has_critic() ? "critic weights" : "gain factors");
  for (const Summary& run : runs)
    for (int number = 0; const Episode& episode : run.episodes)
      std::cout << text("{:<8} {:>7} {:>12.7g} {:>16.4g}  {:<9} {}\n", name_of(run.method), ++number, episode.cost,
                        episode.worst_violation, end_in_words(episode),
                        first_few(run.has_critic() ? episode.critic_weights : episode.gain_factors));
}

/// While it lives, a signal to stop ends standard input, and not the program.
class StopEndsInput {
 public:
  StopEndsInput() {
    for (auto& [signal, before] : handlers_) before = std::signal(signal, end_input);
  }
  ~StopEndsInput() {
    for (const auto& [signal, before] : handlers_) std::signal(signal, before);
  }
  StopEndsInput(const StopEndsInput&) = delete;
  StopEndsInput& operator=(const StopEndsInput&) = delete;

 private:
  // Merely closing it would hand its number to the next file that is opened, for a second signal to close.
  static void end_input(int /*signal*/) {
    const int empty = open("/dev/null", O_RDONLY);
    dup2(empty, STDIN_FILENO);
    close(empty);
  }

  std::array<std::pair<int, void (*)(int)>, 3> handlers_{{{SIGINT, nullptr}, {SIGTERM, nullptr}, {SIGHUP, nullptr}}};
};

class Online : public Command {
  std::vector<Option> options() override {
    return {
        {"PROBLEM", &problem_path_, "The problem file", true},
        {"--x0", &start_, "The initial state of each episode, such as --x0=-5,5"},
        {"--setpoint", &setpoints_, "Changes of tracked states' set points in each episode, as NAME=VALUE@SECONDS"},
        {"--load", &loads_, "Steps of an unknown load on an input, or of a disturbance, as NAME=VALUE@SECONDS"},
        {"--method", &method_, "The learning law (default: auto)", false, kMethodNames},
        {"--compare", &compare_, "Run every method, and the optimum if the problem gives it"},
        {"--episodes", &episodes_.episodes, "How many to run, learning throughout (default: 1)"},
        {"--noise", &episodes_.noise, "Simulated sensor noise, as a share of each state's range"},
        {"--seed", &episodes_.seed, "The seed of that noise"},
        {"--warm-start", &warm_start_path_, "Start from this policy, with its model and any estimator that it needs"},
        {"--resume", &resume_path_, "Continue from this saved learner"},
        {"--save", &save_path_, "Save the learner here at the end"},
        {"--policy", &policy_path_, "Check what was learned at the end, and write it here as a policy"},
        {"--stream", &stream_, "Answer each line of readings on standard input with a line of inputs"},
        {"-o,--output", &trace_path_, "Write the trace as CSV or .npy; --compare adds each method to the name"},
        {"--report", &report_path_, "Write the results and their charts as one HTML page"},
        {"--json", &json_, "Print the results as JSON"}};
  }

  void run() override {
    check_usage();
    const Problem problem = load_problem(problem_path_);
    const std::vector<Method> methods =
        compare_ ? comparable_methods(problem) : std::vector{method_named(method_.empty() ? "auto" : method_)};
    check_files(methods);
    episodes_.start = to_vector(start_);
    std::ranges::transform(setpoints_, std::back_inserter(episodes_.setpoints), parse_change);
    std::ranges::transform(loads_, std::back_inserter(episodes_.loads), parse_change);
    if (stream_)
      serve_stream(make_learner(problem, methods[0]));
    else
      simulate(problem, methods);
  }

  void check_usage() const {
    const auto refuse = [](bool wrong, const char* message) {
      if (wrong) throw InputError(message);
    };
    const bool has_changes = !setpoints_.empty() || !loads_.empty();
    refuse(!stream_ && start_.empty() && !has_changes,
           "give the initial state, as in --x0=-5,5, or --setpoint, --load or --stream");
    refuse(stream_ && has_changes,
           "--stream simulates nothing, so it takes no --setpoint or --load: a line may end with the set points");
    refuse(stream_ && (compare_ || json_ || !trace_path_.empty() || episodes_.episodes != 1 || episodes_.noise != 0),
           "--stream simulates nothing, so it takes none of --compare, --episodes, --noise, --output and --json");
    refuse(stream_ && !report_path_.empty(), "--stream keeps no trace, so it takes no --report");
    refuse(compare_ && !(method_.empty() && resume_path_.empty() && save_path_.empty() && policy_path_.empty()),
           "--compare starts every method afresh, so it takes none of --method, --resume, --save and --policy");
    refuse(!resume_path_.empty() && !warm_start_path_.empty(),
           "a saved learner keeps its warm start: leave out --warm-start");
  }

  /// Only --save may replace an input, and only the learner that was resumed.
  void check_files(const std::vector<Method>& methods) const {
    std::vector<Path> outputs(methods.size());
    std::ranges::transform(methods, outputs.begin(), [&](Method method) { return trace_path(method); });
    outputs.insert(outputs.end(), {report_path_, policy_path_});
    check_outputs(outputs, {resume_path_});
    outputs.emplace_back(save_path_);
    check_outputs(outputs, {problem_path_, warm_start_path_});
  }

  Path trace_path(Method method) const {
    Path path = trace_path_;
    if (compare_ && !path.empty())
      path.replace_filename(text("{}-{}{}", path.stem().string(), name_of(method), path.extension().string()));
    return path;
  }

  Learner make_learner(const Problem& problem, Method method) const {
    if (resume_path_.empty()) {
      LearnerOptions options{.method = method, .start = episodes_.start};
      if (!warm_start_path_.empty()) options.warm_start = load_policy(warm_start_path_);
      return Learner(problem, options);
    }
    Learner learner = Learner::resume(problem, resume_path_);
    if (!method_.empty() && learner.method() != method)
      throw InputError(
          text("{} was saved by the method '{}': leave out --method", resume_path_, name_of(learner.method())));
    return learner;
  }

  /// A signal to stop, or a reader that goes away, ends the stream like the end of its input, so the learner is saved.
  void serve_stream(Learner learner) const {
    std::signal(SIGPIPE, SIG_IGN);
    if (isatty(STDERR_FILENO)) warn(text("every {:g} s, send {}", learner.period(), expected_line(learner)));
    {
      const StopEndsInput guard;
      serve(learner, std::cin, std::cout, warn);
      if (!save_path_.empty()) learner.save(save_path_);
    }
    write_policy(learner, Experience::rig);
  }

  void write_policy(const Learner& learner, Experience experience) const {
    if (policy_path_.empty()) return;
    const Policy policy = learned_policy(learner, experience);
    if (!policy.rejection.empty()) throw Refusal("no policy was written: " + policy.rejection);
    save_policy(policy, policy_path_);
  }

  void simulate(const Problem& problem, const std::vector<Method>& methods) const {
    std::vector<Learner> learners;  // all first, so that nothing is written if a method does not suit the problem
    learners.reserve(methods.size());
    for (const Method method : methods) learners.push_back(make_learner(problem, method));
    std::vector<Summary> runs;
    for (Learner& learner : learners) {
      const Summary& run = runs.emplace_back(run_episodes(learner, episodes_));
      if (!save_path_.empty() && !run.diverged()) learner.save(save_path_);
      if (!trace_path_.empty()) write_trace(trace_path(run.method), run);
    }
    print(runs);
    if (!report_path_.empty())
      write_file(report_path_, report_html(learners.back().problem(), runs, Path(problem_path_).filename().string()));
    if (std::ranges::any_of(runs, &Summary::diverged))
      throw Refusal(
          text("the closed loop diverged{}. The default method, --warm-start, a nearer initial state or a shorter "
               "online.step may hold it",
               save_path_.empty() ? "" : ", so the learner was not saved"));
    write_policy(learners.back(), Experience::simulation);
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

  std::string problem_path_, method_, warm_start_path_, resume_path_, save_path_, policy_path_, trace_path_,
      report_path_;
  std::vector<std::string> setpoints_, loads_;
  std::vector<double> start_;
  EpisodeOptions episodes_;
  bool compare_ = false, stream_ = false, json_ = false;
};

}  // namespace

std::unique_ptr<Command> online_command() { return std::make_unique<Online>(); }

}  // namespace hjb::cli
