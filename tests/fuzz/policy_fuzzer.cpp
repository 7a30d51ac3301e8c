#include "fuzz/fuzzer.hpp"
#include "hjb/control/controller.hpp"
#include "hjb/control/policy_file.hpp"

void hjb::fuzz::read(std::string_view bytes) {
  const Policy policy = parse_policy(bytes);
  RunningController controller(policy);
  const Problem& problem = policy.problem;
  for (const double value : {0.0, 0.7, -1e300, kInfinity, std::nan("")}) {
    const auto u = controller.step(std::vector(problem.states.size() + problem.disturbances.size(), value),
                                   std::vector(problem.tracked().size(), value));
    for (size_t j = 0; j < u.size(); ++j) require(std::isfinite(u[j]) && policy.problem.inputs[j].range.contains(u[j]));
  }
}
