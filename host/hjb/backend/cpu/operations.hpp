// What the CPU back end is made of. Results do not depend on the number of threads.
#pragma once

#include "hjb/backend/backend.hpp"
#include "hjb/backend/cpu/simd.hpp"

namespace hjb::cpu {

/// The instruction sets that this machine has, widest first.
std::vector<const Simd*> supported_simd();

std::unique_ptr<Gram> make_gram(const Program& row, const Simd& simd, int threads);
std::unique_ptr<Rollouts> make_rollouts(const Recurrence& recurrence, const Simd& simd, int threads);

/// Solves A x = b for a symmetric A. Empty unless A is positive definite.
std::optional<Vector> solve_by_cholesky(const Matrix& a, const Vector& b, const Simd& simd, int threads);

}  // namespace hjb::cpu
