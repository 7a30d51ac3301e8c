// A generated kernel, from its source to a launch that can be trusted.
#pragma once

#include "device.hpp"
#include "source.hpp"

namespace hjb::gpu {

class Kernel {
 public:
  /// Starts compiling it in the background.
  Kernel(Device& device, KernelSource source, int shared_bytes = 0);

  bool is_compiled() const;

  /// Waits for the compiler, and sets the constants and parameters. Kernels with the same source share them, so each
  /// operation starts with this.
  void bind(const Vector& parameters);

  /// The `arguments` must have exactly the types that the kernel declares.
  void launch(Index blocks, int threads, auto... arguments) const {
    void* addresses[] = {static_cast<void*>(&arguments)...};
    if (blocks > 0)
      HJB_CHECK(cudaLaunchKernel(kernel_, dim3(blocks), dim3(threads), addresses, shared_bytes_, nullptr));
  }

  /// Calls `compare(name)`, one of those in cross_check.hpp, unless this code has already agreed with the CPU on this
  /// card. The kernel is bound.
  void check_once(auto compare) {
    if (!module_.is_trusted && compare(source_.name)) device_.trust(module_);
  }

 private:
  Device& device_;
  KernelSource source_;
  Module& module_;
  int shared_bytes_;
  cudaKernel_t kernel_ = nullptr;
  void* values_ = nullptr;
};

}  // namespace hjb::gpu
