// One GPU, and what the operations on it share. All work goes to its default stream, so it runs in order.
#pragma once

#include <map>
#include <memory>

#include "compile_queue.hpp"
#include "hjb/backend/cuda.hpp"
#include "memory.hpp"

namespace hjb::gpu {

constexpr Index divide_up(Index count, Index step) { return (count + step - 1) / step; }

template <auto Destroy>
struct Destroyer {
  void operator()(auto* handle) const { Destroy(handle); }
};

template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

/// The code for one source.
struct Module {
  std::shared_future<std::string> image;
  Owned<cudaLibrary_t, cudaLibraryUnload> library;
  bool is_trusted = false;  // it has agreed with the CPU on this card, now or in an earlier run
};

class Device {
 public:
  /// As make_cuda_backend.
  Device(int local_rank, int local_size);

  GpuShape shape() const;
  /// This rank's part of what is free, within $HJB_GPU_MEMORY.
  double free_bytes() const;

  /// CUDA keeps a current GPU for each thread, so every operation starts with this.
  void select() const { HJB_CHECK(cudaSetDevice(number)); }

  /// The numbers in a full chunk of stored rows or paths. It does not depend on the memory that is free, because the
  /// order of a sum depends on it.
  Index chunk_size() const;

  // The libraries take long to start, so each waits for its first use.
  cublasHandle_t blas();
  cusolverDnHandle_t solver();

  /// Starts compiling `source` in the background, unless it has been asked for before. The module stays.
  Module& compile(const std::string& source);
  /// Waits for the compiler.
  cudaLibrary_t load(Module& module);
  void trust(Module& module);
  /// The time spent waiting in `load`.
  double compile_seconds() const { return compile_seconds_; }

  const int number;
  const cudaDeviceProp properties;
  Buffer chunk, nodes, sums;  // the large workspaces, which one operation uses at a time

 private:
  std::string trust_key(const Module& module) const;

  int sharers_;          // the ranks on this card
  double memory_bytes_;  // that this rank plans for
  Cache cache_;
  CompileQueue queue_;
  double compile_seconds_ = 0;
  std::map<std::string, Module> modules_;  // by source
  Owned<cublasHandle_t, cublasDestroy> blas_;
  Owned<cusolverDnHandle_t, cusolverDnDestroy> solver_;
};

}  // namespace hjb::gpu
