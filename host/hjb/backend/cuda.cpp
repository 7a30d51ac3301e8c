#include "hjb/backend/cuda.hpp"

#include "hjb/backend/plugin.hpp"

namespace hjb {

std::unique_ptr<GpuBackend> make_cuda_backend(int local_rank, int local_size) {
  const auto make = plugin_function<GpuBackend*(int, int)>("cuda", "hjb_make_cuda_backend");
  return std::unique_ptr<GpuBackend>(make(local_rank, local_size));
}

}  // namespace hjb
