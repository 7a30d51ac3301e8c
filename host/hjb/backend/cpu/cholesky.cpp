// A = U'U, a block of rows at a time. U is kept as a panel, so nearly all the work is the Gram kernel's.
#include "hjb/backend/cpu/operations.hpp"
#include "hjb/backend/cpu/tiling.hpp"

namespace hjb::cpu {
namespace {

constexpr int kWorthThreads = 600;  // unknowns

/// Turns rows of A, less the products of the rows above, into rows of U. False if a pivot is not positive.
bool eliminate(Eigen::Ref<Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>> rows) {
  for (Index i = 0; i < rows.rows(); ++i) {
    auto row = rows.row(i).tail(rows.cols() - i);
    for (Index above = 0; above < i; ++above) row -= rows(above, i) * rows.row(above).tail(row.size());
    if (!(row[0] > 0)) return false;
    row *= 1 / std::sqrt(row[0]);
  }
  return true;
}

}  // namespace

std::optional<Vector> solve_by_cholesky(const Matrix& a, const Vector& b, const Simd& simd, int threads) {
  // b rides along as a last column, where it becomes the y of U'y = b.
  const Index n = a.rows(), stride = panel_stride(n + 1);
  Buffer u((n + kLanes - 1) / kLanes * stride);
  const auto block = [&](Index first) { return Matrix::Map(u.data() + first / kLanes * stride, kLanes, n + 1); };
  for (Index first = 0; first < n; first += kLanes) {
    const Index count = std::min(kLanes, n - first);
    const Tiling tiling(simd, {count, 0}, static_cast<int>(n + 1 - first));
    const Span tiles{0, tiling.tile_count()};
    Buffer sums(tiling.sum_count());
#pragma omp parallel for schedule(dynamic) num_threads(threads) if (n > kWorthThreads)
    for (Index tile = 0; tile < tiles.count; tile += 32)
      tiling.multiply(u.data() + first * kLanes, stride, first, part(tiles, tile, 32), sums);

    Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> rows(count, n + 1 - first);
    rows << a.block(first, first, n - first, count).transpose(), b.segment(first, count);
    rows -= tiling.unpack(sums);
    if (!eliminate(rows)) return {};
    block(first).topRightCorner(count, rows.cols()) = rows;
  }
  Vector x(n);
  for (Index i = n - 1; i >= 0; --i) {
    const auto rows = block(i);
    const auto row = rows.row(i % kLanes);
    x[i] = (row[n] - row.segment(i + 1, n - i - 1).dot(x.tail(n - i - 1))) / row[i];
  }
  return x;
}

}  // namespace hjb::cpu
