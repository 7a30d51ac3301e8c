// Dense factorisations. They live in one file because Eigen's are slow to compile.
#pragma once

#include <optional>

#include "hjb/base/matrix.hpp"

namespace hjb {

/// Solves A X = B by Cholesky. Empty unless A is positive definite.
std::optional<Matrix> solve_definite(const Matrix& a, const Matrix& b);

/// Cholesky's method for loops that must not allocate, on the leading `size` rows and columns. The first replaces the
/// upper triangle by the U of A = U'U, and is false unless A is positive definite. The second replaces b by the x of
/// U'U x = b.
bool factorise_in_place(Matrix& a, Index size);
void solve_in_place(const Matrix& u, Index size, Vector& b);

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

/// The P of P = Q + A'P (I + S P)^-1 A after 2^`doublings` steps from 0, or sooner if it has converged.
/// S = B R^-1 B' gives the sampled regulator, and A' with S = C' R^-1 C gives Kalman's covariance.
Matrix iterate_riccati(const Matrix& a, const Matrix& s, const Matrix& q, int doublings);

/// The largest modulus of an eigenvalue: below 1 if x[k + 1] = A x[k] is stable.
double spectral_radius(const Matrix& a);

/// A = U diag(values) V', with the values falling. V is square.
struct SingularValues {
  Matrix u;
  Vector values;
  Matrix v;
};
SingularValues singular_values(const Matrix& a);

/// I + (I + D) + (I + D)^2 + ..., for a number of terms that need not be whole. If x[k + 1] - x[k] = D x[k] + c, then x
/// moves by this times (D x + c) in so many steps.
Matrix sum_of_powers(const Matrix& d, double steps);

}  // namespace hjb
