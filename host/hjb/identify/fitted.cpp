#include "hjb/identify/fitted.hpp"

#include "hjb/base/statistics.hpp"

namespace hjb {
namespace {

constexpr double kLeastUnit = 1e-6;

}  // namespace

Fitted with_unit_spreads(Fitted fitted, const Matrix& filtered, const std::vector<int>& sensors) {
  Vector spreads = Vector::NullaryExpr(fitted.model.states(),
                                       [&](Index i) { return std::max(kLeastUnit, spread(filtered.col(i))); });
  spreads(sensors).setOnes();
  fitted.model.rescale(spreads, fitted.estimate.noise);
  fitted.estimate.noise.initial = 0;
  fitted.estimate.weights = fitted.model.weights();
  fitted.estimate.cost = kInfinity;
  return fitted;
}

// The last row of the chain is dz = a . z + b . u + c. The new state stands for h = (a . z + c) / |a|, so that row
// becomes dz = |a| h + b . u. Then dh = (a . dz + rate (a . z + c)) / |a| - rate h keeps h at that value.
Fitted with_longer_chain(const Fitted& fitted, Index end) {
  constexpr double kRate = 0.5;
  const Matrix& old = fitted.model.linear;
  const Index n = old.rows();
  const Index others = old.cols() - n;  // the drives and the constant
  const Index constant = old.cols();    // its new column
  const double unit = std::max(old.row(end).head(n).norm(), kLeastUnit);
  const Vector a = old.row(end).head(n) / unit;
  const double c = old(end, constant - 1) / unit;

  Matrix linear = Matrix::Zero(n + 1, n + 1 + others);
  linear.topLeftCorner(n, n) = old.leftCols(n);
  linear.topRightCorner(n, others) = old.rightCols(others);
  linear.row(end).head(n + 1) = unit * Vector::Unit(n + 1, n);
  linear(end, constant) = 0;
  linear.row(n) = a.transpose() * linear.topRows(n);
  linear.row(n).head(n) += kRate * a;
  linear(n, n) -= kRate;
  linear(n, constant) += kRate * c;

  StateSpace model = fitted.model;
  model.linear = linear;
  model.successor[end] = static_cast<int>(n);
  model.successor.push_back(-1);

  // What pushes z pushes h with it.
  NoiseLevels noise = fitted.estimate.noise;
  const double pushed = (a.array() * noise.states.array().exp()).matrix().norm();
  noise.states.conservativeResize(n + 1);
  noise.states[n] = std::max(std::log(pushed), noise.states.head(n).minCoeff());
  noise.loads.conservativeResize(n + 1, Eigen::NoChange);
  noise.loads.row(n) = a.transpose() * noise.loads.topRows(n);
  return {model, fitted.shifts, {model.weights(), noise}};
}

}  // namespace hjb
