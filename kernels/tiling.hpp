// How the fused kernel covers a block of R'R.
#pragma once

#include <optional>
#include <vector>

#include "hjb/backend/backend.hpp"

namespace hjb::gpu {

/// A multiprocessor's registers hold this many threads of the fused kernel, as one block or two.
inline constexpr int kFusedThreadsPerProcessor = 256;

struct Tiling {
  /// Two 8 x 8 squares of R'R in the same columns, named by their first rows and their first column.
  struct Tile {
    int top, bottom, column;

    auto operator<=>(const Tile&) const = default;
  };

  Block block;
  int threads = 0;  // of a block
  int samples = 0;  // that a block holds at once
  int pitch = 0;    // of a column in shared memory
  int shared_bytes = 0;
  std::vector<Tile> tiles;
};

/// Empty if the rows do not fit in `shared_limit` bytes of a block's shared memory, or the sums in its registers.
std::optional<Tiling> plan_tiling(int width, Block block, int shared_limit);

}  // namespace hjb::gpu
