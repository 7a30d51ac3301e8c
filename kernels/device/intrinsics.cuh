// What only a GPU can do.
#pragma once

namespace hjb::gpu {

/// The block's dynamic shared memory.
__device__ __forceinline__ double* shared_memory() {
  extern __shared__ __align__(16) double memory[];
  return memory;
}

// The FP64 tensor instructions, D += A B, with their operands in the order of the PTX manual.

__device__ __forceinline__ void mma_m16n8k8(double (&d)[4], double a0, double a1, double a2, double a3, double b0,
                                            double b1) {
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
      : "d"(a0), "d"(a1), "d"(a2), "d"(a3), "d"(b0), "d"(b1));
}

__device__ __forceinline__ void mma_m8n8k4(double& d0, double& d1, double a, double b) {
  asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
      : "+d"(d0), "+d"(d1)
      : "d"(a), "d"(b));
}

}  // namespace hjb::gpu
