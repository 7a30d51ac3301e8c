// The back end that every machine has: threads and SIMD.
#pragma once

#include "hjb/backend/backend.hpp"

namespace hjb {

/// `threads` = 0 uses every core that the process may run on.
std::unique_ptr<Backend> make_cpu_backend(int threads = 0);

}  // namespace hjb
