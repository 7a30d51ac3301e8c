// The back end that every machine has: threads and SIMD.
#pragma once

#include "hjb/backend/backend.hpp"

namespace hjb {

/// The instruction sets that this machine has, widest first.
std::vector<std::string> simd_levels();

/// `threads` = 0 uses every core that the process may run on. `simd_level` is an index into `simd_levels()`.
std::unique_ptr<Backend> make_cpu_backend(int threads = 0, int simd_level = 0);

/// What an Evaluator gives for each row of `inputs`, to rounding, but with SIMD and threads. Both tables are row-major.
void evaluate_rows(const Program& program, std::span<const double> inputs, std::span<double> outputs);

}  // namespace hjb
