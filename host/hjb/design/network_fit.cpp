#include "hjb/design/network_fit.hpp"

#include <algorithm>
#include <cmath>

#include "hjb/base/statistics.hpp"
#include "hjb/design/knob.hpp"

namespace hjb {
namespace {

const int kHiddenLayers = knob("DEPTH", 3), kWidth = knob("WIDTH", 20);
const double kSpread = knob("SPREAD", 1.5);    // of a unit's first sums, for factors of size 1
const double kMemory = knob("MEMORY", 0.7);    // the share of the earlier batches in the curvature
const double kDamping = knob("DAMPING", 1e-2);  // of the mean curvature
const double kMomentum = knob("MOMENTUM", 0.5);

}  // namespace

std::vector<Matrix> random_layers(Index factors, Index outputs, std::uint64_t seed) {
  std::vector<Matrix> layers;
  Index inputs = factors;
  for (int k = 0; k < kHiddenLayers; ++k) {
    const auto draw = [&](Index unit, Index input) { return normal(seed + k, unit, input); };
    layers.emplace_back(kSpread / std::sqrt(inputs + 1) * Matrix::NullaryExpr(kWidth, inputs + 1, draw));
    inputs = kWidth;
  }
  layers.emplace_back(Matrix::Zero(outputs, inputs + 1));
  return layers;
}

Exprs gauss_newton_row(Expr output, std::span<const Expr> weights, Expr descent, Expr curvature) {
  const Expr scale = sqrt(curvature);
  Exprs row = gradient(output, weights);
  for (Expr& slope : row) slope = scale * slope;
  row.push_back(descent / scale);
  return row;
}

NetworkFit::NetworkFit(const Context& context, const Program& row, const Network& network, const Vector& output_scales)
    : context_(context), equations_(context, row), outputs_(output_scales.size()) {
  Network scales = network;
  for (Matrix& layer : scales.layers) layer.setOnes();
  scales.layers.back().colwise() = output_scales;
  scales_ = scales.weights();
  momentum_ = Vector::Zero(scales_.size());
}

// One batch leaves most directions in the weights nearly free. The earlier batches' curvature keeps the step from
// spoiling what they saw.
double NetworkFit::improve(Network& network, Matrix table, const Vector& parameters, double length,
                           double largest_gain, const std::function<bool()>& is_acceptable) {
  const Index size = scales_.size();
  const Stored stored = context_.backend.store(std::move(table));
  Matrix sums = Matrix::Zero(size + 1, size + 1);
  for (Index k = 0; k < outputs_; ++k) {
    Vector all(parameters.size() + outputs_);
    all << parameters, Vector::Unit(outputs_, k);
    sums += equations_.square(stored, {0, stored->rows()}, all);
  }
  if (!sums.allFinite()) return 0;
  const Matrix curvature = scales_.asDiagonal() * sums.topLeftCorner(size, size) * scales_.asDiagonal();
  curvature_ = curvature_.size() == 0 ? curvature : kMemory * curvature_ + (1 - kMemory) * curvature;

  Matrix damped = curvature_;
  damped.diagonal().array() += kDamping * curvature_.diagonal().mean();
  const std::optional<Vector> direction =
      context_.backend.solve(damped, scales_.cwiseProduct(sums.col(size).head(size)), true);
  if (!direction) return 0;
  Vector step = kMomentum * momentum_ + length * *direction;
  const double gain = step.dot(damped * step) / 2;
  if (gain > largest_gain) step *= std::sqrt(largest_gain / gain);
  if (knob("TRACE", 0) > 1) fprintf(stderr, "gain %g of %g\n", gain, largest_gain);
  const Vector before = network.weights();
  for (int attempt = 0; attempt < 4; ++attempt, step /= 2) {
    network.set_weights(before + scales_.cwiseProduct(step));
    momentum_ = step;
    if (is_acceptable()) return step.norm();
  }
  network.set_weights(before);
  momentum_.setZero();
  return 0;
}

}  // namespace hjb
