#include "hjb/base/linalg.hpp"

#include <Eigen/Dense>
#include <cmath>
#include <unsupported/Eigen/MatrixFunctions>

namespace hjb {

std::optional<Matrix> solve_definite(const Matrix& a, const Matrix& b) {
  const Eigen::LLT<Matrix> factors(a);
  if (factors.info() != Eigen::Success) return {};
  return factors.solve(b);
}

std::optional<Matrix> solve_general(const Matrix& a, const Matrix& b) {
  Matrix x = a.partialPivLu().solve(b);
  if (!x.allFinite()) return {};
  return x;
}

Matrix solve_least_squares(const Matrix& a, const Matrix& b) { return a.completeOrthogonalDecomposition().solve(b); }

Eigen::VectorXcd eigenvalues(const Matrix& a) { return a.eigenvalues(); }

double growth_rate(const Matrix& a) { return a.allFinite() ? eigenvalues(a).real().maxCoeff() : kInfinity; }

Matrix exponential(const Matrix& a) { return a.exp(); }

// Roberts's method: Newton's iteration, with determinant scaling, finds the sign of the Hamiltonian matrix, and
// [I; P] spans the null space of sign + I.
std::optional<Matrix> solve_riccati(const Matrix& a, const Matrix& s, const Matrix& q) {
  const Index n = a.rows();
  const double balance = s.norm() > 0 && q.norm() > 0 ? std::sqrt(q.norm() / s.norm()) : 1;
  Matrix sign(2 * n, 2 * n);
  sign << a, -s * balance, -q / balance, -a.transpose();
  for (int iteration = 0; iteration < 100 && sign.allFinite(); ++iteration) {
    const Eigen::PartialPivLU<Matrix> factors(sign);
    const double scale = std::exp(factors.matrixLU().diagonal().array().abs().log().mean());
    const Matrix previous = sign;
    sign = (previous / scale + scale * Matrix(factors.inverse())) / 2;
    if ((sign - previous).norm() <= 1e-13 * sign.norm()) break;
  }
  if (!sign.allFinite()) return {};
  sign.diagonal().array() += 1;
  const Matrix half = -balance / 2 * solve_least_squares(sign.rightCols(n), sign.leftCols(n));
  Matrix p = half + half.transpose();
  const Matrix drift = p * a, pull = s * p;
  const Matrix residual = drift + drift.transpose() - p * pull + q;
  if (!(residual.norm() <= 1e-6 * (drift.norm() + q.norm())) || growth_rate(a - pull) >= 0) return {};
  return p;
}

}  // namespace hjb
