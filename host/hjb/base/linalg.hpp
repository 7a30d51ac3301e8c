// Dense factorisations. They live in one file because Eigen's are slow to compile.
#pragma once

#include <optional>

#include "hjb/base/matrix.hpp"

namespace hjb {

/// Solves A X = B by Cholesky. Empty unless A is positive definite.
std::optional<Matrix> solve_definite(const Matrix& a, const Matrix& b);

/// Solves A X = B by pivoted LU. Empty if A is singular.
std::optional<Matrix> solve_general(const Matrix& a, const Matrix& b);

/// The shortest X that minimises |A X - B|.
Matrix solve_least_squares(const Matrix& a, const Matrix& b);

Eigen::VectorXcd eigenvalues(const Matrix& a);

/// The largest real part of an eigenvalue: negative if dx/dt = A x is stable.
double growth_rate(const Matrix& a);

Matrix exponential(const Matrix& a);

/// The P of A'P + PA - P S P + Q = 0 that makes A - S P stable, if there is one. S = B R^-1 B'; with S = 0 this is
/// Lyapunov's equation.
std::optional<Matrix> solve_riccati(const Matrix& a, const Matrix& s, const Matrix& q);

}  // namespace hjb
