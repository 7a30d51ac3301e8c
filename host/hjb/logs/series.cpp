#include "hjb/logs/series.hpp"

namespace hjb {
namespace {

using logs::kSameInstant;
using logs::Signal;

/// Where a signal's readings fall among the rows of one run: 2.5 is midway between the third row and the fourth.
class Placement {
 public:
  Placement(const Signal& signal, Range span, double step) : time_(signal.time), start_(span.low), rate_(1 / step) {
    const double last = (span.high - span.low) * rate_;
    size_t k = 0;
    while (k < time_.size() && std::abs(exact(k) - static_cast<double>(k)) < kSameInstant) ++k;
    is_row_for_row_ = k == time_.size();
    const auto is_on_a_row = [&](double row) {
      return row < 0 || row > last + 1 || std::abs(row - std::rint(row)) < kSameInstant;
    };
    while (k < time_.size() && is_on_a_row(exact(k))) ++k;
    is_on_rows_ = k == time_.size();
  }

  /// If all readings are on rows but for the rounding of their stamps, they keep their values exactly.
  double operator[](size_t k) const { return is_on_rows_ ? std::rint(exact(k)) : exact(k); }

  bool is_on_rows() const { return is_on_rows_; }
  bool is_row_for_row() const { return is_row_for_row_; }

 private:
  double exact(size_t k) const { return (time_[k] - start_) * rate_; }

  std::span<const double> time_;
  double start_;
  double rate_;
  bool is_row_for_row_;
  bool is_on_rows_;
};

Index count_rows(const Log& log, const logs::Recording& run) {
  const double steps = logs::width_of(run.span) / log.step;
  const bool ends_on_a_row = log.states_may_end || Placement(run.signals[log.fastest], run.span, log.step).is_on_rows();
  return 1 + static_cast<Index>(steps + (ends_on_a_row ? 0.5 : 1e-6));
}

/// A row counts as read if it is the nearest to a reading, or lies between two that only jitter has moved apart.
void interpolate(const Signal& state, const Placement& place, std::span<double> values, std::span<bool> is_reading) {
  constexpr double kJitteredStep = 1.5;
  size_t next = 0;
  double before = -kInfinity;
  double after = place[0];
  for (size_t k = 0; k < values.size(); ++k) {
    const auto row = static_cast<double>(k);
    while (after <= row) {
      before = after;
      ++next;
      after = next < state.size() ? place[next] : kInfinity;
    }
    const bool is_between = next > 0 && next < state.size();
    values[k] = is_between ? std::lerp(state.values[next - 1], state.values[next], (row - before) / (after - before))
                           : state.values[next - (next > 0)];
    is_reading[k] = row - before < 0.5 || after - row <= 0.5 || after - before < kJitteredStep;
  }
}

/// Each row gets the mean of the held input until the next row: its value at the row, plus each change before the
/// next times the share of the step that follows that change.
void hold(const Signal& input, const Placement& place, std::span<double> values) {
  size_t next = 1;
  double change = input.size() > 1 ? place[1] : kInfinity;
  const auto advance = [&] {
    ++next;
    change = next < input.size() ? place[next] : kInfinity;
  };
  for (size_t k = 0; k < values.size(); ++k) {
    const auto row = static_cast<double>(k);
    while (change <= row) advance();
    values[k] = input.values[next - 1];
    for (; change < row + 1; advance()) values[k] += (input.values[next] - input.values[next - 1]) * (row + 1 - change);
  }
}

}  // namespace

Series resample(const Problem& problem, const Log& log) {
  Series series{.step = log.step};
  Index rows = 0;
  for (const logs::Recording& run : log.runs) {
    series.runs.push_back({rows, count_rows(log, run)});
    rows += series.runs.back().count;
  }
  series.values.resize(rows, std::ssize(log.runs.at(0).signals));
  series.is_reading.setConstant(rows, problem.state_count(), false);

  for (Index column = 0; column < series.values.cols(); ++column) {
    const State* state = column < problem.state_count() ? &problem.states[column] : nullptr;
    for (size_t r = 0; r < log.runs.size(); ++r) {
      const auto [first, count] = series.runs[r];
      const std::span values(&series.values(first, column), count);
      const std::span is_reading = state ? std::span(&series.is_reading(first, column), count) : std::span<bool>();
      const Signal& logged = log.runs[r].signals[column];
      const Signal signal = state && state->angle ? logged.unwrapped(state->setpoint) : logged;
      const Placement place(signal, log.runs[r].span, log.step);
      if (signal.size() == 0) {
        std::ranges::fill(values, state && log.has_column[column] ? state->setpoint : 0);
      } else if (place.is_row_for_row() && signal.size() == values.size()) {
        std::ranges::copy(signal.values, values.begin());
        std::ranges::fill(is_reading, true);
      } else if (state) {
        interpolate(signal, place, values, is_reading);
      } else {
        hold(signal, place, values);
      }
    }
  }
  return series;
}

}  // namespace hjb
