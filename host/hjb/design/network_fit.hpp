// Fitting a network's weights by damped Gauss-Newton steps, each on a fresh batch.
#pragma once

#include "hjb/backend/normal_equations.hpp"
#include "hjb/system/network.hpp"

namespace hjb {

/// Random hidden layers on so many factors, and a last one of zeros.
std::vector<Matrix> random_layers(Index factors, Index outputs, std::uint64_t seed);

/// A row of least squares on the graph: the step d should make the change of `output` equal `descent` / `curvature`.
/// `weights` are the network's.
Exprs gauss_newton_row(Expr output, std::span<const Expr> weights, Expr descent, Expr curvature);

class NetworkFit {
 public:
  /// `row` is a `gauss_newton_row`. Its parameters end with a unit vector that picks one of the network's outputs,
  /// whose usual sizes are `output_scales`.
  NetworkFit(const Context& context, const Program& row, const Network& network, const Vector& output_scales);

  /// Moves the weights `length` of the way to the least squares of these rows, or less if that would gain more than
  /// `largest_gain`, beyond which the rows are not believed. Returns the norm of the move.
  double improve(Network& network, Matrix table, const Vector& parameters, double length, double largest_gain,
 const std::function<bool()>& is_acceptable);

 private:
  const Context& context_;
  NormalEquations equations_;
  Index outputs_;
  Vector scales_;     // of each weight
  Matrix curvature_;  // averaged over the last batches, in those scales
  Vector momentum_;
};

}  // namespace hjb
