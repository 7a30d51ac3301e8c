// R'R on the CPU. Rows are made a panel at a time and multiplied while they are still in the cache.
#include <omp.h>

#include <algorithm>
#include <utility>

#include "hjb/backend/cpu/operations.hpp"
#include "hjb/backend/cpu/rows.hpp"

namespace hjb::cpu {
namespace {

constexpr int kPanelBlocks = 16;
constexpr Index kPanelRows = kPanelBlocks * kLanes;
constexpr int kStripColumns = 60;  // of a panel: 240 kB, which stays in L2 while row tiles pass over it
constexpr Index kWidestPrivatePanel = 200;

/// The tiles that cover a Block, and their sums.
class Tiling {
 public:
  Tiling(const Simd& simd, Block block, int width) : simd_(simd), block_(block), width_(width) {
    for (int strip = static_cast<int>(block.first_column); strip < width; strip += kStripColumns)
      for (int row = 0; row < block.rows; row += simd.tile_rows)
        for (int column = strip; column < std::min(strip + kStripColumns, width); column += simd.tile_columns)
          if (row < column + simd.tile_columns) tiles_.push_back({row, column});
  }

  Index tile_count() const { return std::ssize(tiles_); }
  Index sum_count() const { return tile_count() * simd_.tile_size; }

  /// Between a panel's blocks. It leaves zero columns for tiles that overhang, and spreads blocks over the cache's
  /// sets.
  Index stride() const { return ((width_ + 4 + 15) / 16 * 16 + 5) * kLanes; }

  void multiply(const Buffer& panel, Index rows, Span tiles, Buffer& sums) const {
    const Tile* first = tiles_.data() + tiles.first;
    simd_.multiply(panel.data(), static_cast<int>((rows + kLanes - 1) / kLanes), stride(), first, first + tiles.count,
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
  const Simd& simd_;
  Block block_;
  int width_;
  std::vector<Tile> tiles_;
};

/// The part of `whole` that starts `offset` into it and has at most `count` members.
Span part(Span whole, Index offset, Index count) {
  return {whole.first + offset, std::min(count, whole.count - offset)};
}

class CpuGram : public Gram {
 public:
  CpuGram(const Program& row, const Simd& simd, int threads) : program_(row, simd), threads_(threads) {}

  Matrix form(const Source& source, Span span, Block block, const Vector& parameters) override {
    std::vector<RowMaker> makers(threads_, RowMaker(program_, program_.bind(parameters), source));
    const Tiling tiling(program_.simd(), block, makers[0].width());
    Buffer sums(tiling.sum_count());
    if (makers[0].width() <= kWidestPrivatePanel) {
      share_rows(makers, tiling, span, sums);
    } else {
      share_tiles(makers, tiling, span, sums);
    }
    return tiling.unpack(sums);
  }

 private:
  /// For narrow rows: each thread takes whole chunks of rows, and the chunks' sums are added in order.
  void share_rows(std::vector<RowMaker>& makers, const Tiling& tiling, Span span, Buffer& sums) {
    const Index chunk_rows = kLanes * std::max(kLeastChunkBlocks, span.count / kLanes / kChunks);
    const Index chunks = (span.count + chunk_rows - 1) / chunk_rows;
    const int threads = static_cast<int>(std::clamp<Index>(chunks, 1, threads_));
    size_panels(threads, tiling);
    std::vector<Buffer> partials(threads, sums);
#pragma omp parallel for ordered schedule(dynamic) num_threads(threads)
    for (Index c = 0; c < chunks; ++c) {
      const int thread = omp_get_thread_num();
      const Span chunk = part(span, c * chunk_rows, chunk_rows);
      auto partial = Vector::Map(partials[thread].data(), tiling.sum_count());
      partial.setZero();
      for (Index offset = 0; offset < chunk.count; offset += kPanelRows) {
        const Span rows = part(chunk, offset, kPanelRows);
        for (Index b = 0; b * kLanes < rows.count; ++b)
          makers[thread].make(part(rows, b * kLanes, kLanes), panels_[thread].data() + b * tiling.stride());
        tiling.multiply(panels_[thread], rows.count, {0, tiling.tile_count()}, partials[thread]);
      }
#pragma omp ordered
      Vector::Map(sums.data(), tiling.sum_count()) += partial;
    }
  }

  /// For wide rows: the threads fill one panel together, then each takes some of its tiles.
  void share_tiles(std::vector<RowMaker>& makers, const Tiling& tiling, Span span, Buffer& sums) {
    const Span tiles{0, tiling.tile_count()};
    const Index batch = tiles.count / (Index{8} * threads_) + 1;
    size_panels(1, tiling);
#pragma omp parallel num_threads(threads_)
    for (Index offset = 0; offset < span.count; offset += kPanelRows) {
      const Span rows = part(span, offset, kPanelRows);
#pragma omp for schedule(dynamic)
      for (Index b = 0; b < (rows.count + kLanes - 1) / kLanes; ++b)
        makers[omp_get_thread_num()].make(part(rows, b * kLanes, kLanes), panels_[0].data() + b * tiling.stride());
#pragma omp for schedule(dynamic)
      for (Index first = 0; first < tiles.count; first += batch)
        tiling.multiply(panels_[0], rows.count, part(tiles, first, batch), sums);
    }
  }

  void size_panels(int count, const Tiling& tiling) {
    if (std::exchange(stride_, tiling.stride()) != tiling.stride()) panels_.clear();
    while (std::ssize(panels_) < count) panels_.emplace_back(kPanelBlocks * stride_);
  }

  static constexpr Index kChunks = 128, kLeastChunkBlocks = 4;

  LaneProgram program_;
  int threads_;
  Index stride_ = 0;
  std::vector<Buffer> panels_;
};

}  // namespace

std::unique_ptr<Gram> make_gram(const Program& row, const Simd& simd, int threads) {
  return std::make_unique<CpuGram>(row, simd, threads);
}

}  // namespace hjb::cpu
