// A small neural network, which takes over from a polynomial away from the set point.
#pragma once

#include "hjb/problem/formulas.hpp"

namespace hjb {

/// Dense layers on a list of factors f. Each but the last is followed by the softsign a / (1 + |a|), which is as steep
/// as tanh and needs no transcendental function.
struct Network {
  Matrix region;               // |region f| < 1 is near the set point
  std::vector<Matrix> layers;  // a row a unit: its weights, then its bias

  bool empty() const { return layers.empty(); }

  /// All layers' entries, row after row.
  Vector weights() const;
  void set_weights(const Vector& weights);

  /// The last layer's outputs, with these in place of the `weights()`.
  Exprs operator()(Exprs factors, std::span<const Expr> weights) const;

  /// The polynomial's share, 1 / (1 + |region f|^4). It leaves 1 so slowly that the network adds nothing to the first
  /// three derivatives at the set point.
  Expr nearness(const Exprs& factors) const;
};

}  // namespace hjb
