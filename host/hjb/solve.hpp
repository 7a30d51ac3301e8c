// From a problem and logs to a checked controller.
#pragma once

#include "hjb/backend/choose.hpp"
#include "hjb/design/contender.hpp"
#include "hjb/verify/verdict.hpp"

namespace hjb {

struct SolveOptions {
  /// "paper" is Algorithm 1 as printed, "direct" its robust form, and "rollout" the model-based iteration.
  /// "auto" lets LQR, direct and rollout compete.
  std::string method = "auto";
  int degree = 0;     // the critic's, and one more than the actor's; 0 lets each method choose
  Index samples = 0;  // simulated, when there are no logs; 0 chooses
  std::uint64_t seed = 1;
  Hardware hardware;
  Progress progress;
};

/// The outcome of `attempt` or `check`.
struct Solution {
  Policy policy;  // not to be used unless the verdict passed; it is then marked as rejected
  Verdict verdict;
  std::vector<Contender> contenders;  // the regulator first; empty after `check`
  size_t winner = 0;
  std::optional<Plant> plant;  // that the verdict flew: the declared one, or the fit without friction
  std::optional<Fit> fit;      // without its `data`, which lived on the back end
  Matrix logged_states;        // at most a few thousand rows of the logs, evenly spread
  std::string hardware;        // that it ran on, in words
  double seconds = 0;
};

/// Learns from the logs alone or, with none, from the declared dynamics. Throws InputError for bad input, and Refusal
/// unless the controller passes its checks.
Solution solve(const Problem& problem, const std::vector<LogSource>& logs, const SolveOptions& options = {});

/// The same, but a controller that fails its checks is returned, marked. Refusal then means that there is none at all.
Solution attempt(const Problem& problem, const std::vector<LogSource>& logs, const SolveOptions& options = {});

/// The verdict on an existing policy, from a fit to other logs or, with none, from the declared dynamics.
Solution check(const Problem& problem, const Policy& policy, const std::vector<LogSource>& logs,
               const SolveOptions& options = {});

}  // namespace hjb
