// The function approximator behind the actor, the critic and the fitted model: weighted sums of products.
#pragma once

#include <string>
#include <vector>

#include "hjb/system/network.hpp"

namespace hjb {

/// A product of factors, by their numbers in rising order. A number repeats for a power; the empty term is 1.
using Term = std::vector<int>;

/// Every term of `degree` in `factors` factors, in lexicographic order.
std::vector<Term> monomials(int factors, int degree);

/// How many of those there are, without making them.
double monomial_count(int factors, int degree);

/// The highest degree up to `degree` at which a whole polynomial has at most 500 terms, and so stays quick to learn.
int affordable_degree(int factors, int degree);

struct Basis {
  std::vector<std::string> factors;  // formulas in the problem's names
  std::vector<Term> terms;
  /// If set, a term p(f) stands for s p(f / s) with s = sqrt(1 + |f|^2 / 4), which grows only linearly.
  bool tempered = false;

  Index size() const { return std::ssize(terms); }
  /// The most factors in a term.
  int degree() const { return terms.empty() ? 0 : static_cast<int>(std::ranges::max(terms, {}, &Term::size).size()); }
  /// A term as a formula, such as "x1^2*x2", leaving out any tempering.
  std::string name(Index term) const;
  std::vector<std::string> names() const;
  Exprs factors_at(const Symbols& symbols) const;
};

/// A formula for value - origin, over `unit`.
std::string offset_formula(const std::string& value, double origin, double unit = 1);

TermList degrees_from(int lowest, int highest);

/// The terms of `list`, unscaled, so that their weights are in the user's units. An expression that is not 0 at the
/// set point has that value subtracted. Throws InputError past the limit on size.
Basis make_basis(const Problem& problem, const TermList& list);

/// A basis at one point of the graph.
///
/// Each term is kept as head * tail, two products of about half its degree. Sums and multiples of all terms then cost
/// about one multiply-add a term, and only the few halves stay alive.
class Features {
 public:
  Features(const Basis& basis, const Symbols& symbols);

  /// scale * term, for each term.
  Exprs times(Expr scale = 1) const;
  Expr dot(std::span<const Expr> weights) const;

 private:
  Exprs heads_, tails_;
  std::vector<int> head_of_;  // for each term
};

/// Functions that share a basis: weighted sums of its terms, which a network on its factors may take over from.
struct Expansion {
  Basis basis;
  Matrix weights;  // a row a function, a column a term
  Network network{};

  /// The weights row after row, then the network's.
  Vector coefficients() const;

  Exprs operator()(const Symbols& symbols) const;
  /// The same with these in place of the `coefficients()`.
  Exprs operator()(const Symbols& symbols, std::span<const Expr> coefficients) const;
  /// The share of the weighted sums in the functions: 1 without a network.
  Expr nearness(const Symbols& symbols) const;

  void drop_unused_factors();
};

}  // namespace hjb
