#include "hjb/identify/windows.hpp"

#include <numbers>

namespace hjb {
namespace {

constexpr double kFarthestMean = 1.5;  // in boxes

/// A window is a weighted sum of trapezoid rules, each over `span` rows. A node's taps are its difference, its
/// duration, and its shares of the 2 `span` held inputs around it.
Matrix taps(const WindowShape& shape, int span, double step) {
  const int rules = shape.steps - span + 1;
  Vector weights = Vector::Ones(rules);
  if (shape.tapered)
    weights = (Vector::LinSpaced(rules, 0.5 * span, shape.steps - 0.5 * span).array() * std::numbers::pi / shape.steps)
                  .sin()
                  .square();
  weights /= weights.sum() * step;
  Matrix table(shape.steps + 1, 2 + 2 * span);
  for (int j = 0; j <= shape.steps; ++j) {
    const double before = j >= span ? weights[j - span] : 0, after = j < rules ? weights[j] : 0;
    table(j, 0) = after - before;
    table(j, 1) = (after + before) * span * step / 2;
    for (int k = 0; k < span; ++k) {  // the k-th row away holds this much of the node's hat function
      const double share = (2.0 * (span - k) - 1) / (span * span) / (after + before);
      table(j, 2 + span + k) = after * share;
      table(j, 1 + span - k) = before * share;
    }
  }
  return table;
}

/// The rows of a run that windows may use.
Run usable(const Run& run, const WindowShape& shape) {
  const int before = std::max(shape.margin, shape.delay);
  return {run.first + before, run.count - before};
}

}  // namespace

WindowedSeries::WindowedSeries(Backend& backend, const Problem& problem, Series series)
    : series_(std::move(series)),
      stored_(backend.store(series_.values)),
      states_(problem.state_count()),
      inputs_(problem.input_count()) {
  const Matrix z = deviations(problem, series_) * problem.box().cwiseInverse().asDiagonal();
  running_z_.resize(z.rows() + 1, states_ + 1);
  running_z_.row(0).setZero();
  running_z_.bottomRows(z.rows()) << z, z.rowwise().squaredNorm();
  // An outlier is capped, so that it cannot swamp the sums after it.
  for (auto column : running_z_.colwise())
    for (Index row = 1; row < column.size(); ++row) column[row] = column[row - 1] + std::clamp(column[row], -1e4, 1e4);
}

double WindowedSeries::usable_share(const WindowShape& shape) const {
  Index rows = 0;
  for (const Run& run : series_.runs) rows += usable(run, shape).count > shape.steps ? run.count : 0;
  return static_cast<double>(rows) / static_cast<double>(std::max<Index>(1, series_.values.rows()));
}

Samples WindowedSeries::windows(const WindowShape& shape) const {
  const int span = shape.even_odd ? 2 : 1, stride = shape.tapered ? shape.steps / 2 : shape.steps;
  Windows windows{stored_, {}, taps(shape, span, series_.step), span};
  for (int i = 0; i < states_; ++i) windows.reads.push_back({i, 0});
  for (int j = 0; j < inputs_; ++j)
    for (int shift = -span; shift < span; ++shift) windows.reads.push_back({states_ + j, shift - shape.delay});

  for (const Run& run : series_.runs) {
    const auto [first, count] = usable(run, shape);
    const Index slack = count - 1 - shape.steps, gaps = (slack + stride / 2) / stride;
    for (Index k = 0; slack >= 0 && k <= gaps; ++k) {
      const Index start = first + (gaps > 0 ? k * slack / gaps : 0);
      const auto mean = (running_z_.row(start + shape.steps + 1) - running_z_.row(start)) / (shape.steps + 1);
      if (mean.head(states_).cwiseAbs().maxCoeff() > kFarthestMean) continue;
      windows.starts.push_back(start);
      windows.weights.push_back(mean[states_]);
    }
  }
  const auto count = std::ssize(windows.starts);
  // The floor keeps a log that mostly rests at the set point from weighting its rest alone.
  const Vector sizes = to_vector(windows.weights);
  const double typical = count > 0 ? std::max({quantile(sizes, 0.5), sizes.mean() / 2, 1e-300}) : 1;
  for (double& weight : windows.weights) weight = shape.relative ? relative_weight(weight / typical).value() : 1;

  return {std::move(windows), count, [n = states_, m = inputs_, shifts = 2 * span](Graph& graph) {
            SampleNode node{graph.inputs(n)};
            std::vector<Exprs> held(m);
            for (Exprs& rows : held) rows = graph.inputs(shifts);
            node.difference = graph.inputs(1)[0];
            node.duration = graph.inputs(1)[0];
            const Exprs shares = graph.inputs(shifts);
            for (const Exprs& rows : held) node.u.push_back(dot(rows, shares));
            return std::vector{node};
          }};
}

}  // namespace hjb
