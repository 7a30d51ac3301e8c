#include "hjb/fit/structure.hpp"

#include <map>
#include <numeric>
#include <set>

namespace hjb {
namespace {

constexpr int kHighestDegree = 7;
constexpr Index kMostCandidates = 900;
constexpr double kFrictionGain = 0.19;  // of the squared error

Columns count_up(Index count) {
  Columns columns(count);
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
}

/// The state that is the rate of state `i`, or -1.
int rate_of(const Problem& problem, int i) {
  const auto found = std::ranges::find(problem.states, problem.states[i].name, &State::rate_of);
  return found == problem.states.end() ? -1 : static_cast<int>(found - problem.states.begin());
}

/// Chooses among `all.terms`, of which the first `linear` are always taken. Each state gets the lowest degree that is
/// not convincingly worse than a higher one.
void choose(Structure& all, const Vocabulary& vocabulary, const Folds& folds, Index windows) {
  const Index linear = std::ssize(vocabulary.linear()), with_friction = linear + std::ssize(vocabulary.friction());
  std::map<size_t, std::vector<Index>> by_degree;
  for (Index column = with_friction; column < std::ssize(all.terms); ++column)
    by_degree[all.terms[column].size()].push_back(column);

  for (int i = 0; i < std::ssize(all.chosen); ++i) {
    if (all.chosen[i].empty()) continue;
    const Index target = all.target(i);
    Columns forced = count_up(linear);
    double best_error = kInfinity;
    for (const Index count : {linear, with_friction}) {
      std::vector<Candidate> candidates, best;
      double error = folds.held_out_error(count_up(count), {}, target);
      for (const auto& [degree, columns] : by_degree) {
        // The risk inflation criterion: noise alone rarely lets the best of n columns gain more than 2 ln(n) windows.
        const double price = 2 * std::log(candidates.size() + columns.size() + 1.0) / static_cast<double>(windows);
        for (const Index column : columns) candidates.push_back({column, price});
        const double tried = folds.held_out_error(count_up(count), candidates, target);
        if (tried < error * (1 - convincing_gain(windows))) error = tried, best = candidates;
      }
      if (error < best_error * (1 - kFrictionGain))
        best_error = error, all.chosen[i] = select_columns(folds.total(), count_up(count), best, target);
      if (with_friction == linear) break;
    }
  }
}

/// Without the terms that no state uses, but for the first `kept`.
Structure compact(const Structure& all, Index kept) {
  Structure used{{all.terms.begin(), all.terms.begin() + kept}, all.chosen};
  for (Columns& columns : used.chosen)
    for (Index& column : columns) {
      const Term& term = all.terms[column];
      column = std::ranges::find(used.terms, term) - used.terms.begin();
      if (column == std::ssize(used.terms)) used.terms.push_back(term);
    }
  return used;
}

}  // namespace

double convincing_gain(Index windows) { return std::min(0.36, 60 / static_cast<double>(windows)); }

Structure linear_structure(const Problem& problem, const Vocabulary& vocabulary, bool with_friction) {
  Structure structure{vocabulary.linear()};
  if (with_friction)
    for (const Term& term : vocabulary.friction()) structure.terms.push_back(term);
  for (int i = 0; i < problem.state_count(); ++i)
    structure.chosen.push_back(count_up(rate_of(problem, i) < 0 ? std::ssize(structure.terms) : 0));
  return structure;
}

Structure select_structure(const Context& context, const Problem& problem, const Vocabulary& vocabulary,
                           const Samples& windows) {
  Structure structure = linear_structure(problem, vocabulary, true);
  const Index kept = std::ssize(structure.terms), most = std::min(kMostCandidates, 2 * windows.count);
  const auto choose_with = [&](const std::vector<Term>& candidates) {
    structure.terms.insert(structure.terms.end(), candidates.begin(), candidates.end());
    choose(structure, vocabulary,
           Folds(sum_windows(context, problem, vocabulary.basis(structure.terms), windows, kFolds)), windows.count);
    structure = compact(structure, kept);
  };
  const std::vector<Term> dense = vocabulary.nonlinear(kHighestDegree, most);
  choose_with(dense);
  // With many states only the low degrees fit, so higher ones are grown from the terms that proved useful.
  const bool is_complete = !dense.empty() && dense.back().size() == kHighestDegree;
  if (!is_complete && (dense.empty() || std::ssize(structure.terms) > kept))
    for (int round = 0; round < 1; ++round) choose_with(vocabulary.extensions(structure.terms, kHighestDegree, most));
  return structure;
}

Vector held_out_errors(const Structure& structure, const Folds& folds) {
  Vector errors = Vector::Zero(std::ssize(structure.chosen));
  for (int i = 0; i < errors.size(); ++i)
    if (!structure.chosen[i].empty())
      errors[i] = std::sqrt(folds.held_out_error(structure.chosen[i], {}, structure.target(i)));
  return errors;
}

Matrix fit_weights(const Structure& structure, const Matrix& gram) {
  Matrix weights = Matrix::Zero(std::ssize(structure.chosen), std::ssize(structure.terms));
  for (int i = 0; i < weights.rows(); ++i)
    if (!structure.chosen[i].empty())
      weights(i, structure.chosen[i]) = regress(gram, structure.chosen[i], structure.target(i)).transpose();
  return weights;
}

Model make_model(const Problem& problem, const Vocabulary& vocabulary, const Structure& structure,
                 const Matrix& weights) {
  const Matrix raw = problem.box().asDiagonal() * weights;
  Model model{{vocabulary.basis({}), Matrix(raw.rows(), 0)}, {vocabulary.basis({}), Matrix(raw.rows(), 0)}};
  const auto add = [](Expansion& part, const Term& term, const Vector& column) {
    part.basis.terms.push_back(term);
    part.weights.conservativeResize(Eigen::NoChange, part.basis.size());
    part.weights.rightCols(1) = column;
  };
  for (Index k = 1; k < raw.cols(); ++k)
    if (!raw.col(k).isZero(0))
      add(vocabulary.is_friction(structure.terms[k]) ? model.friction : model.smooth, structure.terms[k], raw.col(k));
  for (int i = 0; i < problem.state_count(); ++i)
    if (const int rate = rate_of(problem, i); rate >= 0)
      add(model.smooth, {rate}, problem.states[rate].box() * Vector::Unit(raw.rows(), i));
  model.smooth.drop_unused_factors();
  model.friction.drop_unused_factors();
  return model;
}

}  // namespace hjb
