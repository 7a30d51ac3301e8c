#include "hjb/identify/evidence.hpp"

#include "hjb/base/linalg.hpp"
#include "hjb/base/philox.hpp"

namespace hjb {
namespace {

constexpr int kBlocks = 2 * kFolds, kBootstraps = 40;
constexpr Index kShownWindows = 300;

Matrix sum(std::span<const Matrix> blocks) {
  Matrix total = blocks.front();
  for (const Matrix& block : blocks.subspan(1)) total += block;
  return total;
}

Vector input_gains(const Vocabulary& vocabulary, const Structure& structure, const Folds& folds, const Vector& errors,
                   int inputs) {
  return Vector::NullaryExpr(inputs, [&](Index j) {
    Structure without = structure;
    for (Columns& columns : without.chosen)
      std::erase_if(columns, [&](Index column) { return vocabulary.input_of(structure.terms[column]) == j; });
    return (held_out_errors(without, folds).array() / errors.array().max(1e-300)).maxCoeff();
  });
}

/// Regresses each input on the other inputs and on a polynomial of the states, as any feedback law would be.
Vector input_shares(const Context& context, const Fit& fit, const Vocabulary& vocabulary, const Samples& windows) {
  std::vector<Term> terms = vocabulary.linear();
  const Index linear = std::ssize(terms), inputs = fit.problem.input_count();
  for (const Term& term : vocabulary.nonlinear(5, std::min<Index>(500, windows.count / 4)))
    if (vocabulary.input_of(term) < 0) terms.push_back(term);
  const Matrix gram = sum_windows(context, fit.problem, vocabulary.basis(terms), windows, 1).front();
  std::vector<Candidate> candidates;
  for (Index column = linear; column < std::ssize(terms); ++column)
    candidates.push_back({column, convincing_gain(windows.count) / 4});
  return Vector::NullaryExpr(inputs, [&](Index j) {
    const Index target = linear - inputs + j;
    Columns others;
    for (Index column = 0; column < linear; ++column)
      if (column != target) others.push_back(column);
    const auto unexplained = [&](const Columns& columns) {
      return squared_error(gram, columns, regress(gram, columns, target), target);
    };
    return std::sqrt(unexplained(select_columns(gram, others, candidates, target)) / unexplained({0}));
  });
}

/// A saturating feedback law is far from any polynomial, but some function of its output is linear in the states. This
/// finds the best such polynomial of input j, row by row and away from its extremes, and returns its unexplained share.
double share_beyond_feedback(const Problem& problem, const Series& series, int j) {
  constexpr int kPowers = 7, kLatestRow = 2;
  constexpr Index kRows = 5000, kFewestRows = 200;
  const Index n = problem.state_count();
  const auto input = series.values.col(n + j);
  const double middle = (input.maxCoeff() + input.minCoeff()) / 2, half = 0.45 * (input.maxCoeff() - input.minCoeff());
  std::vector<Index> inner, rows;
  for (const auto [first, count] : series.runs)
    for (Index row = first + kLatestRow; row < first + count; ++row)
      if (std::abs(input[row] - middle) < half) inner.push_back(row);
  if (std::ssize(inner) < std::max(kFewestRows, series.values.rows() / 20)) return 1;
  for (size_t k = 0; k < inner.size(); k += 1 + inner.size() / kRows) rows.push_back(inner[k]);

  Matrix powers = Matrix::NullaryExpr(
      std::ssize(rows), kPowers, [&](Index k, Index p) { return std::pow((input[rows[k]] - middle) / half, p + 1); });
  powers.rowwise() -= Vector(powers.colwise().mean()).transpose();
  const Matrix spread = powers.transpose() * powers;
  double least = 1;
  for (int age = 0; age <= kLatestRow; ++age) {
    Matrix states = Matrix::NullaryExpr(powers.rows(), n, [&](Index k, Index i) {
      return deviation(problem.states[i], series.values(rows[k] - age, i)).value() / problem.states[i].box();
    });
    states.rowwise() -= Vector(states.colwise().mean()).transpose();
    const Matrix explained = powers.transpose() * states * solve_least_squares(states, powers);
    if (const auto ratio = solve_definite(spread + 1e-9 * spread(0, 0) * Matrix::Identity(kPowers, kPowers), explained))
      least = std::min(least, std::sqrt(std::max(0.0, 1 - eigenvalues(*ratio).real().maxCoeff())));
  }
  return least;
}

/// The Mahalanobis distance of z = 0, where the constant is the only linear term that is not 0.
double setpoint_distance(const Matrix& gram, int states) {
  const Vector mean = gram.col(0).segment(1, states) / gram(0, 0);
  const Matrix covariance = gram.block(1, 1, states, states) / gram(0, 0) - mean * mean.transpose();
  return std::sqrt(mean.dot(solve_least_squares(covariance, mean).col(0)) / states);
}

/// The rows of some of the last fold's windows, unweighted.
Matrix last_rows(const Program& program, const Windows& windows, const Series& series) {
  const Index all = std::ssize(windows.starts), fold = all / kFolds;
  Matrix rows = Matrix::Zero(std::min(kShownWindows, fold), program.width());
  Evaluator evaluate(program);
  std::vector<double> inputs;
  for (Index k = 0; k < rows.rows(); ++k)
    for (Index position = 0; position < windows.taps.rows(); ++position) {
      const Index row = windows.starts[all - fold + k * fold / rows.rows()] + position;
      inputs.clear();
      for (const auto [field, shift] : windows.reads)
        inputs.push_back(series.values(std::clamp<Index>(row + shift, 0, series.values.rows() - 1), field));
      for (const double tap : windows.taps.row(position)) inputs.push_back(tap);
      rows.row(k) += to_vector(evaluate(inputs));
    }
  return rows;
}

}  // namespace

Evidence gather_evidence(const Context& context, const Fit& fit, const Vocabulary& vocabulary,
                         const Structure& structure) {
  const Problem& problem = fit.problem;
  const Basis basis = vocabulary.basis(structure.terms);
  const Samples windows = fit.data->windows(fit.shape);
  const std::vector<Matrix> blocks = sum_windows(context, problem, basis, windows, kBlocks);
  std::vector<Matrix> pairs(kFolds);
  for (size_t k = 0; k < kFolds; ++k) pairs[k] = blocks[2 * k] + blocks[2 * k + 1];
  const Folds folds(std::move(pairs));
  const auto refit = [&](const Matrix& gram) {
    return make_model(problem, vocabulary, structure, fit_weights(structure, gram));
  };

  Evidence evidence;
  evidence.errors = held_out_errors(structure, folds);
  evidence.least_errors = evidence.errors.cwiseMin(structure.least_errors);
  evidence.offset = problem.box().cwiseProduct(fit_weights(structure, folds.total()).col(0));
  evidence.input_gains = input_gains(vocabulary, structure, folds, evidence.errors, problem.input_count());
  evidence.input_shares = input_shares(context, fit, vocabulary, windows);
  for (int j = 0; j < problem.input_count(); ++j)
    evidence.input_shares[j] =
        std::min(evidence.input_shares[j], share_beyond_feedback(problem, fit.data->series(), j));
  evidence.setpoint_distance = setpoint_distance(folds.total(), problem.state_count());

  evidence.resampled = {refit(sum(std::span(blocks).first(kFolds))), refit(sum(std::span(blocks).last(kFolds)))};
  for (int trial = 0; trial < kBootstraps; ++trial) {
    Matrix gram = Matrix::Zero(blocks[0].rows(), blocks[0].cols());
    for (int k = 0; k < kBlocks; ++k) gram += blocks[static_cast<int>((1 + uniform(0, trial, k)) / 2 * kBlocks)];
    evidence.resampled.push_back(refit(gram));
  }
  for (const int steps : {fit.shape.steps / 2, fit.shape.steps * 2}) {
    WindowShape shape = fit.shape;
    shape.steps = steps;
    const Samples others = fit.data->windows(shape);
    if (others.count >= windows.count / 4)
      evidence.rewindowed.push_back(refit(sum_windows(context, problem, basis, others, 1).front()));
  }

  const Matrix rows =
      last_rows(window_row(problem, basis, windows), std::get<Windows>(windows.source), fit.data->series());
  evidence.measured = rows.rightCols(problem.state_count()) * problem.box().asDiagonal();
  evidence.predicted = rows.leftCols(basis.size()) * fit_weights(structure, folds.rest(kFolds - 1)).transpose() *
                       problem.box().asDiagonal();
  for (int i = 0; i < problem.state_count(); ++i)
    if (structure.chosen[i].empty()) evidence.predicted.col(i) = evidence.measured.col(i);
  return evidence;
}

}  // namespace hjb
