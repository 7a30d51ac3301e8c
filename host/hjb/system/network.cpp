#include "hjb/system/network.hpp"

namespace hjb {

Vector Network::weights() const {
  Vector all(0);
  for (const Matrix& layer : layers) {
    all.conservativeResize(all.size() + layer.size());
    all.tail(layer.size()) = layer.reshaped<Eigen::RowMajor>();
  }
  return all;
}

void Network::set_weights(const Vector& weights) {
  for (Index first = 0; Matrix& layer : layers) {
    layer.reshaped<Eigen::RowMajor>() = weights.segment(first, layer.size());
    first += layer.size();
  }
}

Exprs Network::operator()(Exprs factors, std::span<const Expr> weights) const {
  Exprs values = std::move(factors);
  for (const Matrix& layer : layers) {
    Exprs units(layer.rows());
    for (Expr& unit : units) {
      const Expr sum = dot(values, weights.first(values.size())) + weights[values.size()];
      unit = &layer == &layers.back() ? sum : sum * (1 / (1 + abs(sum)));
      weights = weights.subspan(layer.cols());
    }
    values = std::move(units);
  }
  return values;
}

Expr Network::nearness(const Exprs& factors) const {
  const Exprs scaled = times(region, factors);
  return 1 / (1 + square(dot(scaled, scaled)));
}

}  // namespace hjb
