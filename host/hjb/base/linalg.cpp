#include "hjb/base/linalg.hpp"

#include <Eigen/Dense>
#include <Eigen/SVD>
#include <cmath>
#include <unsupported/Eigen/MatrixFunctions>

namespace hjb {

std::optional<Matrix> solve_definite(const Matrix& a, const Matrix& b) {
  const Eigen::LLT<Matrix> factors(a);
  if (factors.info() != Eigen::Success) return {};
  return factors.solve(b);
}

bool factorise_in_place(Matrix& a, Index size) {
  Eigen::Ref<Matrix> corner = a.topLeftCorner(size, size);
  return Eigen::LLT<Eigen::Ref<Matrix>, Eigen::Upper>(corner).info() == Eigen::Success && !corner.diagonal().hasNaN();
}

void solve_in_place(const Matrix& u, Index size, Vector& b) {
  if (size == 0) return;
  const auto upper = u.topLeftCorner(size, size).triangularView<Eigen::Upper>();
  upper.transpose().solveInPlace(b.head(size));
  upper.solveInPlace(b.head(size));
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

// The structure-preserving doubling algorithm of Chu, Fan, Lin and Wang (2004): (A, S, P) for 2k steps follow from
// those for k steps.
Matrix iterate_riccati(const Matrix& a, const Matrix& s, const Matrix& q, int doublings) {
  Matrix transition = a;
  Matrix steering = s;
  Matrix p = q;
  for (int doubling = 0; doubling < doublings && p.allFinite(); ++doubling) {
    const Eigen::PartialPivLU<Matrix> factors(Matrix::Identity(a.rows(), a.rows()) + steering * p);
    const Matrix closed = factors.solve(transition);
    const Matrix growth = transition.transpose() * p * closed;
    steering += transition * factors.solve(steering) * transition.transpose();
    transition = transition * closed;
    p += (growth + growth.transpose()) / 2;
    if ((growth.diagonal().array().abs() <= 1e-12 * p.diagonal().array()).all()) break;
  }
  return p;
}

double spectral_radius(const Matrix& a) { return a.allFinite() ? eigenvalues(a).cwiseAbs().maxCoeff() : kInfinity; }

SingularValues singular_values(const Matrix& a) {
  const Eigen::JacobiSVD<Matrix, Eigen::ColPivHouseholderQRPreconditioner> svd(
      a, Eigen::ComputeThinU | Eigen::ComputeFullV);
  return {svd.matrixU(), svd.singularValues(), svd.matrixV()};
}

// The whole powers are summed one by one. For the fraction f, the sum is the binomial series f I + f (f - 1) / 2 D +
// ...
Matrix sum_of_powers(const Matrix& d, double steps) {
  constexpr int kTerms = 8;
  const Matrix identity = Matrix::Identity(d.rows(), d.cols());
  const auto whole = static_cast<Index>(steps + 1e-6);
  const double fraction = steps - static_cast<double>(whole);
  Matrix sum = 0 * identity;
  Matrix term = fraction * identity;
  for (int k = 1; k <= kTerms && fraction > 1e-6; ++k) {
    sum += term;
    term = term * d * (fraction - k) / (k + 1);
  }
  for (Index k = 0; k < whole; ++k) sum = identity + (identity + d) * sum;
  return sum;
}

}  // namespace hjb
