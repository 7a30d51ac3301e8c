// Linear systems, by cuSOLVER.
#pragma once

#include "device.hpp"

namespace hjb::gpu {

class Solver {
 public:
  explicit Solver(Device& device) : device_(device) {}

  /// As Backend::solve. Cholesky reads the lower triangle.
  std::optional<Vector> solve(const Matrix& a, const Vector& b, bool definite);

 private:
  /// In device memory. A method overwrites a with its factors and b with x, and returns whether it could.
  struct System {
    int n;
    double *a, *b;
    int* info;
  };

  bool by_cholesky(const System& system);
  bool by_lu(const System& system);
  double* workspace(int size) { return workspace_.reserve(std::max(size, 1)); }

  Device& device_;
  Buffer right_, info_, pivots_, workspace_;
};

}  // namespace hjb::gpu
