// `hjb solve` and `hjb check`, which both end in a verdict.
#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/session.hpp"
#include "hjb/base/error.hpp"
#include "hjb/control/policy_file.hpp"
#include "hjb/problem/problem_file.hpp"
#include "hjb/report/report.hpp"
#include "hjb/report/summary.hpp"

namespace hjb::cli {
namespace {

/// A command that ends in a verdict.
class Verifying : public Command {
 protected:
  std::vector<Option> with_common(std::vector<Option> options) {
    options.insert(options.begin(), {"PROBLEM", &problem_, "The problem file", true});
    options.insert(options.end(),
                   {{"LOG", &logs_, "Logs of the plant; with none, the declared dynamics are used"},
                    {"--seed", &options_.seed, "Of the random initial states and samples"},
                    {"--report", &report_, "Write the verdict and its charts as one HTML page, even if refused"},
                    {"--json", &json_, "Print the summary as JSON"},
                    {"-q,--quiet", &quiet_, "Print no progress"}});
    std::ranges::move(hardware_options(options_.hardware), std::back_inserter(options));
    return options;
  }

  /// `find` makes the solution, and `keep` saves it.
  void verify(const Path& other_input, const Path& output, auto find, auto keep) {
    std::vector<Path> inputs(logs_.begin(), logs_.end());
    const std::vector<LogSource> logs(inputs.begin(), inputs.end());
    inputs.insert(inputs.end(), {problem_, other_input});
    const std::string title = Path(problem_).filename();
    Solution solution;
    const bool speaks = run_on_team([&](Team* team) {
      const bool leads = !team || team->rank == 0;
      if (leads) check_outputs({output, report_}, inputs);
      options_.hardware.team = team;
      options_.progress = terminal_progress(quiet_ || !leads);
      try {
        solution = find(load_problem(problem_), logs);
      } catch (const Refusal& refusal) {
        if (leads && !report_.empty()) write_file(report_, refusal_html(refusal.what(), title));
        throw;
      }
    });
    if (!speaks) return;
    keep(solution);
    std::cout << (json_ ? json_text(summary_json(solution)) : summary_text(solution)) << std::flush;
    if (!report_.empty()) write_file(report_, report_html(solution, title));
    if (!solution.verdict.passed()) throw Refusal(solution.verdict.refusal());
  }

  SolveOptions options_;

 private:
  std::string problem_, report_;
  std::vector<std::string> logs_;
  bool json_ = false, quiet_ = false;
};

class Solve : public Verifying {
  std::vector<Option> options() override {
    return with_common(
        {{"-o,--output", &output_, "The policy file to write; with none, only the summary is printed"},
         {"--method",
          &options_.method,
          "By default the best is selected",
          false,
          {"auto", "direct", "neural", "paper", "rollout"}},
         {"--period", &period_, "Seconds between calls of the controller; by default the logs' step. 0 is continuous"},
         {"--degree", &options_.degree, "The critic's degree; the actor's is one lower"},
         {"--samples", &samples_, "How many samples to simulate, without logs"},
         {"--keep-rejected", &keep_rejected_,
          "Write a policy that fails its checks, marked as such; the exit status stays 3"}});
  }

  void run() override {
    if (!std::isnan(samples_)) options_.samples = whole_count(samples_, "--samples");
    if (!std::isnan(period_)) options_.period = period_;
    verify(
        {}, output_,
        [&](const Problem& problem, const std::vector<LogSource>& logs) { return attempt(problem, logs, options_); },
        [&](const Solution& solution) {
          if (!output_.empty() && (solution.verdict.passed() || keep_rejected_)) save_policy(solution.policy, output_);
        });
  }

  std::string output_;
  double samples_ = std::nan(""), period_ = std::nan("");
  bool keep_rejected_ = false;
};

class Check : public Verifying {
  std::vector<Option> options() override { return with_common({{"POLICY", &policy_, "The policy file", true}}); }

  void run() override {
    verify(
        policy_, {},
        [&](const Problem& problem, const std::vector<LogSource>& logs) {
          return check(problem, load_policy(policy_), logs, options_);
        },
        [](const Solution&) {});
  }

  std::string policy_;
};

}  // namespace

std::unique_ptr<Command> solve_command() { return std::make_unique<Solve>(); }
std::unique_ptr<Command> check_command() { return std::make_unique<Check>(); }

}  // namespace hjb::cli
