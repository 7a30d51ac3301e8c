// From a problem and logs to a checked controller.
#pragma once

#include "hjb/backend/choose.hpp"
#include "hjb/control/policy.hpp"
#include "hjb/design/selection.hpp"
#include "hjb/identify/identify.hpp"
#include "hjb/verify/verdict.hpp"

namespace hjb {

struct SolveOptions {
  /// See TrainingOptions. "auto" also falls back to gentler controllers where its first choice fails.
  std::string method = "auto";
  int degree = 0;     // the critic's, and one more than the actor's; 0 lets each method choose
  Index samples = 0;  // simulated, when there are no logs; 0 chooses
  std::uint64_t seed = 1;
  Hardware hardware;
  Progress progress;
  /// Seconds between calls of the controller; 0 is continuous feedback. By default the problem's, or else the logs'
  /// step, or without logs 0.
  std::optional<double> period;
};

/// The outcome of `attempt` or `check`.
struct Solution {
  Policy policy;  // not to be used unless the verdict passed; it is then marked as rejected
  Verdict verdict;
  Selection selection;  // empty after `check`
  std::string chosen;   // the actor that the policy has, in words

  std::optional<Identification> identification;  // without the sparse fit's `data`, which lived on the back end
  std::optional<RegulatedPlant> design;          // the best model, with its regulator
  std::optional<Trials> trials;                  // of the verdict, with the models
  Controller controller, regulator;              // as the verdict ran them

  std::string hardware;  // that it ran on, in words
  double seconds = 0;
};

/// Learns from the logs alone or, with none, from the declared dynamics. Throws InputError for bad input, and Refusal
/// unless the controller passes its checks.
Solution solve(const Problem& problem, const std::vector<LogSource>& logs, const SolveOptions& options = {});

/// The same, but a controller that fails its checks is returned, marked. FailedCheck then means that there is none.
Solution attempt(const Problem& problem, const std::vector<LogSource>& logs, const SolveOptions& options = {});

/// The verdict on an existing policy, from a fit to other logs or, with none, from the declared dynamics.
Solution check(const Problem& problem, const Policy& policy, const std::vector<LogSource>& logs,
               const SolveOptions& options = {});

/// Only the models. Of the options, it takes the hardware and the progress.
Identification fit(const Problem& problem, const std::vector<LogSource>& logs, const SolveOptions& options = {});

}  // namespace hjb
