// Simulated runs of the online learner, and what they showed.
#pragma once

#include "hjb/base/json.hpp"
#include "hjb/base/progress.hpp"
#include "hjb/online/learner.hpp"
#include "hjb/system/schedule.hpp"

namespace hjb::online {

inline constexpr double kMostSteps = 1e9;  // of one call of run_episodes

struct EpisodeOptions {
  Vector start;  // the initial state of every episode; empty for rest at the set point
  int episodes = 1;
  double noise = 0;  // the standard deviation of Gaussian noise on each reading, as a share of its state's range
  std::uint64_t seed = 0;
  Index trace_rows = 100'000;  // the most in all: steps are left out evenly to fit. 0 keeps no trace
  Progress progress;
  std::vector<Change> setpoints{}, loads{};  // in every episode, as for `simulate`
};

struct Episode {
  double cost = 0;
  double worst_violation = 0;  // of any range or constraint
  Index violating_steps = 0, infeasible_steps = 0;
  bool settled = false;   // as for `simulate`: it ended within 1% of the ranges of its point of rest, or the noise
  bool diverged = false;  // it ran away, or ended half as far again as both the ranges and its initial state
  double duration = 0;    // in seconds; shorter than asked if it ran away
  Vector final_state, critic_weights, gain_factors;
};

/// What the paper's figures show, with a row for each recorded step. A rig's policy has no value, Bellman error,
/// weights or multipliers here, but has gain factors.
struct Trace {
  Vector episode, time;  // episodes count from 1, and time from the start of each
  Matrix states, inputs;
  Vector value, bellman_error;
  Matrix weights, multipliers, gain_factors;
};

struct Summary {
  Method method = Method::automatic;
  std::vector<std::string> states, inputs, critic_terms, multipliers;  // name the columns of the trace
  std::vector<std::string> drift_terms;
  Matrix drift_weights;           // as finally learned, a row a state; beside what was known
  std::vector<Episode> episodes;  // none follows one that diverged
  Trace trace;

  bool has_critic() const { return !critic_terms.empty(); }
  bool diverged() const { return episodes.back().diverged; }
  /// In words: each way in which the run went wrong.
  std::vector<std::string> warnings() const;
};

/// Runs `learner` against its simulated plant. The paper's laws and TD run as printed, so they may break limits.
Summary run_episodes(Learner& learner, const EpisodeOptions& options);

/// The methods that a comparison runs: all, but `optimum` only if the problem gives it.
std::vector<Method> comparable_methods(const Problem& problem);

/// All but the trace.
Json to_json(const Summary& summary);

/// Writes the trace as one table, with `write_table`.
void write_trace(const Path& path, const Summary& summary);

}  // namespace hjb::online
