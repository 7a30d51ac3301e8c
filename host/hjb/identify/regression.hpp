// Least squares from sums of products alone. A Gram matrix here is [X Y]'[X Y]: regressors X, then targets Y.
#pragma once

#include <vector>

#include "hjb/base/matrix.hpp"

namespace hjb {

using Columns = std::vector<Index>;

/// The weights of `columns` that best give the column `target`.
Vector regress(const Matrix& gram, const Columns& columns, Index target);

/// The sum of squared errors of those weights on the rows behind `gram`.
double squared_error(const Matrix& gram, const Columns& columns, const Vector& weights, Index target);

/// A column that stepwise regression may take. It must cut the squared error by this share to be worth its place.
struct Candidate {
  Index column;
  double price;
};

/// `forced`, then the candidates that are worth their price, by forward and backward steps.
Columns select_columns(const Matrix& gram, const Columns& forced, const std::vector<Candidate>& candidates,
                       Index target);

inline constexpr int kFolds = 5;

/// The Gram matrices of contiguous parts of the rows.
class Folds {
 public:
  explicit Folds(std::vector<Matrix> parts);

  const Matrix& total() const { return total_; }
  const std::vector<Matrix>& parts() const { return parts_; }
  /// Without part k.
  const Matrix& rest(size_t k) const { return rests_[k]; }

  /// The squared error on each part when the others choose the columns and their weights, over the target's square.
  double held_out_error(const Columns& forced, const std::vector<Candidate>& candidates, Index target) const;

 private:
  std::vector<Matrix> parts_, rests_;
  Matrix total_;
};

/// The weights of all other columns for each of the last `targets`.
Matrix regress_last(const Matrix& gram, Index targets);

}  // namespace hjb
