// Forms a block of R'R without storing R: rows go from registers to shared memory, and from there to the multipliers.
//
// The generated source defines `Inputs`, the program `row`, and the constants of a Tiling (see tiling.hpp):
// kInputs, kWidth, kRows, kFirstColumn, kThreads, kSamples, kPitch, kTileCount and kTiles.
#pragma once

namespace hjb::gpu {

// ---- One tile. Lane 4 g + t sums entries 2 t and 2 t + 1 of row g of the tile's top half, then of its bottom. ----

struct Tile {
  int top, bottom, column;
};

__device__ __forceinline__ int lane_g() { return threadIdx.x % 32 / 4; }
__device__ __forceinline__ int lane_t() { return threadIdx.x % 4; }

/// Two consecutive samples of a column.
__device__ __forceinline__ double2 load_pair(const double* samples, int column) {
  return *reinterpret_cast<const double2*>(samples + column * kPitch);
}

#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000  // the cards with FP64 tensor cores

constexpr int kDepth = 8;

/// Adds the products of kDepth samples. A lane supplies samples 2 t and 2 t + 1 where the instruction expects t and
/// t + 4. The sum is the same, and one load fetches both.
__device__ __forceinline__ void multiply_add(double (&sum)[4], const double* samples, Tile tile) {
  const double* const own = samples + lane_g() * kPitch + 2 * lane_t();
  const double2 top = load_pair(own, tile.top), bottom = load_pair(own, tile.bottom), b = load_pair(own, tile.column);
#if __CUDA_ARCH__ >= 900
  mma_m16n8k8(sum, top.x, bottom.x, top.y, bottom.y, b.x, b.y);
#else
  mma_m8n8k4(sum[0], sum[1], top.x, b.x);
  mma_m8n8k4(sum[2], sum[3], bottom.x, b.x);
  mma_m8n8k4(sum[0], sum[1], top.y, b.y);
  mma_m8n8k4(sum[2], sum[3], bottom.y, b.y);
#endif
}

#else

constexpr int kDepth = 2;

__device__ __forceinline__ void multiply_add(double (&sum)[4], const double* samples, Tile tile) {
#pragma unroll
  for (int entry = 0; entry < 4; ++entry) {
    const double2 a = load_pair(samples, (entry < 2 ? tile.top : tile.bottom) + lane_g());
    const double2 b = load_pair(samples, tile.column + 2 * lane_t() + entry % 2);
    sum[entry] = fma(a.y, b.y, fma(a.x, b.x, sum[entry]));
  }
}

#endif

/// Writes what a lane has summed into the column-major block. What lies below the diagonal goes to its mirror image.
__device__ __forceinline__ void store_tile(const double (&sum)[4], double* block, Tile tile) {
#pragma unroll
  for (int entry = 0; entry < 4; ++entry) {
    const int half = entry < 2 ? tile.top : tile.bottom;
    const int i = half + lane_g(), j = tile.column + 2 * lane_t() + entry % 2;
    const int row = half > tile.column ? j : i, column = half > tile.column ? i : j;
    if (row < kRows && column >= kFirstColumn && column < kWidth)
      block[(column - kFirstColumn) * kRows + row] = sum[entry];
  }
}

// ---- Each warp owns a stretch of the tiles, and keeps their sums in registers. ----

constexpr int kWarps = kThreads / 32;
constexpr int kSlots = (kTileCount + kWarps - 1) / kWarps;

template <int Warp, int Slot = 0, class Visit>
__device__ __forceinline__ void for_each_tile(Visit visit) {
  constexpr int kNumber = Warp * kTileCount / kWarps + Slot;
  if constexpr (kNumber < (Warp + 1) * kTileCount / kWarps) {
    constexpr Tile kTile{kTiles[kNumber][0], kTiles[kNumber][1], kTiles[kNumber][2]};
    visit(Slot, kTile);
    for_each_tile<Warp, Slot + 1>(visit);
  }
}

/// Calls visit(slot, tile), with constant arguments, for each tile of the calling warp.
template <int Warp = 0, class Visit>
__device__ __forceinline__ void for_each_own_tile(Visit visit) {
  if (threadIdx.x / 32 == Warp) {
    for_each_tile<Warp>(visit);
  } else if constexpr (Warp + 1 < kWarps) {
    for_each_own_tile<Warp + 1>(visit);
  }
}

/// Each block of threads leaves its share of the sum in its own matrix of `partials`.
/// `count` is at least 1. Shared memory holds kSamples rows, column-major. Its columns past kWidth only reach sums that
/// are not stored.
extern "C" __global__ void __launch_bounds__(kThreads, 256 / kThreads)
    fused_gram(Inputs inputs, Long count, double* partials) {
  double* const rows = shared_memory();
  double sums[kSlots][4] = {};
  const Long stride = Long{gridDim.x} * kSamples;
  const bool makes_rows = kSamples == kThreads || threadIdx.x < kSamples;
  const auto store = [own = rows + threadIdx.x](int column, double value) { own[column * kPitch] = value; };

  // A thread's next inputs are on their way from memory while it multiplies. Past the end it takes the last sample's.
  double x[kInputs > 0 ? kInputs : 1];
  const auto fetch = [&](Long sample) {
#pragma unroll
    for (int input = 0; input < kInputs; ++input) x[input] = inputs(sample < count ? sample : count - 1, input);
  };
  fetch(Long{blockIdx.x} * kSamples + threadIdx.x);

  for (Long first = Long{blockIdx.x} * kSamples; first < count; first += stride) {
    if (makes_rows) {
      if (first + threadIdx.x < count) {
        row([&](int input) { return x[input]; }, store);
      } else {
        for (int column = 0; column < kWidth; ++column) store(column, 0);
      }
      fetch(first + threadIdx.x + stride);
    }
    __syncthreads();
#pragma unroll 1  // more code would miss the instruction cache
    for (int sample = 0; sample < kSamples; sample += 2 * kDepth) {
      for_each_own_tile([&](int slot, Tile tile) { multiply_add(sums[slot], rows + sample, tile); });
      for_each_own_tile([&](int slot, Tile tile) { multiply_add(sums[slot], rows + sample + kDepth, tile); });
    }
    __syncthreads();
  }
  double* const block = partials + Long{blockIdx.x} * kRows * (kWidth - kFirstColumn);
  for_each_own_tile([&](int slot, Tile tile) { store_tile(sums[slot], block, tile); });
}

}  // namespace hjb::gpu
