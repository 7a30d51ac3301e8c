#include "hjb/system/basis.hpp"

#include <map>
#include <utility>

#include "hjb/base/error.hpp"
#include "hjb/base/limits.hpp"
#include "hjb/base/text.hpp"

namespace hjb {
namespace {

Expr product(std::span<const int> term, const Exprs& factors) {
  if (term.size() <= 1) return term.empty() ? 1 : factors[term[0]];
  return product(term.first(term.size() / 2), factors) * product(term.subspan(term.size() / 2), factors);
}

}  // namespace

std::vector<Term> monomials(int factors, int degree) {
  if (degree == 0) return {Term()};
  std::vector<Term> terms;
  for (const Term& shorter : monomials(factors, degree - 1))
    for (int last = shorter.empty() ? 0 : shorter.back(); last < factors; ++last)
      terms.emplace_back(shorter).push_back(last);
  return terms;
}

double monomial_count(int factors, int degree) {
  return degree == 0 ? 1 : monomial_count(factors, degree - 1) * (factors + degree - 1) / degree;
}

int affordable_degree(int factors, int degree) {
  while (degree > 1 && monomial_count(factors + 1, degree) > 500) --degree;
  return degree;
}

std::string Basis::name(Index term) const {
  const Term& product = terms[term];
  std::vector<std::string> powers;
  for (auto first = product.begin(); first != product.end();) {
    const std::string& factor = factors[*first];
    const auto power = std::count(first, product.end(), *first);
    const std::string base = product.size() == 1 || is_symbol_name(factor) ? factor : '(' + factor + ')';
    powers.push_back(power == 1 ? base : text("{}^{}", base, power));
    first += power;
  }
  return powers.empty() ? "1" : join(powers, "*");
}

std::vector<std::string> Basis::names() const {
  std::vector<std::string> all(terms.size());
  for (Index term = 0; term < size(); ++term) all[term] = name(term);
  return all;
}

Exprs Basis::factors_at(const Symbols& symbols) const {
  Exprs values;
  for (const std::string& formula : factors) values.push_back(parse(formula, symbols));
  return values;
}

std::string offset_formula(const std::string& value, double origin, double unit) {
  std::string offset = origin == 0 ? value : text("{} {} {}", value, origin > 0 ? '-' : '+', std::abs(origin));
  if (unit == 1) return offset;
  return is_symbol_name(offset) ? text("{}/{}", offset, unit) : text("({})/{}", offset, unit);
}

TermList degrees_from(int lowest, int highest) {
  TermList list;
  for (int degree = lowest; degree <= highest; ++degree) list.degrees.push_back(degree);
  return list;
}

Basis make_basis(const Problem& problem, const TermList& list) {
  auto size = static_cast<double>(list.expressions.size());
  for (const int degree : list.degrees) size += monomial_count(problem.state_count(), degree);
  if (size > limits::kUnknowns)
    throw InputError(text("this basis in {} states has {:.0f} terms, and the limit is {}: lower its degree",
                          problem.state_count(), size, limits::kUnknowns));
  Basis basis;
  if (!list.degrees.empty())
    for (const State& state : problem.states) basis.factors.push_back(offset_formula(state.name, state.setpoint));
  for (const int degree : list.degrees)
    for (Term& term : monomials(problem.state_count(), degree)) basis.terms.push_back(std::move(term));
  const Symbols at_setpoint = symbols(problem, constants(problem.setpoint()));
  for (const std::string& expression : list.expressions) {
    const double origin = parse(expression, at_setpoint).value();
    if (!std::isfinite(origin)) throw InputError(text("the basis term {} is not finite at the set point", expression));
    basis.terms.push_back({static_cast<int>(basis.factors.size())});
    basis.factors.push_back(offset_formula(expression, origin));
  }
  return basis;
}

Features::Features(const Basis& basis, const Symbols& symbols) {
  Exprs factors = basis.factors_at(symbols);
  const Expr size = basis.tempered ? sqrt(1 + hjb::dot(factors, factors) / 4) : 1;
  for (Expr& factor : factors) factor = factor * (1 / size);

  std::map<Term, int> numbers;
  for (const Term& term : basis.terms) {
    const Term head(term.begin(), term.begin() + (term.size() > 2 ? std::ssize(term) / 2 : 0));
    const auto [entry, is_new] = numbers.try_emplace(head, static_cast<int>(heads_.size()));
    if (is_new) heads_.push_back(size * product(head, factors));
    head_of_.push_back(entry->second);
    tails_.push_back(product(std::span(term).subspan(head.size()), factors));
  }
}

Exprs Features::times(Expr scale) const {
  Exprs terms(tails_.size());
  for (size_t k = 0; k < terms.size(); ++k) terms[k] = (scale * heads_[head_of_[k]]) * tails_[k];
  return terms;
}

Expr Features::dot(std::span<const Expr> weights) const {
  Exprs sums(heads_.size());
  for (size_t k = 0; k < tails_.size(); ++k) sums[head_of_[k]] += weights[k] * tails_[k];
  return hjb::dot(heads_, sums);
}

Vector Expansion::coefficients() const {
  const Vector of_network = network.weights();
  Vector all(weights.size() + of_network.size());
  all << weights.reshaped<Eigen::RowMajor>(), of_network;
  return all;
}

Exprs Expansion::operator()(const Symbols& symbols) const { return (*this)(symbols, constants(coefficients())); }

Exprs Expansion::operator()(const Symbols& symbols, std::span<const Expr> coefficients) const {
  Exprs functions(weights.rows());
  if (basis.size() == 0) return functions;
  const Features features(basis, symbols);
  for (Index k = 0; k < weights.rows(); ++k)
    functions[k] = features.dot(coefficients.subspan(k * basis.size(), basis.size()));
  if (network.empty()) return functions;

  const Exprs far = network(basis.factors_at(symbols), coefficients.subspan(weights.size()));
  const Expr near = nearness(symbols);
  for (size_t k = 0; k < functions.size(); ++k) functions[k] = near * functions[k] + (1 - near) * far[k];
  return functions;
}

Expr Expansion::nearness(const Symbols& symbols) const {
  return network.empty() ? 1 : network.nearness(basis.factors_at(symbols));
}

void Expansion::drop_unused_factors() {
  std::map<int, int> renumbered;
  for (const Term& term : basis.terms)
    for (const int factor : term) renumbered[factor];
  const std::vector<std::string> all = std::exchange(basis.factors, {});
  for (auto& [old, number] : renumbered) {
    number = static_cast<int>(basis.factors.size());
    basis.factors.push_back(all[old]);
  }
  for (Term& term : basis.terms)
    for (int& factor : term) factor = renumbered[factor];
}

}  // namespace hjb
