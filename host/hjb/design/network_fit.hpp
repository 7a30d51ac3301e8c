// Fitting a network's weights by damped Gauss-Newton steps, each on a fresh batch.
#pragma once

#include "hjb/backend/normal_equations.hpp"
#include "hjb/system/network.hpp"

namespace hjb {

/// Random hidden layers on so many factors, and a last one of zeros.
std::vector<Matrix> random_layers(Index factors, Index outputs, std::uint64_t seed);

/// A row of least squares on the graph: a step in the network's `weights` should change `output` by `descent` /
/// `curvature`, and `curvature` weighs the error.
Exprs gauss_newton_row(Expr output, std::span<const Expr> weights, Expr descent, Expr curvature);

class NetworkFit {
 public:
  /// `row` is a `gauss_newton_row`. Its parameters end with a unit vector that picks one of the network's outputs,
  /// whose usual sizes are `output_scales`.
  NetworkFit(const Context& context, const Program& row, const Network& network, const Vector& output_scales);

  struct Stride {
    double length;        // as a share of the way to the least squares
    double largest_gain;  // in the sum of squares, beyond which the rows are not believed
  };

  /// Steps towards the least squares of the rows of `table`, and halves the step until the changed network
  /// `is_acceptable`. Returns the norm of the step, which is 0 if none was.
  double improve(Network& network, const Matrix& table, const Vector& parameters, Stride stride,
                 const std::function<bool()>& is_acceptable);

 private:
  /// Also updates the curvature. Empty if the rows are not finite.
  std::optional<Vector> descent_on(const Matrix& table, const Vector& parameters);

  const Context& context_;
  NormalEquations equations_;
  Index outputs_;
  Vector scales_;     // of each weight; the rest are in these units
  Matrix curvature_;  // averaged over the last batches
  Vector last_step_;
};

}  // namespace hjb
