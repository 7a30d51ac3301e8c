// One GPU, and what the operations on it share. All work goes to its default stream, so it runs in order.
#pragma once

#include <map>
#include <memory>

#include "compiler.hpp"
#include "memory.hpp"
#include "source.hpp"

namespace hjb::gpu {

constexpr Index divide_up(Index count, Index step) { return (count + step - 1) / step; }

template <auto Destroy>
struct Destroyer {
  void operator()(auto* handle) const { Destroy(handle); }
};

template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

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

  /// The code for `source`, which is compiled and loaded once and then stays.
  cudaLibrary_t load(const std::string& source);
  double compile_seconds() const { return compile_seconds_; }

  const int number;
  const cudaDeviceProp properties;
  Buffer chunk, nodes, sums;  // the large workspaces, which one operation uses at a time

 private:
  Compiler compiler_;
  double compile_seconds_ = 0;
  std::map<std::string, Owned<cudaLibrary_t, cudaLibraryUnload>> libraries_;  // by source
  Owned<cublasHandle_t, cublasDestroy> blas_;
  Owned<cusolverDnHandle_t, cusolverDnDestroy> solver_;
};

/// A generated kernel, compiled and loaded.
class Kernel {
 public:
  Kernel(Device& device, KernelSource source, int shared_bytes = 0);

  /// Sets the constants and parameters. Kernels with the same source share them, so each operation starts with this.
  void bind(const Vector& parameters) const;

  /// The `arguments` must have exactly the types that the kernel declares.
  void launch(Index blocks, int threads, auto... arguments) const {
    void* addresses[] = {static_cast<void*>(&arguments)...};
    if (blocks > 0)
      HJB_CHECK(cudaLaunchKernel(kernel_, dim3(blocks), dim3(threads), addresses, shared_bytes_, nullptr));
  }

 private:
  KernelSource source_;
  int shared_bytes_;
  cudaKernel_t kernel_ = nullptr;
  void* values_ = nullptr;
};

}  // namespace hjb::gpu
