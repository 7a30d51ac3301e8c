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
  CpuGram(const Program& row, const Simd& simd, int threads)
      : program_(row, simd), threads_(threads), panel_rows_(simd.panel_blocks * kLanes) {}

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
    const Index chunk_rows = kLanes * std::max(least_blocks, span.count / kLanes / kChunks);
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
      for (Index offset = 0; offset < chunk.count; offset += panel_rows_) {
        const Span rows = part(chunk, offset, panel_rows_);
        for (Index b = 0; b * kLanes < rows.count; ++b)
          makers[thread].make(part(rows, b * kLanes, kLanes), panels_[thread].data() + b * stride_);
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
    size_panels(1, makers[0].width());
#pragma omp parallel num_threads(threads_)
    for (Index offset = 0; offset < span.count; offset += panel_rows_) {
      const Span rows = part(span, offset, panel_rows_);
#pragma omp for schedule(dynamic)
      for (Index b = 0; b < (rows.count + kLanes - 1) / kLanes; ++b)
        makers[omp_get_thread_num()].make(part(rows, b * kLanes, kLanes), panels_[0].data() + b * stride_);
#pragma omp for schedule(dynamic)
      for (Index first = 0; first < tiles.count; first += batch)
        tiling.multiply(panels_[0].data(), stride_, rows.count, part(tiles, first, batch), sums);
    }
  }

  void size_panels(int count, int width) {
    if (std::exchange(stride_, panel_stride(width)) != panel_stride(width)) panels_.clear();
    while (std::ssize(panels_) < count) panels_.emplace_back(panel_rows_ / kLanes * stride_);
  }

  static constexpr Index kChunks = 128;

  LaneProgram program_;
  int threads_;
  Index panel_rows_, stride_ = 0;
  std::vector<Buffer> panels_;
};

}  // namespace

std::unique_ptr<Gram> make_gram(const Program& row, const Simd& simd, int threads) {
  return std::make_unique<CpuGram>(row, simd, threads);
}

}  // namespace hjb::cpu
