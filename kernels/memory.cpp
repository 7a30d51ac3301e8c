#include "memory.hpp"

#include <algorithm>
#include <atomic>

#include "hjb/base/text.hpp"
#include "thrust.hpp"

namespace hjb::gpu {
namespace {

std::atomic<size_t> held = 0, peak_held = 0;

}  // namespace

size_t held_buffer_bytes() { return held; }
size_t peak_buffer_bytes() { return peak_held; }

MachineError out_of_memory(const std::string& need) {
  size_t free = 0, total = 0;
  const cudaError_t status = cudaMemGetInfo(&free, &total);
  cudaGetLastError();
  const std::string state = status == cudaSuccess
                                ? text("{} of its {} is free", bytes_in_words(free), bytes_in_words(total))
                                : cudaGetErrorString(status);
  return MachineError(text("the GPU is out of memory: {} ({}). Free the GPU, or use the CPU back end", need, state));
}

double* Buffer::zeros(Index count) {
  double* const values = reserve(count);
  if (count > 0) HJB_CHECK(cudaMemset(values, 0, count * sizeof(double)));
  return values;
}

void* Buffer::reserve_bytes(size_t bytes) {
  if (bytes <= bytes_) return memory_;
  release();
  memory_ = allocate_bytes(bytes);
  if (memory_ == nullptr) throw out_of_memory(text("{} more is needed", bytes_in_words(bytes)));
  bytes_ = bytes;
  peak_held = std::max<size_t>(peak_held, held += bytes);
  return memory_;
}

void Buffer::release() noexcept {
  if (memory_ != nullptr) free_bytes(memory_);
  held -= bytes_;
  memory_ = nullptr;
  bytes_ = 0;
}

}  // namespace hjb::gpu
