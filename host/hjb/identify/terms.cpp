#include "hjb/identify/terms.hpp"

#include <set>

#include "hjb/base/text.hpp"

namespace hjb {
namespace {

constexpr double kFrictionSpeed = 0.03;  // in boxes: where friction has nearly its full size
constexpr int kHighestInputPower = 3;
constexpr double kPeriodicBox = 1.5;  // in radians

}  // namespace

Vocabulary::Vocabulary(const Problem& problem, const Vector& input_units) : states_(problem.state_count()) {
  std::vector<std::string> cosines;
  for (const State& state : problem.states) {
    const std::string offset = offset_formula(state.name, state.setpoint);
    const bool periodic = state.angle && state.box() > kPeriodicBox;
    factors_.push_back(periodic ? text("sin({})", offset) : offset_formula(state.name, state.setpoint, state.box()));
    if (periodic) cosines.push_back(text("cos({}) - 1", offset));
  }
  for (const std::string& cosine : cosines) {
    cosines_.push_back(static_cast<int>(factors_.size()));
    factors_.push_back(cosine);
  }
  first_input_ = static_cast<int>(factors_.size());
  for (int j = 0; const Input& input : problem.inputs)
    factors_.push_back(offset_formula(input.name, *input.trim, input_units[j++]));
  first_friction_ = static_cast<int>(factors_.size());
  for (const State& state : problem.states)
    if (!state.rate_of.empty()) factors_.push_back(text("tanh({}/{})", state.name, kFrictionSpeed * state.box()));
}

int Vocabulary::input_of(const Term& term) const {
  return term.empty() || term.back() < first_input_ || is_friction(term) ? -1 : term.back() - first_input_;
}

bool Vocabulary::is_allowed(const Term& term) const {
  // A squared cosine repeats a squared sine.
  return std::ranges::all_of(cosines_, [&](int cosine) { return std::ranges::count(term, cosine) < 2; });
}

std::vector<Term> Vocabulary::linear() const {
  std::vector<Term> terms{{}};
  for (int factor = 0; factor < first_friction_; ++factor)
    if (factor < states_ || factor >= first_input_) terms.push_back({factor});
  return terms;
}

std::vector<Term> Vocabulary::friction() const {
  std::vector<Term> terms;
  for (int factor = first_friction_; factor < std::ssize(factors_); ++factor) terms.push_back({factor});
  return terms;
}

std::vector<Term> Vocabulary::nonlinear(int highest_degree, Index most) const {
  std::vector<Term> terms;
  terms.reserve(cosines_.size());
  for (const int cosine : cosines_) terms.push_back({cosine});
  for (int degree = 2; degree <= highest_degree; ++degree) {
    const double more = monomial_count(first_input_, degree) +
                        (first_friction_ - first_input_) * monomial_count(first_input_, degree - 1);
    if (static_cast<double>(terms.size()) + more > static_cast<double>(most)) break;
    for (int input = first_input_; input < first_friction_ && degree <= kHighestInputPower; ++input)
      terms.emplace_back(degree, input);
    for (Term& term : monomials(first_input_, degree)) terms.push_back(std::move(term));
    for (const Term& term : monomials(first_input_, degree - 1))
      for (int input = first_input_; input < first_friction_; ++input) terms.emplace_back(term).push_back(input);
  }
  std::erase_if(terms, [&](const Term& term) { return !is_allowed(term); });
  return terms;
}

std::vector<Term> Vocabulary::of_states(int highest_degree, Index most) const {
  std::vector<Term> terms = linear();
  std::ranges::move(nonlinear(highest_degree, most), std::back_inserter(terms));
  std::erase_if(terms, [&](const Term& term) { return input_of(term) >= 0; });
  return terms;
}

std::vector<Term> Vocabulary::extensions(const std::vector<Term>& parents, int highest_degree, Index most) const {
  std::set<Term> seen(parents.begin(), parents.end());
  std::vector<Term> terms;
  for (const int more : {1, 2})
    for (const Term& parent : parents) {
      if (parent.empty() || is_friction(parent) || std::ssize(parent) + more > highest_degree) continue;
      // One more factor may be any state; two more must be a square, as in the series of a sine or a cosine.
      for (int factor = 0; factor < first_input_; ++factor) {
        Term child = parent;
        child.insert(std::ranges::upper_bound(child, factor), more, factor);
        if (is_allowed(child) && seen.insert(child).second) terms.push_back(child);
      }
    }
  std::ranges::stable_sort(terms, {}, &Term::size);
  terms.resize(std::min(std::ssize(terms), most));
  return terms;
}

Program window_row(const Problem& problem, const Basis& basis, const Samples& windows) {
  Graph graph;
  const SampleNode node = windows.nodes(graph).front();
  Exprs row = Features(basis, symbols(problem, node.x, node.u)).times(node.duration);
  for (int i = 0; const State& state : problem.states)
    row.push_back(node.difference * ((state.setpoint - node.x[i++]) / state.box()));
  return graph.compile(row);
}

std::vector<Matrix> sum_windows(const Context& context, const Problem& problem, const Basis& basis,
                                const Samples& windows, int parts) {
  NormalEquations equations(context, window_row(problem, basis, windows));
  std::vector<Matrix> sums;
  for (Index k = 0; k < parts; ++k) {
    const Index first = k * windows.count / parts;
    sums.push_back(equations.square(windows.source, {first, (k + 1) * windows.count / parts - first}));
  }
  return sums;
}

}  // namespace hjb
