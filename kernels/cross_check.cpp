#include "cross_check.hpp"

#include <algorithm>
#include <cmath>

#include "hjb/backend/cpu.hpp"
#include "hjb/base/error.hpp"
#include "hjb/base/philox.hpp"
#include "hjb/base/text.hpp"

namespace hjb::gpu {
namespace {

constexpr double kNudge = 1e-13, kNoiseMargin = 1e3, kTolerance = 1e-8;
constexpr double kLeastScale = 1e-5;  // of a column, against the others: one that should be zero holds only rounding

/// Counters, flags and other round numbers stay as they are, since formulas compare them exactly.
Matrix nudged(const Matrix& values) {
  return Matrix::NullaryExpr(values.rows(), values.cols(), [&](Index i, Index j) {
    const double value = values(i, j);
    return std::rint(1024 * value) == 1024 * value ? value : value * (1 + kNudge * uniform(0, i, j));
  });
}

std::unique_ptr<Backend> usual_cpu() { return make_cpu_backend(1); }
std::unique_ptr<Backend> portable_cpu() { return make_cpu_backend(1, static_cast<int>(simd_levels().size()) - 1); }

/// The median size of the entries that are finite and not zero, or 0.
double typical_size(const Matrix& values) {
  std::vector<double> sizes;
  for (const double value : values.reshaped())
    if (std::isfinite(value) && value != 0) sizes.push_back(std::abs(value));
  if (sizes.empty()) return 0;
  const auto middle = sizes.begin() + std::ssize(sizes) / 2;
  std::ranges::nth_element(sizes, middle);
  return *middle;
}

Vector column_scales(const Matrix& table) {
  const double least = kLeastScale * typical_size(table);
  return Vector::NullaryExpr(table.cols(), [&](Index j) { return least + typical_size(table.col(j)); });
}

class Comparison {
 public:
  explicit Comparison(std::string kernel) : kernel_(std::move(kernel)) {}

  void entry(double found, double expected, double second, double scale) {
    const double tolerance = kTolerance * (std::abs(expected) + scale) + kNoiseMargin * std::abs(second - expected);
    if (!std::isfinite(tolerance)) return;
    if (!(std::abs(found - expected) <= tolerance))
      throw MachineError(
          text("the GPU kernel {} is wrong: on a test of its work it gave {:.12g} where the CPU gives {:.12g}", kernel_,
               found, expected));
    has_evidence_ |= tolerance < 1e-3 * std::abs(expected);
  }

  void table(const Matrix& found, const Matrix& expected, const Matrix& second, const Vector& scales) {
    for (Index j = 0; j < expected.cols(); ++j)
      for (Index i = 0; i < expected.rows(); ++i) entry(found(i, j), expected(i, j), second(i, j), scales[j]);
  }

  /// Whole numbers are no evidence that the arithmetic is right. False if the CPU's two differ.
  bool count(Index found, Index expected, Index second) {
    if (second != expected) return false;
    const bool had_evidence = has_evidence_;
    entry(found, expected, expected, 0);
    has_evidence_ = had_evidence;
    return true;
  }

  bool has_evidence() const { return has_evidence_; }

 private:
  std::string kernel_;
  bool has_evidence_ = false;
};

/// All of R'R.
Matrix square_on(Backend& cpu, const Program& row, const Slice& slice, Matrix table, const Vector& parameters) {
  Source source = cpu.store(std::move(table));
  if (std::optional<Windows> windows = slice.windows) {
    windows->series = std::get<Stored>(source);
    source = *std::move(windows);
  }
  const Index width = Index{row.width()} * (slice.windows ? slice.windows->groups : 1);
  return cpu.gram(row)->form(source, {0, slice.count}, {width, 0}, parameters);
}

Matrix rows_of(const Program& program, const Matrix& inputs) {
  Evaluator evaluator(program);
  Matrix rows(inputs.rows(), program.width());
  for (Index i = 0; i < rows.rows(); ++i) rows.row(i) = to_vector(evaluator(as_span(Vector(inputs.row(i)))));
  return rows;
}

}  // namespace

Slice slice_of(Draws draws, Index count, int inputs) {
  const auto draw = [&](Index sample, Index field) { return uniform(draws.seed, draws.first + sample, field); };
  return {count, Matrix::NullaryExpr(count, inputs, draw)};
}

bool compare_rows(const std::string& kernel, const Matrix& found, const Program& program, Draws draws) {
  const Matrix expected = usual_cpu()->generate(program, draws, found.rows())->download();
  const Matrix second = rows_of(program, nudged(slice_of(draws, found.rows(), program.inputs).table));
  Comparison comparison(kernel);
  comparison.table(found, expected, second, column_scales(expected));
  return comparison.has_evidence();
}

bool compare_gram(const std::string& kernel, const Matrix& found, const Program& row, const Slice& slice, Block block,
                  const Vector& parameters) {
  const Matrix expected = square_on(*usual_cpu(), row, slice, slice.table, parameters);
  const Matrix second = square_on(*portable_cpu(), row, slice, nudged(slice.table), nudged(parameters));
  Vector norms = expected.diagonal().cwiseSqrt();
  norms.array() += kLeastScale * typical_size(norms);
  Comparison comparison(kernel);
  for (Index j = block.first_column; j < expected.cols(); ++j)
    for (Index i = 0; i < std::min(block.rows, j + 1); ++i)
      comparison.entry(found(i, j - block.first_column), expected(i, j), second(i, j), norms[i] * norms[j]);
  return comparison.has_evidence();
}

bool compare_rollouts(const std::string& kernel, const Flights& found, const Recurrence& recurrence,
                      const Matrix& starts, const Vector& parameters, FlightPlan plan) {
  const Flights expected = usual_cpu()->rollouts(recurrence)->run(starts, parameters, plan);
  const Flights second = portable_cpu()->rollouts(recurrence)->run(nudged(starts), nudged(parameters), plan);
  const Vector end_scales = column_scales(expected.ends), path_scales = column_scales(expected.path);
  Comparison of_ends(kernel), of_paths(kernel);
  for (Index run = 0; run < starts.rows(); ++run) {
    const auto points = [&](const Flights& flights) { return flights.offsets[run + 1] - flights.offsets[run]; };
    const auto path = [&](const Flights& flights) {
      return flights.path.middleRows(flights.offsets[run], points(flights));
    };
    if (!of_ends.count(found.steps[run], expected.steps[run], second.steps[run])) continue;
    of_ends.table(found.ends.row(run), expected.ends.row(run), second.ends.row(run), end_scales);
    if (of_paths.count(points(found), points(expected), points(second)))
      of_paths.table(path(found), path(expected), path(second), path_scales);
  }
  return (plan.back ? of_paths : of_ends).has_evidence();
}

}  // namespace hjb::gpu
