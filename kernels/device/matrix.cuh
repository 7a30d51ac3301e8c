// A wide actor's matrix products, as loops. Written out, they would overflow the instruction cache.
#pragma once

namespace hjb::gpu {

/// sums += weights * vector, for column-major weights.
template <int Columns, int Rows>
__device__ __forceinline__ void add_product(const double* weights, const double* vector, double (&sums)[Rows]) {
#pragma unroll 2
  for (int column = 0; column < Columns; ++column) {
#pragma unroll
    for (int row = 0; row < Rows; ++row) sums[row] = fma(weights[column * Rows + row], vector[column], sums[row]);
  }
}

}  // namespace hjb::gpu
