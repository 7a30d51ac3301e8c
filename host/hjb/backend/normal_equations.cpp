#include "hjb/backend/normal_equations.hpp"

#include <algorithm>

namespace hjb {
namespace {

/// A strip at a time, so that a large matrix is read from the cache.
void mirror_upper_triangle(Matrix& square) {
  constexpr Index kStrip = 16;
  for (Index first = 0; first < square.cols(); first += kStrip)
    for (Index row = first + 1; row < square.rows(); ++row)
      for (Index column = first; column < std::min(first + kStrip, row); ++column)
        square(row, column) = square(column, row);
}

}  // namespace

NormalEquations::NormalEquations(const Context& context, const Program& row)
    : context_(context), gram_(context.backend.gram(row)), width_(row.width()), nodes_(std::ssize(row.nodes)) {}

Index NormalEquations::width(const Source& source) const {
  const auto* windows = std::get_if<Windows>(&source);
  return width_ * (windows ? windows->groups : 1);
}

Matrix NormalEquations::form(const Source& source, Span span, Block block, const Vector& parameters) {
  constexpr Index kGrain = 4096;
  const auto* windows = std::get_if<Windows>(&source);
  const double row_work = 0.5 * width(source) * std::min(width(source), 2 * (width(source) - block.first_column)) +
                          2.0 * nodes_ * (windows ? windows->taps.rows() : 1);
  const Index slice = kGrain * (1 + static_cast<Index>(context_.backend.slice_work() / row_work) / kGrain);
  Matrix sum = gram_->form(source, {span.first, std::min(slice, span.count)}, block, parameters);
  for (Index done = slice; done < span.count; done += slice) {
    context_.progress.fraction(static_cast<double>(done) / span.count);
    sum += gram_->form(source, {span.first + done, std::min(slice, span.count - done)}, block, parameters);
  }
  context_.progress.fraction(1);
  return sum;
}

Matrix NormalEquations::square(const Source& source, Span span, const Vector& parameters, const Matrix& known,
                               Arithmetic arithmetic) {
  const Index size = width(source);
  Matrix product = form(source, span, {size, known.cols(), arithmetic}, parameters);
  if (known.size() > 0) {
    Matrix whole(size, size);
    whole.topLeftCorner(known.rows(), known.cols()) = known;
    whole.rightCols(product.cols()) = product;
    product = std::move(whole);
  }
  mirror_upper_triangle(product);
  return product;
}

Matrix NormalEquations::cross(const Source& source, Span span, const Vector& parameters) {
  return form(source, span, {width(source) / 2, width(source) / 2}, parameters);
}

Vector NormalEquations::last_column(const Source& source, Span span, const Vector& parameters) {
  return form(source, span, {width(source) - 1, width(source) - 1}, parameters);
}

std::optional<Vector> solve_scaled(Backend& backend, const Matrix& a, const Vector& b, bool definite) {
  const Vector scale = a.diagonal().cwiseAbs().cwiseSqrt().cwiseInverse();
  if (!scale.allFinite() || !a.allFinite() || !b.allFinite()) return {};
  const std::optional<Vector> x =
      backend.solve(scale.asDiagonal() * a * scale.asDiagonal(), scale.cwiseProduct(b), definite);
  if (!x || !x->allFinite()) return {};
  return scale.cwiseProduct(*x);
}

}  // namespace hjb
