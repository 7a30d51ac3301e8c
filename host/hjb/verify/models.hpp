// The plants that a controller is designed for and checked on, and what they must allow.
#pragma once

#include "hjb/design/trials.hpp"
#include "hjb/identify/identify.hpp"

namespace hjb {

struct Models {
  Problem problem;               // with every range and trim known
  std::optional<Model> best;     // empty for a declared plant
  std::vector<Trial> trials;     // the best first, then other structures, then refits; without scenarios
  std::optional<Model> simpler;  // the best other one without steep terms, for a controller to fall back on
  size_t structures = 1;         // how many of those differ in structure
  double log_step = 0;           // 0 without logs

  const Plant& plant() const { return trials[0].plant; }
};

Models declared_models(const Problem& problem);

/// With `needs_own_states`, the first model is the continuous one on the problem's states, even if another is better.
Models fitted_models(const Identification& identification, bool needs_own_states);

/// Why the problem cannot do with a law on the states alone; empty if it can.
std::string need_for_memory(const Problem& problem);

/// Throws InputError if the problem needs a controller with memory, and the period is 0.
void require_period(const Problem& problem, double period);

/// Throws FailedCheck, naming the state, unless the inputs can hold the nominal set point within their limits and the
/// states', and move each tracked state. Returns cautions about set points and trims.
std::vector<std::string> examine_setpoints(const Problem& asked, const Plant& plant);

}  // namespace hjb
