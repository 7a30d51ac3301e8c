// R'R on the CPU. Rows are made a panel at a time and multiplied while they are still in the cache.
#include <omp.h>

#include <algorithm>
#include <utility>

#include "hjb/backend/cpu/operations.hpp"
#include "hjb/backend/cpu/rows.hpp"
#include "hjb/backend/cpu/tiling.hpp"

namespace hjb::cpu {
namespace {

constexpr Index kWidestPrivatePanel = 640;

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
    const Index least_blocks = makers[0].width() < 200 ? 4 : 16;  // that repay adding a chunk's sums
    const Index block_rows = tiling.block_rows();
    const Index panel_rows = program_.simd().panel_blocks * block_rows;
    const Index chunk_rows = block_rows * std::max(least_blocks, span.count / block_rows / kChunks);
    const Index chunks = (span.count + chunk_rows - 1) / chunk_rows;
    const int threads = static_cast<int>(std::clamp<Index>(chunks, 1, threads_));
    size_panels(threads, makers[0].width());
    std::vector<Buffer> partials(threads, sums);
#pragma omp parallel for ordered schedule(dynamic) num_threads(threads)
    for (Index c = 0; c < chunks; ++c) {
      const int thread = omp_get_thread_num();
      const Span chunk = part(span, c * chunk_rows, chunk_rows);
      auto partial = Vector::Map(partials[thread].data(), tiling.sum_count());
      partial.setZero();
      for (Index offset = 0; offset < chunk.count; offset += panel_rows) {
        const Span rows = part(chunk, offset, panel_rows);
        for (Index b = 0; b * block_rows < rows.count; ++b)
          fill_block(makers[thread], tiling, rows, b, panels_[thread]);
        tiling.multiply(panels_[thread].data(), stride_, rows.count, {0, tiling.tile_count()}, partials[thread]);
      }
#pragma omp ordered
      Vector::Map(sums.data(), tiling.sum_count()) += partial;
    }
  }

  /// For wide rows: the threads fill one panel together, then each takes some of its tiles.
  void share_tiles(std::vector<RowMaker>& makers, const Tiling& tiling, Span span, Buffer& sums) {
    const Span tiles{0, tiling.tile_count()};
    const Index batch = tiles.count / (Index{8} * threads_) + 1;
    const Index block_rows = tiling.block_rows();
    const Index panel_rows = program_.simd().panel_blocks * block_rows;
    size_panels(1, makers[0].width());
#pragma omp parallel num_threads(threads_)
    for (Index offset = 0; offset < span.count; offset += panel_rows) {
      const Span rows = part(span, offset, panel_rows);
#pragma omp for schedule(dynamic)
      for (Index b = 0; b < (rows.count + block_rows - 1) / block_rows; ++b)
        fill_block(makers[omp_get_thread_num()], tiling, rows, b, panels_[0]);
#pragma omp for schedule(dynamic)
      for (Index first = 0; first < tiles.count; first += batch)
        tiling.multiply(panels_[0].data(), stride_, rows.count, part(tiles, first, batch), sums);
    }
  }

  /// Block number `b` of the panel of these rows.
  void fill_block(RowMaker& maker, const Tiling& tiling, Span rows, Index b, Buffer& panel) const {
    const Span own = part(rows, b * tiling.block_rows(), tiling.block_rows());
    if (tiling.takes_floats()) {
      maker.make_floats(own, panel.data() + b * stride_);
    } else {
      maker.make(own, panel.data() + b * stride_);
    }
  }

  void size_panels(int count, int width) {
    if (std::exchange(stride_, panel_stride(width)) != panel_stride(width)) panels_.clear();
    while (std::ssize(panels_) < count) panels_.emplace_back(program_.simd().panel_blocks * stride_);
  }

  static constexpr Index kChunks = 128;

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
