#include "hjb/identify/structure.hpp"

#include <map>
#include <numeric>

#include "hjb/base/linalg.hpp"

namespace hjb {
namespace {

constexpr int kHighestDegree = 7;
constexpr Index kMostCandidates = 900;
constexpr double kThinLeverage = 30;

// Shares of the held-out squared error that a richer choice must remove.
constexpr double kFrictionGain = 0.19, kFewRunsGain = 0.75, kThinPathGain = 0.98;
constexpr double kKinematicGain = 0.9, kKinematicError = 0.01 * 0.01;  // the second is a squared error that is let be
constexpr double kFrictionFloor = 0.05 * 0.05;  // the squared error that our friction terms leave on a real rig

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

enum class Variety { many_runs, few_runs, thin_path };

/// How much less certain a low-degree polynomial of the states is over their ranges than over the windows.
double leverage(const Context& context, const Problem& problem, const Vocabulary& vocabulary, const Samples& windows) {
  constexpr Index kPoints = 1024;
  const Basis basis = vocabulary.basis(vocabulary.of_states(3, 300));
  Graph graph;
  Exprs x;
  for (const State& state : problem.states) x.push_back(spread_over(*state.range, graph.inputs(1)[0]));
  const Exprs row = Features(basis, symbols(problem, x, constants(problem.trim()))).times();
  const Matrix spread = NormalEquations(context, graph.compile(row)).square(Draws{}, {0, kPoints}) / kPoints;
  const Matrix logged =
      sum_windows(context, problem, basis, windows, 1).front().topLeftCorner(basis.size(), basis.size());
  const std::optional<Matrix> ratio = solve_definite(logged / logged(0, 0), spread);
  return ratio ? ratio->diagonal().mean() : kInfinity;
}

/// One way to model one state.
struct Choice {
  Columns columns;
  double error;  // held out, squared and relative
};

/// Chooses each state's terms among those of a Structure.
///
/// Many runs from scattered states test a term everywhere, so a small gain is believed. A few long runs repeat their
/// own errors, so held-out windows flatter terms that are wild elsewhere: these must halve the error or, if the runs
/// follow a thin path, nearly remove it.
class Chooser {
 public:
  Chooser(Folds folds, const Vocabulary& vocabulary, const Structure& all, Index windows, Variety variety)
      : folds_(std::move(folds)),
        windows_(windows),
        variety_(variety),
        linear_(std::ssize(vocabulary.linear())),
        with_friction_(linear_ + std::ssize(vocabulary.friction())) {
    for (Index column = with_friction_; column < std::ssize(all.terms); ++column)
      by_degree_[all.terms[column].size()].push_back(column);
  }

  Choice choose(Index target) const {
    if (with_friction_ == linear_) return best_degree(linear_, target, 0);
    // A polynomial can mimic friction, or what our friction terms miss of it, but has a false slope at the set point.
    const auto rubs = [](const Choice& with, const Choice& without) {
      return with.error < (1 - kFrictionGain) * without.error;
    };
    const bool is_rig = variety_ != Variety::many_runs;
    Choice rubbing = best_degree(with_friction_, target, is_rig ? kFrictionFloor : 0);
    if (is_rig && rubs(assess(with_friction_, {}, target), assess(linear_, {}, target))) return rubbing;
    Choice smooth = best_degree(linear_, target, 0);
    return rubs(rubbing, smooth) ? rubbing : smooth;
  }

  /// For a state whose rate is `gain` times `column`: no terms, unless the log plainly disagrees. A logged rate often
  /// lags, as a backward difference does by half a row, and taking it as exact would pump energy into the model.
  Columns beyond_kinematics(Index target, Index column, double gain) const {
    const Matrix& gram = folds_.total();
    const double error = squared_error(gram, {column}, Vector::Constant(1, gain), target) / gram(target, target);
    if (!(error > kKinematicError)) return {};
    Choice fitted = best_degree(linear_, target, 0);
    return fitted.error < (1 - kKinematicGain) * error ? std::move(fitted.columns) : Columns();
  }

 private:
  /// The lowest degree that is not convincingly worse than a higher one. Errors below `floor` hardly count.
  Choice best_degree(Index forced, Index target, double floor) const {
    const double gain = variety_ == Variety::many_runs  ? convincing_gain(windows_)
                        : variety_ == Variety::few_runs ? kFewRunsGain
                                                        : kThinPathGain;
    Choice best = assess(forced, {}, target);
    std::vector<Candidate> candidates;
    for (const auto& [degree, columns] : by_degree_) {
      // The risk inflation criterion: noise alone rarely lets the best of n columns gain more than 2 ln(n) windows.
      const double price = 2 * std::log(candidates.size() + columns.size() + 1.0) / static_cast<double>(windows_);
      for (const Index column : columns) candidates.push_back({column, price});
      Choice tried = assess(forced, candidates, target);
      if (tried.error + floor < (1 - gain) * (best.error + floor)) best = std::move(tried);
    }
    return best;
  }

  Choice assess(Index forced, const std::vector<Candidate>& candidates, Index target) const {
    const double error = folds_.held_out_error(count_up(forced), candidates, target);

    return {select_columns(folds_.total(), count_up(forced), candidates, target), error};
  }

  Folds folds_;
  Index windows_;
  Variety variety_;
  Index linear_, with_friction_;  // how many terms come first
  std::map<size_t, Columns> by_degree_;
};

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

// Sixty windows' worth of error, and at most a fifth of the rms error.
double convincing_gain(Index windows) { return std::min(0.36, 60 / static_cast<double>(windows)); }

Structure linear_structure(const Problem& problem, const Vocabulary& vocabulary) {
  Structure structure{vocabulary.linear()};
  for (const Term& term : vocabulary.friction()) structure.terms.push_back(term);
  for (int i = 0; i < problem.state_count(); ++i)
    structure.chosen.push_back(count_up(rate_of(problem, i) < 0 ? std::ssize(structure.terms) : 0));
  return structure;
}

Structure select_structure(const Context& context, const Problem& problem, const Vocabulary& vocabulary,
                           const Samples& windows, bool few_runs) {
  Structure structure = linear_structure(problem, vocabulary);
  const Index kept = std::ssize(structure.terms), most = std::min(kMostCandidates, 2 * windows.count);
  Variety variety = Variety::many_runs;
  if (few_runs)
    variety = leverage(context, problem, vocabulary, windows) > kThinLeverage ? Variety::thin_path : Variety::few_runs;
  const auto choose_with = [&](const std::vector<Term>& candidates) {
    structure.terms.insert(structure.terms.end(), candidates.begin(), candidates.end());
    const Chooser chooser(Folds(sum_windows(context, problem, vocabulary.basis(structure.terms), windows, kFolds)),
                          vocabulary, structure, windows.count, variety);
    for (int i = 0; i < problem.state_count(); ++i) {
      const int rate = rate_of(problem, i);
      const Index target = structure.target(i);
      const double gain = rate < 0 ? 0 : problem.states[rate].box() / problem.states[i].box();
      structure.chosen[i] = rate < 0 ? chooser.choose(target).columns : chooser.beyond_kinematics(target, 1 + rate, gain);
    }
    structure = compact(structure, kept);
  };
  const std::vector<Term> dense = vocabulary.nonlinear(kHighestDegree, most);
  choose_with(dense);
  // With many states only the low degrees fit, so higher ones are grown from the terms that proved useful.
  const bool is_complete = !dense.empty() && dense.back().size() == kHighestDegree;
  if (!is_complete && (dense.empty() || std::ssize(structure.terms) > kept))
    choose_with(vocabulary.extensions(structure.terms, kHighestDegree, most));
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
  for (Index k = 0; k < raw.cols(); ++k)
    if (!raw.col(k).isZero(0))
      add(vocabulary.is_friction(structure.terms[k]) ? model.friction : model.smooth, structure.terms[k], raw.col(k));
  for (int i = 0; i < problem.state_count(); ++i)
    if (const int rate = rate_of(problem, i); structure.chosen[i].empty())
      add(model.smooth, {rate}, problem.states[rate].box() * Vector::Unit(raw.rows(), i));
  model.smooth.drop_unused_factors();
  model.friction.drop_unused_factors();
  return model;
}

}  // namespace hjb
