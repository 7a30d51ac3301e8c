#include "tiling.hpp"

#include <algorithm>
#include <numeric>

namespace hjb::gpu {
namespace {

constexpr int kSide = 8;  // of a square
constexpr int kWarp = 32;
constexpr int kPadding = 8;           // of a column in shared memory, which keeps 16-byte loads free of bank conflicts
constexpr int kReservedBytes = 1024;  // of shared memory, that CUDA takes for each block
constexpr int kFewestSamples = 64;
constexpr int kMostTilesPerWarp = 14;  // each takes 8 of a thread's 255 registers

int squares_across(Index size) { return static_cast<int>((size + kSide - 1) / kSide); }

/// For each column of squares, the rows of its squares that reach the block's part of the upper triangle. A tile takes
/// two, so where two columns have an odd number, a square of the second is traded for its mirror image in the first.
std::vector<std::vector<int>> wanted_squares(int width, Block block) {
  constexpr size_t kNone = SIZE_MAX;
  std::vector<std::vector<int>> rows_of(squares_across(width));
  size_t odd_column = kNone;
  for (int column = static_cast<int>(block.first_column / kSide); column < squares_across(width); ++column) {
    std::vector<int>& rows = rows_of[column];
    rows.resize(std::min(column + 1, squares_across(block.rows)));
    std::iota(rows.begin(), rows.end(), 0);
    if (rows.size() % 2 == 0) continue;
    if (odd_column < rows.size()) {
      rows[odd_column] = rows.back();
      rows.pop_back();
      rows_of[odd_column].push_back(column);
      odd_column = kNone;
    } else {
      odd_column = column;
    }
  }
  return rows_of;
}

/// In order of rows, so that the tiles of a warp share their loads.
std::vector<Tiling::Tile> cover(int width, Block block) {
  std::vector<Tiling::Tile> tiles;
  int column = 0;
  for (const std::vector<int>& rows : wanted_squares(width, block)) {
    for (size_t k = 0; k < rows.size(); k += 2)
      tiles.push_back({kSide * rows[k], kSide * rows[std::min(k + 1, rows.size() - 1)], column});
    column += kSide;
  }
  std::ranges::sort(tiles);
  return tiles;
}

}  // namespace

std::optional<Tiling> plan_tiling(int width, Block block, int shared_limit) {
  const int row_bytes = kSide * squares_across(width) * static_cast<int>(sizeof(double));
  const auto samples_in = [&](int bytes) { return (bytes / row_bytes - kPadding) / kWarp * kWarp; };
  // Two blocks are faster than one, because one makes rows while the other multiplies.
  const bool two_fit = samples_in((shared_limit - kReservedBytes) / 2) >= kFusedThreadsPerProcessor / 2;

  Tiling tiling{block};
  tiling.threads = kFusedThreadsPerProcessor / (two_fit ? 2 : 1);
  tiling.samples = std::min(tiling.threads, samples_in(shared_limit));
  if (tiling.samples < kFewestSamples) return {};
  tiling.pitch = tiling.samples + kPadding;
  tiling.shared_bytes = tiling.pitch * row_bytes;
  tiling.tiles = cover(width, block);
  if (std::ssize(tiling.tiles) > Index{kMostTilesPerWarp} * tiling.threads / kWarp) return {};
  return tiling;
}

}  // namespace hjb::gpu
