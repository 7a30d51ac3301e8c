// The learning laws, and how a step of one can end.
#pragma once

#include <string>
#include <vector>

namespace hjb::online {

enum class Method {
  automatic,  // exact KKT solves, an identified model and Newton steps
  paper,      // Lee and Choi's gradient laws
  td,         // their baseline
  optimum,    // no learning: the best input for the problem's `optimal_value`
};

/// In the order of Method.
inline const std::vector<std::string> kMethodNames{"auto", "paper", "td", "optimum"};
inline const std::string& name_of(Method method) { return kMethodNames[static_cast<int>(method)]; }

enum class StepStatus {
  ok,
  infeasible,    // no input keeps every limit: this one is within the ranges and breaks the rest least
  bad_state,     // a reading, or a formula at it, is not finite: the input is the safe one, and nothing was learned
  laws_blew_up,  // the weights or multipliers no longer give a finite input: it is the safe one
};

/// Whether the paper's laws and TD, which break limits, are held within them. The other methods always are.
enum class Limits { enforced, as_printed };

}  // namespace hjb::online
