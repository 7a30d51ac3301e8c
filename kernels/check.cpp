#include "check.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"
#include "memory.hpp"

namespace hjb::gpu {
namespace {

[[noreturn]] void fail(std::string_view call, std::string_view reason, bool for_memory) {
  const std::string_view function = call.substr(0, call.find('('));
  if (for_memory) throw out_of_memory(text("{} needs more", function));
  cudaGetLastError();  // clears it, or Thrust would report it again as its own
  throw MachineError(text("the GPU failed in {}: {}", function, reason));
}

}  // namespace

void check(cudaError_t status, std::string_view call) {
  if (status != cudaSuccess) fail(call, cudaGetErrorString(status), status == cudaErrorMemoryAllocation);
}

void check(cublasStatus_t status, std::string_view call) {
  if (status != CUBLAS_STATUS_SUCCESS) fail(call, cublasGetStatusString(status), status == CUBLAS_STATUS_ALLOC_FAILED);
}

void check(cusolverStatus_t status, std::string_view call) {
  if (status != CUSOLVER_STATUS_SUCCESS)
    fail(call, text("cuSOLVER status {}", static_cast<int>(status)), status == CUSOLVER_STATUS_ALLOC_FAILED);
}

}  // namespace hjb::gpu
