#include "hjb/backend/cuda.hpp"

#include "hjb/backend/plugin.hpp"

namespace hjb {

std::unique_ptr<Backend> make_cuda_backend(int device) {
  return std::unique_ptr<Backend>(plugin_function<Backend*(int)>("cuda", "hjb_make_cuda_backend")(device));
}

}  // namespace hjb
