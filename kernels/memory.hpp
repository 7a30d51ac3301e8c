// Device memory.
#pragma once

#include <string>

#include "check.hpp"
#include "hjb/base/error.hpp"
#include "hjb/base/matrix.hpp"

namespace hjb::gpu {

/// What this process's buffers hold, and the most that they have held at once.
size_t held_buffer_bytes();
size_t peak_buffer_bytes();

/// `need` says what was wanted, such as "3.2 GB more is needed".
MachineError out_of_memory(const std::string& need);

/// Memory that only grows, so that a loop stops allocating after its first pass.
class Buffer {
 public:
  Buffer() = default;
  ~Buffer() { release(); }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  /// Room for `count` values. Earlier contents and pointers are lost.
  template <class T = double>
  T* reserve(Index count) {
    return static_cast<T*>(reserve_bytes(count * sizeof(T)));
  }

  template <class T>
  T* upload(const T* values, Index count) {
    T* const copy = reserve<T>(count);
    if (count > 0) HJB_CHECK(cudaMemcpy(copy, values, count * sizeof(T), cudaMemcpyHostToDevice));
    return copy;
  }

  /// For a vector or a matrix.
  auto* upload(const auto& array) { return upload(array.data(), static_cast<Index>(array.size())); }

  double* zeros(Index count);

 private:
  void* reserve_bytes(size_t bytes);
  void release() noexcept;

  void* memory_ = nullptr;
  size_t bytes_ = 0;
};

/// Fills a vector or a matrix, once all earlier work on the device is done.
template <class T>
void download(const T* values, auto& array) {
  if (array.size() > 0) HJB_CHECK(cudaMemcpy(array.data(), values, array.size() * sizeof(T), cudaMemcpyDeviceToHost));
}

}  // namespace hjb::gpu
