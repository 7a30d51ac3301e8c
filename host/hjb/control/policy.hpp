// A learned controller, with all that is needed to run it, check it and say where it came from.
#pragma once

#include <cstdint>
#include <optional>

#include "hjb/control/estimator.hpp"
#include "hjb/control/governor.hpp"

namespace hjb {

/// How a policy was made.
struct Origin {
  std::string version;  // of hjb
  std::string method;   // the one that produced the actor: lqr, paper, direct, rollout or neural
  std::string backend;
  std::uint64_t seed = 0;
  std::vector<std::string> logs;  // empty if it was learned from the declared dynamics
  std::int64_t samples = 0;       // rows of the logs, or simulated samples
  int iterations = 0;
};

/// Of a policy of format 1: the rates that were derived from the logs, so that its controller must derive them too.
struct DerivedRates {
  std::vector<std::string> states;  // each has `rate_of`
  double period = 0;                // the logs' step, in seconds
  int half_width = 0;               // of the Savitzky-Golay filter that derived them, in steps
};

/// A law on the problem's own states, taken as exact, at the nominal set point and with no load.
struct StaticLaw {
  Expansion actor;
  RestPoint rest;
  Governor governor{};

  /// u(x), for finite x. Rounding can put it one unit in the last place beyond a limit.
  Exprs operator()(const Problem& problem, const Exprs& x) const;
};

struct Policy {
  Problem problem;   // with every range and trim known
  Expansion actor;   // v, a row an input, in the names of `actor_symbols`; u = the input of rest + phi(v)
  Expansion critic;  // V(x), one row, on the problem's own states
  std::optional<Model> model;

  double period = 0;                   // seconds between calls; 0 is continuous feedback
  std::optional<Estimator> estimator;  // without one, the controller is `law`
  Governor governor;
  std::optional<StaticLaw> law;  // absent if none is stable on the models
  DerivedRates derived_rates;

  Origin origin;
  std::string rejection;  // why it failed its checks; empty if it passed
};

/// The plant that the policy was designed for: its model, or else its problem's declared dynamics.
Plant plant_of(const Policy& policy);

/// The critic's V(x).
Program value_function(const Policy& policy);

/// Throws InputError unless `problem` has the policy's states and inputs, in order, and its set point.
void require_same_plant(const Problem& problem, const Policy& policy);

/// `problem` as the policy drives it: with the policy's limits, set points, trims and saturation, and its ranges where
/// `problem` has none. Also throws InputError if the policy can exceed the problem's limits.
Problem under_policy(Problem problem, const Policy& policy);

}  // namespace hjb
