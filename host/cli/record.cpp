#include "hjb/verify/record.hpp"

#include "cli/commands.hpp"
#include "cli/session.hpp"
#include "hjb/problem/problem_file.hpp"

namespace hjb::cli {
namespace {

class Record : public Command {
  std::vector<Option> options() override {
    return {{"PROBLEM", &problem_, "A problem file with dynamics", true},
            {"-o,--output", &output_, "The log to write: .csv or .npy", true},
            {"--rows", &rows_, "How many rows; by default 50000"},
            {"--step", &options_.step, "Seconds between rows; by default from the plant's fastest motion"},
            {"--noise", &options_.noise, "Sensor noise, as a share of each state's range"},
            {"--probing", &options_.probing, "The probing signal, as a share of each input's range; by default 1"},
            {"--seed", &options_.seed, "Of the initial states, the probing and the noise"}};
  }

  void run() override {
    check_outputs({output_}, {problem_});
    options_.rows = whole_count(rows_, "--rows");
    const LogTable log = record(load_problem(problem_), options_);
    write_table(output_, log.columns, log.values);
  }

  std::string problem_, output_;
  RecordOptions options_;
  double rows_ = static_cast<double>(options_.rows);
};

}  // namespace

std::unique_ptr<Command> record_command() { return std::make_unique<Record>(); }

}  // namespace hjb::cli
