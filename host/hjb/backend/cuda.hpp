// The way to the CUDA back end. It is a plugin, loaded when it is wanted, so that hjb starts fast and runs without
// CUDA.
#pragma once

#include "hjb/backend/backend.hpp"

namespace hjb {

/// Uses GPU number `device` modulo the number of GPUs. Throws MachineError that says why there is no usable one.
std::unique_ptr<Backend> make_cuda_backend(int device = 0);

}  // namespace hjb
