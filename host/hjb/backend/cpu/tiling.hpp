// Products of a panel with itself, tile by tile. A panel is blocks of rows, each with one slot a column.
#pragma once

#include <algorithm>

#include "hjb/backend/backend.hpp"
#include "hjb/backend/cpu/lane_program.hpp"

namespace hjb::cpu {

/// Between a panel's blocks. It leaves zero columns for tiles that overhang, and spreads blocks over the cache's sets.
inline Index panel_stride(Index width) { return ((width + 4 + 15) / 16 * 16 + 5) * kLanes; }

/// The tiles that cover a Block, and their sums.
class Tiling {
 public:
  Tiling(const Simd& simd, Block block, int width) : simd_(simd), block_(block), width_(width) {
    for (int strip = static_cast<int>(block.first_column); strip < width; strip += kStripColumns)
      for (int row = 0; row < block.rows; row += simd.tile_rows)
        for (int column = strip; column < std::min(strip + kStripColumns, width); column += simd.tile_columns)
          if (row < column + simd.tile_columns) tiles_.push_back({row, column});
  }

  bool takes_floats() const { return block_.arithmetic == Arithmetic::fp32; }
  Index block_rows() const { return takes_floats() ? 2 * kLanes : kLanes; }
  Index tile_count() const { return std::ssize(tiles_); }
  Index sum_count() const { return tile_count() * simd_.tile_size; }

  /// Adds these tiles of the product of a panel's first `rows` rows to `sums`.
  void multiply(const double* panel, Index stride, Index rows, Span tiles, Buffer& sums) const {
    const Tile* first = tiles_.data() + tiles.first;
    const Multiply kernel = takes_floats() ? simd_.multiply_floats : simd_.multiply;
    kernel(panel, static_cast<int>((rows + block_rows() - 1) / block_rows()), stride, first, first + tiles.count,
           sums.data() + tiles.first * simd_.tile_size);
  }

  Matrix unpack(const Buffer& sums) const {
    Matrix result = Matrix::Zero(block_.rows, width_ - block_.first_column);
    for (const double* sum = sums.data(); const auto [row, column] : tiles_) {
      for (int j = 0; j < std::min(simd_.tile_columns, width_ - column); ++j)
        for (int i = 0; i < std::min<Index>(simd_.tile_rows, block_.rows - row); ++i)
          result(row + i, column + j - block_.first_column) = sum[i * simd_.tile_columns + j];
      sum += simd_.tile_size;
    }
    return result;
  }

 private:
  static constexpr int kStripColumns = 60;  // of a panel, which stay in L2 while row tiles pass over them

  const Simd& simd_;
  Block block_;
  int width_;
  std::vector<Tile> tiles_;
};

/// The part of `whole` that starts `offset` into it and has at most `count` members.
inline Span part(Span whole, Index offset, Index count) {
  return {whole.first + offset, std::min(count, whole.count - offset)};
}

}  // namespace hjb::cpu
