// The [online] table of a problem file (docs/online.md).
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace hjb {

struct OnlineSettings {
  double step = 1e-3;    // seconds between calls of the learner
  double duration = 20;  // of an episode, in seconds

  std::vector<std::string> drift_terms;  // what the drift may hold besides terms that are linear in the state
  std::vector<double> initial_weights;   // of the critic
  std::optional<double> barrier_rate;    // how fast a state may close on its limit, in 1/s; default 0.01 / step
  std::optional<double> dither;          // the largest share of an input that probes its gain
  std::string optimal_value;             // V*(x), where it is known, to compare with

  // The learning rates of the paper's laws and of its TD baseline. The defaults are the paper's.
  std::optional<double> critic_rate, bellman_rate, constraint_rate, td_rate;

  void keys(auto& key) {
    key("step", step), key("duration", duration), key("drift_terms", drift_terms);
    key("initial_weights", initial_weights), key("barrier_rate", barrier_rate), key("dither", dither);
    key("optimal_value", optimal_value), key("critic_rate", critic_rate), key("bellman_rate", bellman_rate);
    key("constraint_rate", constraint_rate), key("td_rate", td_rate);
  }
};

}  // namespace hjb
