#include "hjb/backend/cuda.hpp"

#include "hjb/base/error.hpp"

namespace hjb {

std::unique_ptr<Backend> make_cuda_backend(int /*device*/) { throw MachineError("this hjb was built without CUDA"); }

}  // namespace hjb
