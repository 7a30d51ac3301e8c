#include "hjb/identify/regression.hpp"

#include <algorithm>
#include <cmath>

#include "hjb/base/linalg.hpp"

namespace hjb {
namespace {

constexpr double kRidge = 1e-11;      // of the diagonal: enough to survive columns that repeat each other
constexpr double kErrorFloor = 1e-7;  // of the target's square: no plant needs a closer fit
constexpr Index kMostChosen = 60;     // beyond the forced columns

Matrix regularised(const Matrix& gram, const Columns& columns) {
  Matrix block = gram(columns, columns);
  block.diagonal() = block.diagonal().array() * (1 + kRidge) + 1e-300;
  return block;
}

/// Adds the best candidate while one is worth its price, by growing a Cholesky factor a column at a time.
Columns step_forward(const Matrix& gram, const Columns& start, const std::vector<Candidate>& candidates, Index target,
                     Index most) {
  Columns pool = start, chosen;
  for (const Candidate& candidate : candidates) pool.push_back(candidate.column);
  const Vector length = gram.diagonal()(pool);
  Vector spare = length, overlap = gram(pool, target);  // of each column, and with the target, beyond those chosen
  Matrix factor(pool.size(), most);
  double error = gram(target, target) * (1 + kErrorFloor);
  const auto is_new = [&](Index k) { return spare[k] > 1e-9 * length[k]; };
  const auto take = [&](Index k) {
    const Index size = std::ssize(chosen);
    chosen.push_back(pool[k]);
    factor.col(size).setZero();
    if (!is_new(k)) return;
    const double pivot = std::sqrt(spare[k]), along = overlap[k] / pivot;
    factor.col(size) = (gram(pool, pool[k]) - factor.leftCols(size) * factor.row(k).head(size).transpose()) / pivot;
    spare -= factor.col(size).cwiseAbs2();
    overlap -= along * factor.col(size);
    error -= along * along;
  };
  for (Index k = 0; k < std::ssize(start); ++k) take(k);
  while (std::ssize(chosen) < most) {
    Index best = -1;
    double best_worth = 1;
    for (Index k = std::ssize(start); k < std::ssize(pool); ++k) {
      const double worth =
          is_new(k) ? overlap[k] * overlap[k] / spare[k] / error / candidates[k - start.size()].price : 0;
      if (!(worth > best_worth)) continue;
      best = k;
      best_worth = worth;
    }
    if (best < 0) break;
    take(best);
  }
  return chosen;
}

/// Drops the chosen candidates that later ones have made needless.
Columns step_backward(const Matrix& gram, Columns chosen, Index forced, const std::vector<Candidate>& candidates,
                      Index target) {
  const Index size = std::ssize(chosen);
  const std::optional<Matrix> solved = solve_definite(regularised(gram, chosen), Matrix::Identity(size, size));
  if (!solved) return chosen;
  Matrix inverse = *solved;
  Vector weights = regress(gram, chosen, target), prices(size);
  for (Index k = forced; k < size; ++k) prices[k] = std::ranges::find(candidates, chosen[k], &Candidate::column)->price;
  for (double error = squared_error(gram, chosen, weights, target) + kErrorFloor * gram(target, target);;) {
    const auto loss = [&](Index k) { return weights[k] * weights[k] / inverse(k, k); };
    Index worst = -1;
    double least_worth = 1;
    for (Index k = forced; k < size; ++k)
      if (const double worth = loss(k) / error / prices[k]; chosen[k] >= 0 && worth < least_worth) {
        worst = k;
        least_worth = worth;
      }
    if (worst < 0) break;
    error += loss(worst);
    const Vector column = inverse.col(worst);
    weights -= column * (weights[worst] / column[worst]);
    inverse -= column * column.transpose() / column[worst];
    chosen[worst] = -1;
  }
  std::erase(chosen, -1);
  return chosen;
}

}  // namespace

Vector regress(const Matrix& gram, const Columns& columns, Index target) {
  return solve_definite(regularised(gram, columns), gram(columns, target))
      .value_or(Matrix::Zero(std::ssize(columns), 1));
}

double squared_error(const Matrix& gram, const Columns& columns, const Vector& weights, Index target) {
  const Matrix block = gram(columns, columns);
  return std::max(0.0, gram(target, target) + weights.dot(block * weights - 2 * gram(columns, target)));
}

Columns select_columns(const Matrix& gram, const Columns& forced, const std::vector<Candidate>& candidates,
                       Index target) {
  Columns chosen = forced;
  for (int round = 0; round < 2 && !candidates.empty(); ++round) {
    chosen = step_forward(gram, chosen, candidates, target, std::ssize(forced) + kMostChosen);
    chosen = step_backward(gram, chosen, std::ssize(forced), candidates, target);
  }
  return chosen;
}

Folds::Folds(std::vector<Matrix> parts) : parts_(std::move(parts)), total_(parts_.front()) {
  for (size_t k = 1; k < parts_.size(); ++k) total_ += parts_[k];
  for (const Matrix& part : parts_) rests_.emplace_back(total_ - part);
}

double Folds::held_out_error(const Columns& forced, const std::vector<Candidate>& candidates, Index target) const {
  double error = 0;
  for (size_t k = 0; k < parts_.size(); ++k) {
    const Columns columns = select_columns(rests_[k], forced, candidates, target);
    error += squared_error(parts_[k], columns, regress(rests_[k], columns, target), target);
  }
  return total_(target, target) > 0 ? error / total_(target, target) + kErrorFloor : 1;
}

Matrix regress_last(const Matrix& gram, Index targets) {
  const Index size = gram.rows() - targets;
  Matrix normal = gram.topLeftCorner(size, size);
  normal.diagonal() = normal.diagonal().array() * (1 + 1e-10) + 1e-300;
  return solve_definite(normal, gram.topRightCorner(size, targets)).value_or(Matrix::Zero(size, targets));
}

}  // namespace hjb
