// `hjb solve` and `hjb check`, which both end in a verdict. The work itself is in hjb/solve.cpp.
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

  /// The command's own work.
  virtual Solution find_solution(const Problem& problem, const std::vector<LogSource>& logs) const = 0;
  virtual void save(const Solution& /*solution*/) const {}

  /// Under mpirun every rank finds the solution, and the first alone touches files and the terminal. The arguments are
  /// the policy files that the command reads and writes, if any.
  void find_and_report(const Path& policy_read, const Path& policy_written) {
    std::vector<Path> inputs(logs_.begin(), logs_.end());
    const std::vector<LogSource> logs(inputs.begin(), inputs.end());
    inputs.insert(inputs.end(), {problem_, policy_read});
    const std::string title = Path(problem_).filename();
    Solution solution;
    const bool was_first_rank = run_on_team([&](Team* team) {
      const bool is_first_rank = !team || team->rank == 0;
      if (is_first_rank) check_outputs({policy_written, report_}, inputs);
      options_.hardware.team = team;
      options_.progress = terminal_progress(quiet_ || !is_first_rank);
      try {
        solution = find_solution(load_problem(problem_), logs);
      } catch (const Refusal& refusal) {  // of the logs, before there was a controller
        if (is_first_rank && !report_.empty()) write_file(report_, refusal_html(refusal.what(), title));
        throw;
      }
    });
    if (!was_first_rank) return;
    save(solution);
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
    find_and_report({}, output_);
  }

  // Unlike `solve`, `attempt` returns a controller that failed, so that its summary and report can say why.
  Solution find_solution(const Problem& problem, const std::vector<LogSource>& logs) const override {
    return attempt(problem, logs, options_);
  }

  void save(const Solution& solution) const override {
    if (!output_.empty() && (solution.verdict.passed() || keep_rejected_)) save_policy(solution.policy, output_);
  }

  std::string output_;
  double samples_ = std::nan(""), period_ = std::nan("");
  bool keep_rejected_ = false;
};

class Check : public Verifying {
  std::vector<Option> options() override { return with_common({{"POLICY", &policy_, "The policy file", true}}); }

  void run() override { find_and_report(policy_, {}); }

  Solution find_solution(const Problem& problem, const std::vector<LogSource>& logs) const override {
    return check(problem, load_policy(policy_), logs, options_);
  }

  std::string policy_;
};

}  // namespace

std::unique_ptr<Command> solve_command() { return std::make_unique<Solve>(); }
std::unique_ptr<Command> check_command() { return std::make_unique<Check>(); }

}  // namespace hjb::cli
