#include "solve.hpp"

#include <array>

namespace hjb::gpu {
namespace {

/// Whether the last call that wrote its `info` here succeeded.
bool succeeded(const int* info) {
  std::array<int, 1> code{};
  download(info, code);
  return code[0] == 0;
}

/// A stable factorisation leaves a residual of the size of rounding, however ill-conditioned the system is.
void check_residual(const Matrix& a, const Vector& x, const Vector& b, bool definite) {
  constexpr double kTolerance = 1e-8;
  const Vector product = definite ? Vector(a.selfadjointView<Eigen::Lower>() * x) : Vector(a * x);
  if ((product - b).norm() > kTolerance * (a.norm() * x.norm() + b.norm()))
    throw MachineError("cuSOLVER is wrong: its answer does not solve the system");
}

}  // namespace

std::optional<Vector> Solver::solve(const Matrix& a, const Vector& b, bool definite) {
  if (b.size() == 0) return b;
  if (!definite && !a.allFinite()) return {};  // cuSOLVER promises nothing of its pivots then
  device_.select();
  const int n = static_cast<int>(b.size());
  const System system{n, device_.sums.upload(a), right_.upload(b), info_.reserve<int>(1)};
  if (!(definite ? by_cholesky(system) : by_lu(system))) return {};
  Vector x(n);
  download(system.b, x);
  if (!x.allFinite()) return {};
  check_residual(a, x, b, definite);
  return x;
}

bool Solver::by_cholesky(const System& system) {
  const auto [n, a, b, info] = system;
  cusolverDnHandle_t solver = device_.solver();
  int size = 0;
  HJB_CHECK(cusolverDnDpotrf_bufferSize(solver, CUBLAS_FILL_MODE_LOWER, n, a, n, &size));
  HJB_CHECK(cusolverDnDpotrf(solver, CUBLAS_FILL_MODE_LOWER, n, a, n, workspace(size), size, info));
  if (!succeeded(info)) return false;
  HJB_CHECK(cusolverDnDpotrs(solver, CUBLAS_FILL_MODE_LOWER, n, 1, a, n, b, n, info));
  return true;
}

bool Solver::by_lu(const System& system) {
  const auto [n, a, b, info] = system;
  cusolverDnHandle_t solver = device_.solver();
  int* const pivots = pivots_.reserve<int>(n);
  int size = 0;
  HJB_CHECK(cusolverDnDgetrf_bufferSize(solver, n, n, a, n, &size));
  HJB_CHECK(cusolverDnDgetrf(solver, n, n, a, n, workspace(size), pivots, info));
  if (!succeeded(info)) return false;
  HJB_CHECK(cusolverDnDgetrs(solver, CUBLAS_OP_N, n, 1, a, n, pivots, b, n, info));
  return true;
}

}  // namespace hjb::gpu
