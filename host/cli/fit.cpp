// hjb fit: the model alone.
#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/session.hpp"
#include "hjb/identify/free_run.hpp"
#include "hjb/problem/problem_file.hpp"
#include "hjb/report/report.hpp"
#include "hjb/report/summary.hpp"

namespace hjb::cli {
namespace {

class Fit : public Command {
  std::vector<Option> options() override {
    std::vector<Option> all{
        {"PROBLEM", &problem_, "The problem file", true},
        {"LOG", &logs_, "Logs of the plant", true},
        {"--predict", &other_, "Another log, under whose inputs to run the model freely; it needs -o"},
        {"-o,--output", &output_, "A .csv or .npy file for that run"},
        {"--report", &report_, "Write the model and its free run as one HTML page"},
        {"--json", &json_, "Print the summary as JSON"},
        {"-q,--quiet", &quiet_, "Print no progress"}};
    std::ranges::move(hardware_options(options_.hardware), std::back_inserter(all));
    return all;
  }

  void run() override {
    if (other_.empty() != output_.empty()) throw InputError("--predict and -o go together");
    std::vector<Path> inputs(logs_.begin(), logs_.end());
    const std::vector<LogSource> logs(inputs.begin(), inputs.end());
    inputs.insert(inputs.end(), {problem_, other_});
    check_outputs({output_, report_}, inputs);

    options_.progress = terminal_progress(quiet_);
    const Identification found = fit(load_problem(problem_), logs, options_);
    if (!other_.empty()) {
      const LogTable run = predict(found.problem, found.model(), Path(other_));
      write_table(output_, run.columns, run.values);
    }
    std::cout << (json_ ? json_text(summary_json(found)) : summary_text(found));
    if (!report_.empty()) write_file(report_, report_html(found, Path(problem_).filename().string()));
  }

  std::string problem_, other_, output_, report_;
  std::vector<std::string> logs_;
  SolveOptions options_;
  bool json_ = false, quiet_ = false;
};

}  // namespace

std::unique_ptr<Command> fit_command() { return std::make_unique<Fit>(); }

}  // namespace hjb::cli
