// A learned controller, with all that is needed to run it, check it and say where it came from.
#pragma once

#include <cstdint>
#include <optional>

#include "hjb/system/model.hpp"

namespace hjb {

/// How a policy was made.
struct Origin {
  std::string version;  // of hjb
  std::string method;   // the one that produced the actor: lqr, paper, direct or rollout
  std::string backend;
  std::uint64_t seed = 0;
  std::vector<std::string> logs;  // empty if it was learned from the declared dynamics
  std::int64_t samples = 0;       // rows of the logs, or simulated samples
  int iterations = 0;
};

/// The rates that were derived from the logs, not read from them, so that a rig must derive them too.
struct DerivedRates {
  std::vector<std::string> states;  // each has `rate_of`
  double period = 0;                // the logs' step, in seconds
  int half_width = 0;               // of the Savitzky-Golay filter that derived them, in steps
};

struct Policy {
  Problem problem;   // with every range and trim known
  Expansion actor;   // v(x), a row an input; u = trim + phi(v)
  Expansion critic;  // V(x), one row
  std::optional<Model> model;
  DerivedRates derived_rates;
  Origin origin;
  std::string rejection;  // why it failed its checks; empty if it passed
};

/// u(x), for finite x. Rounding can put it one unit in the last place beyond a limit.
Exprs control(const Policy& policy, const Exprs& x);

/// The controller as users run it. Its outputs are within their limits for every x, and are the trim where x or u is
/// not finite. `limits` replaces the inputs' ranges if given, for a narrower number format.
Program guarded_controller(const Policy& policy, const std::vector<Range>& limits = {});

/// The critic's V(x).
Program value_function(const Policy& policy);

/// Throws InputError unless `problem` has the policy's states and inputs, in order, and its set point.
void require_same_plant(const Problem& problem, const Policy& policy);

/// `problem` as the policy drives it: with the policy's limits, trims and saturation, and its ranges where `problem`
/// has none. Also throws InputError if the policy can exceed the problem's limits.
Problem under_policy(Problem problem, const Policy& policy);

}  // namespace hjb
