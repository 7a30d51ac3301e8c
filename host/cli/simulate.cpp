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
            {"--x0", &start_, "The initial state, such as --x0=0.4,0,0.4,0", true},
            {"--duration", &duration_, "Seconds to run; by default until it settles"},
            {"-o,--output", &output_, "A .csv or .npy file for the trajectory"},
            {"--json", &json_, "Print the result as JSON"}};
  }

  void run() override {
    check_outputs({output_}, {problem_, policy_});
    const Problem problem = load_problem(problem_);
    const Simulation simulation = simulate(problem, load_policy(policy_), to_vector(start_), duration_);
    if (!output_.empty()) write_table(output_, simulation.columns, simulation.trajectory);
    std::cout << (json_ ? json_text(summary_json(simulation, problem)) : summary_text(simulation, problem));
  }

  std::string problem_, policy_, output_;
  std::vector<double> start_;
  double duration_ = 0;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> simulate_command() { return std::make_unique<Simulate>(); }

}  // namespace hjb::cli
