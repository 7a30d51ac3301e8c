// Plain loops over the one-point Evaluator, for the back ends to be compared with.
#pragma once

#include "hjb/backend/backend.hpp"
#include "hjb/base/philox.hpp"

namespace hjb::test {

inline Matrix random_matrix(Index rows, Index columns, std::uint64_t seed = 7, Index first = 0) {
  return Matrix::NullaryExpr(rows, columns, [&](Index i, Index j) { return uniform(seed, first + i, j); });
}

inline Matrix evaluate(const Program& program, const Matrix& inputs, const Vector& parameters = {}) {
  Evaluator evaluator(program);
  evaluator.set_parameters(as_span(parameters));
  Matrix outputs(inputs.rows(), program.width());
  for (Index i = 0; i < inputs.rows(); ++i) outputs.row(i) = to_vector(evaluator(as_span(Vector(inputs.row(i)))));
  return outputs;
}

/// Whether each entry is within `tolerance` times 1 + its size. Infinities and NaN must be in the same places.
inline bool agree(const Matrix& found, const Matrix& expected, double tolerance) {
  if (found.rows() != expected.rows() || found.cols() != expected.cols()) return false;
  for (Index k = 0; k < found.size(); ++k) {
    const double a = found(k), b = expected(k);
    const bool is_close = std::isfinite(b) && std::abs(a - b) <= tolerance * (1 + std::abs(b));
    if (!is_close && a != b && !(std::isnan(a) && std::isnan(b))) return false;
  }
  return true;
}

}  // namespace hjb::test
