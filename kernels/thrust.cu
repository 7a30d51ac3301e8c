#include "thrust.hpp"

#include <thrust/device_free.h>
#include <thrust/device_malloc.h>
#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/system_error.h>

#include <new>
#include <string>

#include "hjb/base/error.hpp"

namespace hjb::gpu {
namespace {

// Thrust's own reductions leave the order of a sum open, so here a thread makes each sum alone.

struct AddPartials {
  double* partials;
  long long size;
  int count;

  __host__ __device__ void operator()(long long entry) const {
    double sum = 0;
    for (int k = 0; k < count; ++k) sum += partials[k * size + entry];
    partials[entry] = sum;
  }
};

struct AddWindows : WindowSums {
  __host__ __device__ void operator()(long long entry) const {
    const long long window = entry % windows, column = entry / windows;
    const double* const outputs = nodes + column % width * positions * windows + window;
    double sum = 0;
    for (long long position = column / width; position < positions; position += groups)
      sum += outputs[position * windows];
    rows[column * pitch + window] = weights[window] * sum;
  }
};

template <class Work>
void for_each_entry(long long count, Work work) {
  try {
    thrust::for_each_n(thrust::device, thrust::counting_iterator<long long>(0), count, work);
  } catch (const thrust::system_error& error) {
    throw MachineError(std::string("the GPU failed: ") + error.what());
  }
}

}  // namespace

void* allocate_bytes(size_t count) {
  try {
    return thrust::device_malloc(count).get();
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

void free_bytes(void* memory) noexcept {
  try {
    thrust::device_free(thrust::device_ptr<void>(memory));
  } catch (const thrust::system_error&) {
    // Freeing fails only once the device has failed, and that is reported where it happened.
  }
}

void add_partials(double* partials, long long size, int count) {
  for_each_entry(size, AddPartials{partials, size, count});
}

void add_windows(const WindowSums& sums) { for_each_entry(sums.windows * sums.groups * sums.width, AddWindows{sums}); }

}  // namespace hjb::gpu
