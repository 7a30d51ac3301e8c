// The terms that a fitted model may have, and their sums over a log's windows.
#pragma once

#include "hjb/backend/normal_equations.hpp"
#include "hjb/identify/regression.hpp"
#include "hjb/identify/samples.hpp"
#include "hjb/system/model.hpp"

namespace hjb {

/// The factors of a model: functions of the scaled states, the scaled offsets of the inputs from their trims, and
/// friction for each `rate_of` state. All vanish at the set point. A wide angle counts by its sine and cosine. A term
/// has at most one input, or is a power of one.
class Vocabulary {
 public:
  /// `problem` must have its ranges and trims.
  Vocabulary(const Problem& problem, const Vector& input_units);

  Basis basis(std::vector<Term> terms) const { return {factors_, std::move(terms)}; }

  /// The constant, then the states, then the inputs.
  std::vector<Term> linear() const;
  std::vector<Term> friction() const;
  /// Every other term, a whole degree at a time, while there are at most `most`.
  std::vector<Term> nonlinear(int highest_degree, Index most) const;
  /// The constant, the states, and the `nonlinear` terms that have no input.
  std::vector<Term> of_states(int highest_degree, Index most) const;
  /// At most `most` terms that extend one of `parents` by one or two factors, lowest degrees first.
  std::vector<Term> extensions(const std::vector<Term>& parents, int highest_degree, Index most) const;

  bool is_friction(const Term& term) const { return !term.empty() && term.back() >= first_friction_; }
  /// The input in a term, or -1.
  int input_of(const Term& term) const;

 private:
  bool is_allowed(const Term& term) const;

  std::vector<std::string> factors_;
  std::vector<int> cosines_;
  int states_, first_input_, first_friction_;
};

/// The Gram matrices of `parts` contiguous parts of the windows. A window's row is the average of each term, then the
/// average dz/dt of each state.
std::vector<Matrix> sum_windows(const Context& context, const Problem& problem, const Basis& basis,
                                const Samples& windows, int parts);

/// The program behind those rows.
Program window_row(const Problem& problem, const Basis& basis, const Samples& windows);

}  // namespace hjb
