// The two families of model, fitted and scored alike.
#pragma once

#include "hjb/identify/identify.hpp"
#include "hjb/identify/state_space_search.hpp"

namespace hjb {

struct Scored {
  Structured structure;
  Shifts shifts;
  std::vector<Model> refits;
  std::vector<Range> covered;  // by each of the problem's states, as filtered
  bool leaves_motion = false;  // its filter's errors are predictable, as when it misses a lag or a resonance
};

/// How models are compared: on the same rows, and as far ahead.
struct Scoring {
  const Problem& problem;
  const Records& records;
  int margin = 0;   // rows that each run loses at its start
  int horizon = 1;  // in rows
};

/// Fits the noise of a sparse model, whose dead times are `shifts`.
Scored score(const Scoring& scoring, const SparseFit& fit, const Shifts& shifts);
Scored score(const Scoring& scoring, const Fitted& fitted);

}  // namespace hjb
