// Cholesky's method in place, for the small systems inside a step: unlike base/linalg.hpp, it never allocates.
#pragma once

#include <cmath>

#include "hjb/base/matrix.hpp"

namespace hjb::online {

/// Replaces the upper triangle of the leading `size` rows and columns by the U of A = U'U. False unless they are
/// positive definite.
inline bool factorise(Matrix& a, Index size) {
  for (Index j = 0; j < size; ++j) {
    for (Index i = 0; i <= j; ++i) {
      const double rest = a(i, j) - a.col(i).head(i).dot(a.col(j).head(i));
      if (i == j && !(rest > 0)) return false;
      a(i, j) = i == j ? std::sqrt(rest) : rest / a(i, i);
    }
  }
  return true;
}

/// Replaces the first `size` entries of b by the x of U'U x = b.
inline void substitute(const Matrix& u, Index size, Vector& b) {
  for (Index i = 0; i < size; ++i) b[i] = (b[i] - u.col(i).head(i).dot(b.head(i))) / u(i, i);
  for (Index i = size - 1; i >= 0; --i) b.head(i) -= (b[i] /= u(i, i)) * u.col(i).head(i);
}

}  // namespace hjb::online
