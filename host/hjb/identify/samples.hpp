// Samples as quadrature rules. Both the model fit and equation (37) are sums over a sample's nodes.
#pragma once

#include <functional>

#include "hjb/backend/backend.hpp"
#include "hjb/expression/expr.hpp"
#include "hjb/problem/problem.hpp"

namespace hjb {

/// One node of a sample that lasts from t0 to t1. For any function f, summed over the nodes,
///   `difference` * f(x) gives f(x(t0)) - f(x(t1)), and
///   `duration` * f(x, u) gives the integral of f, if f is affine in u.
struct SampleNode {
  Exprs x, u;
  Expr difference, duration;
};

struct Samples {
  Source source;
  Index count = 0;
  /// Declares a program's inputs, and returns the nodes that one evaluation sees.
  std::function<std::vector<SampleNode>(Graph&)> nodes;
};

/// The weight of a sample's row, where |z|^2 is `size` times its typical value. A quadratic value's errors grow with
/// it.
inline Expr relative_weight(Expr size) { return 1 / square(size + 0.3); }

/// Maps a draw from (-1, 1) onto a finite range.
inline Expr spread_over(Range range, Expr draw) {
  return (range.low + range.high) / 2 + (range.high - range.low) / 2 * draw;
}

}  // namespace hjb
