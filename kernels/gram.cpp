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

class CudaGram : public Gram {
 public:
  CudaGram(Device& device, const Program& row) : device_(device), writer_(device, row) {}

  Matrix form(const Source& source, Span span, Block block, const Vector& parameters) override {
    Matrix result(block.rows, writer_.width(source) - block.first_column);
    if (span.count == 0 || result.size() == 0) return result.setZero();
    device_.select();
    const Request request{source, span, block, parameters, result.size()};
    const std::optional<Tiling> tiling = kind_of(source) == InputKind::nodes
                                             ? std::nullopt
                                             : plan_tiling(writer_.program().width(), block,
                                                           static_cast<int>(device_.properties.sharedMemPerBlockOptin));
    const Partials partials = tiling ? fused(request, *tiling) : chunked(request);
    if (partials.count > 1) add_partials(partials.sums, result.size(), static_cast<int>(partials.count));
    download(partials.sums, result);
    return result;
  }

 private:
  struct Request {
    const Source& source;
    Span span;
    Block block;
    const Vector& parameters;
    Index entries;  // of the block
  };

  Partials zero_partials(const Request& request, Index count) {
    return {device_.sums.zeros(count * request.entries), count};
  }

  Partials fused(const Request& request, const Tiling& tiling) {
    const InputKind kind = kind_of(request.source);
    std::optional<Kernel>& kernel = fused_kernels_[{kind, request.block.rows, request.block.first_column}];
    if (!kernel) kernel.emplace(device_, fused_source(writer_.program(), kind, tiling), tiling.shared_bytes);
    kernel->bind(request.parameters);

    const Index resident = device_.properties.multiProcessorCount * kFusedThreadsPerProcessor / tiling.threads;
    const Partials partials = zero_partials(request, std::min(resident, divide_up(request.span.count, tiling.samples)));
    std::visit(
        [&](auto inputs) {
          kernel->launch(partials.count, tiling.threads, inputs, Long{request.span.count}, partials.sums);
        },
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

std::unique_ptr<Gram> make_gram(Device& device, const Program& row) { return std::make_unique<CudaGram>(device, row); }

}  // namespace hjb::gpu
