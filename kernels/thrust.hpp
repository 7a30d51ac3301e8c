// All that is done with Thrust, and so all that nvcc compiles. Pointers are to device memory.
#pragma once

#include <cstddef>

namespace hjb::gpu {

/// Null if there is no room.
void* allocate_bytes(size_t count);
void free_bytes(void* memory) noexcept;

/// Adds `count` consecutive arrays of `size` numbers into the first, in a fixed order.
void add_partials(double* partials, long long size, int count);

/// The sums over the nodes of some windows, as `Windows` defines them.
struct WindowSums {
  const double* nodes;  // `width` columns; position j of window w is row j * windows + w
  const double* weights;
  long long windows, positions;
  int width, groups;
  double* rows;  // the result: a row a window, `groups` * `width` columns
  long long pitch;
};

void add_windows(const WindowSums& sums);

}  // namespace hjb::gpu
