// Failed calls to CUDA's libraries, as MachineError.
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cusolverDn.h>

#include <string_view>

#define HJB_CHECK(call) ::hjb::gpu::check(call, #call)

namespace hjb::gpu {

void check(cudaError_t status, std::string_view call);
void check(cublasStatus_t status, std::string_view call);
void check(cusolverStatus_t status, std::string_view call);

}  // namespace hjb::gpu
