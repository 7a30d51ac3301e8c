#include "hjb/identify/series.hpp"

#include "hjb/problem/formulas.hpp"

namespace hjb {
namespace {

Vector convolve(const Eigen::Ref<const Vector>& signal, const Vector& kernel) {
  Vector result = Vector::Zero(signal.size() - kernel.size() + 1);
  constexpr Index kPiece = 2048;  // stays in the cache
  for (Index first = 0; first < result.size(); first += kPiece) {
    const Index count = std::min(kPiece, result.size() - first);
    for (Index j = 0; j < kernel.size(); ++j)
      result.segment(first, count) += kernel[j] * signal.segment(first + j, count);
  }
  return result;
}

}  // namespace

Series derive_rates(const Problem& problem, Series series, std::vector<bool> derived, int half_width) {
  if (std::ranges::count(derived, true) == 0) return series;
  const Vector offsets = Vector::LinSpaced(2 * half_width + 1, -half_width, half_width);
  const Vector slope = offsets / (offsets.squaredNorm() * series.step);
  const Vector parabola = half_width * (half_width + 1.0) - offsets.array().square(),
               smooth = parabola / parabola.sum();

  Series result{{}, {}, series.step};
  std::erase_if(series.runs, [&](const Run& run) { return run.count <= offsets.size(); });
  Index rows = 0;
  for (const Run& run : series.runs) rows += result.runs.emplace_back(rows, run.count - offsets.size() + 1).count;
  result.values.resize(rows, series.values.cols());

  // A rate of a derived rate waits for the next round.
  const std::vector<bool> waiting = derived;
  for (int column = 0; column < series.values.cols(); ++column) {
    const int base =
        column < problem.state_count() && waiting[column] ? problem.find_state(problem.states[column].rate_of) : -1;
    const bool ready = base >= 0 && !waiting[base];
    if (ready) derived[column] = false;
    for (size_t r = 0; r < series.runs.size(); ++r)
      result.values.col(column).segment(result.runs[r].first, result.runs[r].count) =
          convolve(series.values.col(ready ? base : column).segment(series.runs[r].first, series.runs[r].count),
                   ready ? slope : smooth);
  }
  return derive_rates(problem, std::move(result), derived, half_width);
}

Series excerpt(const Series& series, Index rows) {
  if (series.values.rows() <= rows) return series;
  constexpr Index kStretch = 10'000;
  const double share = static_cast<double>(rows) / static_cast<double>(series.values.rows());
  Series result{{}, {}, series.step};
  std::vector<Index> kept;
  for (const auto [first, count] : series.runs)
    for (Index start = first; start < first + count; start += kStretch) {
      if (static_cast<double>(kept.size()) > share * static_cast<double>(start)) continue;
      const Run stretch = result.runs.emplace_back(std::ssize(kept), std::min(kStretch, first + count - start));
      for (Index k = 0; k < stretch.count; ++k) kept.push_back(start + k);
    }
  result.values = series.values(kept, Eigen::all);
  return result;
}

Matrix deviations(const Problem& problem, const Series& series) {
  Matrix result = series.values.leftCols(problem.state_count()).rowwise() - problem.setpoint().transpose();
  for (int i = 0; i < problem.state_count(); ++i)
    if (problem.states[i].angle) result.col(i) -= kTurn * (result.col(i) / kTurn).array().rint().matrix();
  return result;
}

std::vector<Range> coverage(const Problem& problem, const Series& series) {
  const Matrix offsets = deviations(problem, series);
  std::vector<Range> ranges;
  for (int i = 0; const State& state : problem.states) {
    ranges.push_back(
        {state.setpoint + quantile(offsets.col(i), 0.002), state.setpoint + quantile(offsets.col(i), 0.998)});
    ++i;
  }
  return ranges;
}

}  // namespace hjb
