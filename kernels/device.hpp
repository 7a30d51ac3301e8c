// One GPU, and what the operations on it share. All work goes to its default stream, so it runs in order.
#pragma once

#include <memory>

#include "compiler.hpp"
#include "memory.hpp"
#include "source.hpp"

namespace hjb::gpu {

constexpr Index divide_up(Index count, Index step) { return (count + step - 1) / step; }

class Device {
 public:
  /// Takes GPU `wanted` modulo the number of GPUs. Throws MachineError that says why there is no usable one.
  explicit Device(int wanted);

  /// CUDA keeps a current GPU for each thread, so every operation starts with this.
  void select() const { HJB_CHECK(cudaSetDevice(number)); }

  /// The numbers in a full chunk of stored rows or paths. It does not depend on the memory that is free, because the
  /// order of a sum depends on it.
  Index chunk_size() const;

  // The libraries take long to start, so each waits for its first use.
  cublasHandle_t blas();
  cusolverDnHandle_t solver();

  const int number;
  const cudaDeviceProp properties;
  Compiler compiler;
  double compile_seconds = 0;
  Buffer chunk, nodes, sums;  // the large workspaces, which one operation uses at a time

 private:
  std::unique_ptr<cublasContext, decltype(&cublasDestroy)> blas_{nullptr, cublasDestroy};
  std::unique_ptr<cusolverDnContext, decltype(&cusolverDnDestroy)> solver_{nullptr, cusolverDnDestroy};
};

/// A generated kernel, compiled and loaded.
class Kernel {
 public:
  Kernel(Device& device, KernelSource source, int shared_bytes = 0);

  /// Sets the parameters for the launches that follow.
  void bind(const Vector& parameters) const;

  /// The `arguments` must have exactly the types that the kernel declares.
  void launch(Index blocks, int threads, auto... arguments) const {
    void* addresses[] = {&arguments...};
    if (blocks > 0)
      HJB_CHECK(cudaLaunchKernel(kernel_, dim3(blocks), dim3(threads), addresses, shared_bytes_, nullptr));
  }

 private:
  KernelSource source_;
  int shared_bytes_;
  std::unique_ptr<std::remove_pointer_t<cudaLibrary_t>, decltype(&cudaLibraryUnload)> library_{nullptr,
                                                                                               cudaLibraryUnload};
  cudaKernel_t kernel_ = nullptr;
  void* values_ = nullptr;
};

}  // namespace hjb::gpu
