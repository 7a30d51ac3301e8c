#include "fuzz/fuzzer.hpp"
#include "hjb/control/policy_file.hpp"

void hjb::fuzz::read(std::string_view bytes) {
  const Policy policy = parse_policy(bytes);
  Evaluator controller(guarded_controller(policy));
  for (const double value : {0.0, 0.7, -1e300, kInfinity, std::nan("")}) {
    const auto u = controller(std::vector(policy.problem.states.size(), value));
    for (size_t j = 0; j < u.size(); ++j) require(std::isfinite(u[j]) && policy.problem.inputs[j].range.contains(u[j]));
  }
}
