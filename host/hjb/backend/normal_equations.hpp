// Forming and solving normal equations on any back end.
#pragma once

#include "hjb/backend/backend.hpp"
#include "hjb/base/progress.hpp"

namespace hjb {

/// Where work runs, and whom it reports to.
struct Context {
  Backend& backend;
  Progress progress{};
};

/// The sums of products of a program's rows, a slice at a time, so that long jobs report progress and can be stopped.
class NormalEquations {
 public:
  NormalEquations(const Context& context, const Program& row);

  /// R'R. Its leading block, if `known` gives one, is not formed again.
  Matrix square(const Source& source, Span span, const Vector& parameters = {}, const Matrix& known = {},
                Arithmetic arithmetic = Arithmetic::fp64);

  /// A'B, for rows that are [A | B] in equal halves.
  Matrix cross(const Source& source, Span span, const Vector& parameters);

  /// A'b, for rows that are [A | b].
  Vector last_column(const Source& source, Span span, const Vector& parameters);

 private:
  Index width(const Source& source) const;
  Matrix form(const Source& source, Span span, Block block, const Vector& parameters);

  const Context& context_;
  std::unique_ptr<Gram> gram_;
  Index width_, nodes_;
};

/// Solves A x = b on the back end, after scaling A to a unit diagonal, which makes its condition number independent of
/// units. Empty if A is singular.
std::optional<Vector> solve_scaled(Backend& backend, const Matrix& a, const Vector& b, bool definite);

}  // namespace hjb
