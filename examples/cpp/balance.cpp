// Learns a controller from logs, tries it, and exports it as C:   balance PROBLEM [LOG...]
#include <hjb/hjb.hpp>
#include <iostream>

int main(int argc, char** argv) try {
  if (argc < 2) throw hjb::InputError("usage: balance PROBLEM [LOG...]");
  const hjb::Problem problem = hjb::load_problem(argv[1]);
  const std::vector<hjb::LogSource> logs(argv + 2, argv + argc);

  const hjb::Solution solution = hjb::solve(problem, logs);  // throws hjb::Refusal unless it passes its checks
  const hjb::Policy& policy = solution.policy;
  std::cout << hjb::summary_text(solution);

  // One step of a control loop, halfway to a corner of the ranges. The call allocates nothing.
  hjb::RunningController controller(policy);
  const hjb::Vector x = policy.problem.setpoint() + 0.5 * policy.problem.box();
  std::cout << "\nfirst u  " << controller.step(hjb::as_span(x))[0] << '\n';

  std::cout << hjb::summary_text(hjb::simulate(problem, policy, x), problem);
  hjb::export_policy(policy, "controller.h");
} catch (const hjb::Error& error) {
  std::cerr << error.what() << '\n';
  return error.exit_status();
}
