// Normal equations on the GPU: by the fused kernel where a block fits it, else by chunks of stored rows and cuBLAS.
// Either way leaves partial sums of the block, which are then added in a fixed order.
#include <algorithm>
#include <map>
#include <tuple>

#include "operations.hpp"
#include "rows.hpp"
#include "thrust.hpp"

namespace hjb::gpu {
namespace {

constexpr double kOne = 1;
constexpr Index kAlignment = 16;  // of columns and parts of them, in numbers
constexpr Index kLongestChunk = 1 << 20;

// A small product cannot fill a card alone, so its rows are split into parts that are multiplied as a batch.
constexpr Index kEntriesToFillCard = 1 << 23, kMostParts = 256, kShortestPart = 256;

// On an H100, DSYRK overtakes DGEMM between 1024 and 2048 columns, and is ten times slower at 128.
constexpr Index kNarrowestForSyrk = 1100;

/// Consecutive column-major matrices in device memory, whose sum is the block.
struct Partials {
  double* sums;
  Index count;
};

/// Adds the block of R'R to `partials`, for the stored rows R.
void add_products(cublasHandle_t blas, Rows rows, int width, Block block, Partials partials) {
  const int height = block.rows, first = block.first_column, columns = width - first, pitch = rows.pitch;
  const double* const right = rows.table + first * rows.pitch;
  const bool has_triangle = height == width && columns >= kNarrowestForSyrk;
  if (has_triangle)
    HJB_CHECK(cublasDsyrk(blas, CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_T, columns, rows.count, &kOne, right, pitch, &kOne,
                          partials.sums + first, height));

  const int rectangle = has_triangle ? first : height;  // its rows
  if (rectangle == 0) return;
  const int part = partials.count > 1 ? rows.count / partials.count / kAlignment * kAlignment : 0;
  const int batched = part * partials.count;
  if (batched > 0)
    HJB_CHECK(cublasDgemmStridedBatched(blas, CUBLAS_OP_T, CUBLAS_OP_N, rectangle, columns, part, &kOne, rows.table,
                                        pitch, part, right, pitch, part, &kOne, partials.sums, height,
                                        Long{height} * columns, partials.count));
  if (batched < rows.count)
    HJB_CHECK(cublasDgemm(blas, CUBLAS_OP_T, CUBLAS_OP_N, rectangle, columns, rows.count - batched, &kOne,
                          rows.table + batched, pitch, right + batched, pitch, &kOne, partials.sums, height));
}

class CudaGram : public GpuGram {
 public:
  CudaGram(Device& device, const Program& row) : device_(device), writer_(device, row) {}

  bool prepare(const Source& source, Block block) override { return kernel(source, block).is_compiled(); }

  Matrix form(const Source& source, Span span, Block block, const Vector& parameters) override {
    const Index columns = writer_.width(source) - block.first_column;
    if (span.count == 0 || block.rows * columns == 0) return Matrix::Zero(block.rows, columns);
    device_.select();
    const Request request{source, span, block, parameters, block.rows * columns, tiling_for(source, block)};
    Kernel& own = kernel(source, block);
    own.bind(parameters);
    own.check_once([&](const std::string& name) { return check(name, request); });
    return sum(request);
  }

 private:
  struct Request {
    const Source& source;
    Span span;
    Block block;
    const Vector& parameters;
    Index entries;                 // of the block
    std::optional<Tiling> tiling;  // for the fused kernel
    Index most_blocks = std::numeric_limits<Index>::max();
  };

  std::optional<Tiling> tiling_for(const Source& source, Block block) const {
    if (kind_of(source) == InputKind::nodes) return {};
    return plan_tiling(writer_.program().width(), block, static_cast<int>(device_.properties.sharedMemPerBlockOptin));
  }

  Kernel& kernel(const Source& source, Block block) {
    const std::optional<Tiling> tiling = tiling_for(source, block);
    if (!tiling) return writer_.kernel(source);
    std::optional<Kernel>& kernel = fused_kernels_[{kind_of(source), block.rows, block.first_column}];
    if (!kernel)
      kernel.emplace(device_, fused_source(writer_.program(), kind_of(source), *tiling), tiling->shared_bytes);
    return *kernel;
  }

  /// The fused kernel gets two blocks of threads: one goes round its loop twice, and ends on a partial load.
  bool check(const std::string& name, Request request) {
    constexpr Index kCheckedRows = 41;
    request.most_blocks = 2;
    request.span.count =
        std::min(request.span.count, kCheckedRows + (request.tiling ? 2 * request.tiling->samples : 0));
    const Slice slice = download_slice(request.source, request.span, writer_.program().inputs);
    return compare_gram(name, sum(request), writer_.program(), slice, request.block, request.parameters);
  }

  Matrix sum(const Request& request) {
    const Partials partials = request.tiling ? fused(request) : chunked(request);
    if (partials.count > 1) add_partials(partials.sums, request.entries, static_cast<int>(partials.count));
    Matrix result(request.block.rows, request.entries / request.block.rows);
    download(partials.sums, result);
    return result;
  }

  Partials zero_partials(const Request& request, Index count) {
    return {device_.sums.zeros(count * request.entries), count};
  }

  Partials fused(const Request& request) {
    const Tiling& tiling = *request.tiling;
    const Index resident = device_.properties.multiProcessorCount * kFusedThreadsPerProcessor / tiling.threads;
    const Index blocks = std::min({resident, request.most_blocks, divide_up(request.span.count, tiling.samples)});
    const Partials partials = zero_partials(request, blocks);
    const Kernel& own = kernel(request.source, request.block);
    std::visit(
        [&](auto inputs) { own.launch(blocks, tiling.threads, inputs, Long{request.span.count}, partials.sums); },
        inputs_of(request.source, request.span.first));
    return partials;
  }

  Partials chunked(const Request& request) {
    const auto [first, count] = request.span;
    const Index width = writer_.width(request.source);
    const Index longest = std::clamp(device_.chunk_size() / width, kAlignment, kLongestChunk);
    const Index pitch = kAlignment * std::min(longest / kAlignment, divide_up(count, kAlignment));
    const Index parts = std::min(kEntriesToFillCard / request.entries, pitch / kShortestPart);
    const Partials partials = zero_partials(request, std::clamp<Index>(parts, 1, kMostParts));
    double* const chunk = device_.chunk.reserve(pitch * width);
    for (Index done = 0; done < count; done += pitch) {
      const Rows rows{chunk, pitch, std::min(pitch, count - done)};
      writer_.write(request.source, first + done, request.parameters, rows);
      add_products(device_.blas(), rows, static_cast<int>(width), request.block, partials);
    }
    return partials;
  }

  Device& device_;
  RowWriter writer_;
  std::map<std::tuple<InputKind, Index, Index>, std::optional<Kernel>> fused_kernels_;  // by source and block
};

}  // namespace

std::unique_ptr<GpuGram> make_gram(Device& device, const Program& row) {
  return std::make_unique<CudaGram>(device, row);
}

}  // namespace hjb::gpu
