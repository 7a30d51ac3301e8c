#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "hjb/control/policy_file.hpp"
#include "hjb/problem/problem_file.hpp"
#include "hjb/report/summary.hpp"

namespace hjb::cli {
namespace {

class Simulate : public Command {
  std::vector<Option> options() override {
    return {{"PROBLEM", &problem_, "The problem file; without dynamics, the policy's fitted model is used", true},
            {"POLICY", &policy_, "The policy file", true},
            {"--x0", &start_, "The initial state, such as --x0=0.4,0,0.4,0; by default at rest"},
            {"--setpoint", &setpoints_, "Changes of tracked states' set points, as NAME=VALUE@SECONDS"},
            {"--load", &loads_, "Steps of an unknown load on an input, or of a disturbance, as NAME=VALUE@SECONDS"},
            {"--noise", &options_.noise, "Sensor noise, as a share of each state's range"},
            {"--seed", &options_.seed, "Of the noise"},
            {"--duration", &options_.duration, "Seconds to run; by default until it settles"},
            {"-o,--output", &output_, "A .csv or .npy file for the trajectory"},
            {"--json", &json_, "Print the result as JSON"}};
  }

  void run() override {
    check_outputs({output_}, {problem_, policy_});
    const Problem problem = load_problem(problem_);
    if (start_.empty() && setpoints_.empty() && loads_.empty() && options_.noise == 0)
      throw InputError("nothing would happen: give --x0, --setpoint, --load or --noise");
    options_.start = to_vector(start_);
    std::ranges::transform(setpoints_, std::back_inserter(options_.setpoints), parse_change);
    std::ranges::transform(loads_, std::back_inserter(options_.loads), parse_change);
    const Simulation simulation = simulate(problem, load_policy(policy_), options_);
    if (!output_.empty()) write_table(output_, simulation.columns, simulation.trajectory);
    std::cout << (json_ ? json_text(summary_json(simulation, problem)) : summary_text(simulation, problem));
  }

  std::string problem_, policy_, output_;
  std::vector<double> start_;
  std::vector<std::string> setpoints_, loads_;
  SimulateOptions options_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> simulate_command() { return std::make_unique<Simulate>(); }

}  // namespace hjb::cli
