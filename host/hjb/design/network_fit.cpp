#include "hjb/design/network_fit.hpp"

#include <algorithm>
#include <cmath>

#include "hjb/base/statistics.hpp"

namespace hjb {
namespace {

constexpr Index kHiddenLayers = 3, kLeastWidth = 20;
constexpr double kSpread = 1.5;         // of a unit's first sums, for factors of size 1
constexpr double kMemory = 0.8;         // the share of the earlier batches in the curvature
constexpr double kDamping = 3e-3;       // of the mean curvature
constexpr double kMomentum = 0.5;       // the share of the last step in the next
constexpr Index kCurvatureRows = 1700;  // at most, of a batch
constexpr int kHalvings = 4;

}  // namespace

std::vector<Matrix> random_layers(Index factors, Index outputs, std::uint64_t seed) {
  std::vector<Matrix> layers;
  const Index width = std::max(kLeastWidth, 2 * outputs);
  Index inputs = factors;
  for (int k = 0; k < kHiddenLayers; ++k) {
    const auto draw = [&](Index unit, Index input) { return normal(seed + k, unit, input); };
    layers.emplace_back(kSpread / std::sqrt(inputs + 1) * Matrix::NullaryExpr(width, inputs + 1, draw));
    inputs = width;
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
  last_step_ = Vector::Zero(scales_.size());
}

// One batch leaves most directions in the weights nearly free. The earlier batches' curvature keeps the step from
// spoiling what they saw. It is also the costly part, so it takes only some of the rows.
std::optional<Vector> NetworkFit::descent_on(const Matrix& table, const Vector& parameters) {
  const Index size = scales_.size();
  const Index every = 1 + (table.rows() - 1) / kCurvatureRows;
  const Stored all = context_.backend.store(table);
  const Stored some = context_.backend.store(table(Eigen::seq(0, Eigen::last, every), Eigen::all));
  Matrix sums;
  Vector descent = Vector::Zero(size);
  for (Index k = 0; k < outputs_; ++k) {
    Vector with_pick(parameters.size() + outputs_);
    with_pick << parameters, Vector::Unit(outputs_, k);
    Matrix of_output = equations_.square(some, {0, some->rows()}, with_pick, {}, Arithmetic::fp32);
    if (k > 0) of_output += sums;
    sums = std::move(of_output);
    descent += equations_.last_column(all, {0, all->rows()}, with_pick);
  }
  if (!sums.diagonal().allFinite() || !descent.allFinite()) return {};

  const double share = curvature_.size() == 0 ? 1 : 1 - kMemory;
  if (curvature_.size() == 0) curvature_.setZero(size, size);
  curvature_ = (1 - share) * curvature_ +
               (share * every * scales_).asDiagonal() * sums.topLeftCorner(size, size) * scales_.asDiagonal();
  return scales_.cwiseProduct(descent);
}

double NetworkFit::improve(Network& network, const Matrix& table, const Vector& parameters, Stride stride,
                           const std::function<bool()>& is_acceptable) {
  const std::optional<Vector> descent = table.rows() > 0 ? descent_on(table, parameters) : std::nullopt;
  if (!descent) return 0;
  const Vector diagonal = curvature_.diagonal();
  const double damping = kDamping * diagonal.mean();
  curvature_.diagonal().array() += damping;
  const std::optional<Vector> direction = context_.backend.solve(curvature_, *descent, true);
  curvature_.diagonal() = diagonal;
  if (!direction) return 0;

  Vector step = kMomentum * last_step_ + stride.length * *direction;
  const double gain = step.dot(curvature_.selfadjointView<Eigen::Lower>() * step + damping * step) / 2;
  if (gain > stride.largest_gain) step *= std::sqrt(stride.largest_gain / gain);
  const Vector before = network.weights();
  for (int attempt = 0; attempt < kHalvings; ++attempt, step /= 2) {
    network.set_weights(before + scales_.cwiseProduct(step));
    last_step_ = step;
    if (is_acceptable()) return step.norm();
  }
  network.set_weights(before);
  last_step_.setZero();
  return 0;
}

}  // namespace hjb
