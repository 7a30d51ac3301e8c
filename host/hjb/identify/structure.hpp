// Which terms each state's rate depends on, and the model that follows.
#pragma once

#include "hjb/identify/terms.hpp"

namespace hjb {

struct Structure {
  std::vector<Term> terms;      // the linear ones first, as Vocabulary::linear lists them
  std::vector<Columns> chosen;  // for each state; empty if another state is exactly its rate

  Index target(int state) const { return std::ssize(terms) + state; }
};

/// The linear terms and friction, for every state.
Structure linear_structure(const Problem& problem, const Vocabulary& vocabulary);

/// Starts from the linear terms, and adds friction and sparse terms of higher degree where they predict held-out
/// windows clearly better. `few_runs` says that one run holds a large part of the log.
Structure select_structure(const Context& context, const Problem& problem, const Vocabulary& vocabulary,
                           const Samples& windows, bool few_runs);

/// The share by which a choice must cut the held-out squared error of `windows` windows to be believed.
double convincing_gain(Index windows);

/// Each state's held-out rms error over its rms rate; 0 where another state is its rate.
Vector held_out_errors(const Structure& structure, const Folds& folds);

/// dz/dt by least squares: a row a state, a column a term.
Matrix fit_weights(const Structure& structure, const Matrix& gram);

/// Those weights as a model in the user's units.
Model make_model(const Problem& problem, const Vocabulary& vocabulary, const Structure& structure,
                 const Matrix& weights);

}  // namespace hjb
