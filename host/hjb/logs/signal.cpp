#include "hjb/logs/signal.hpp"

#include <numbers>

namespace hjb::logs {
namespace {

Signal::Numbers shared(std::vector<double> numbers) {
  return std::make_shared<const std::vector<double>>(std::move(numbers));
}

}  // namespace

Signal::Signal(Numbers clock, Numbers readings)
    : time(clock->data(), readings->size()),
      values(*readings),
      clock_(std::move(clock)),
      readings_(std::move(readings)) {}

Signal::Signal(std::vector<double> clock, std::vector<double> readings)
    : Signal(shared(std::move(clock)), shared(std::move(readings))) {}

Signal Signal::slice(size_t first, size_t end) const {
  Signal part = *this;
  part.time = time.subspan(first, end - first);
  part.values = values.subspan(first, end - first);
  return part;
}

Signal Signal::around(Range span) const {
  const size_t past_start = std::ranges::upper_bound(time, span.low) - time.begin();
  const size_t first = past_start - (past_start > 0);
  return slice(first, std::min(std::max(readings_before(span.high), first) + 1, size()));
}

Signal Signal::without(const std::vector<size_t>& readings) const {
  if (readings.empty()) return *this;
  std::vector<double> kept_time;
  std::vector<double> kept_values;
  kept_time.reserve(size());
  kept_values.reserve(size());
  for (size_t k = 0; k < size(); ++k) {
    if (const size_t passed = k - kept_time.size(); passed < readings.size() && readings[passed] == k) continue;
    kept_time.push_back(time[k]);
    kept_values.push_back(values[k]);
  }
  return {std::move(kept_time), std::move(kept_values)};
}

Signal Signal::unwrapped(double start) const {
  constexpr double kTurn = 2 * std::numbers::pi;
  std::vector<double> angles(values.begin(), values.end());
  double previous = start;
  for (double& angle : angles) {
    if (std::abs(angle - previous) > kTurn / 2) angle -= kTurn * std::rint((angle - previous) / kTurn);
    previous = angle;
  }
  Signal result = *this;
  result.readings_ = shared(std::move(angles));
  result.values = *result.readings_;
  return result;
}

std::vector<Signal> signals_of(std::span<const Recording> recordings, size_t k) {
  std::vector<Signal> signals;
  signals.reserve(recordings.size());
  for (const Recording& recording : recordings) signals.push_back(recording.signals[k]);
  return signals;
}

double quantile_of(const std::vector<double>& sorted, double share) {
  // A tie goes to the lower value.
  return sorted.empty() ? 0 : sorted[static_cast<size_t>(std::ceil(share * (sorted.size() - 1) - 0.5))];
}

std::vector<double> sorted_values(std::span<const Signal> signals) {
  return sorted_sample(signals, 0, [](const Signal& signal, size_t k) { return signal.values[k]; });
}

std::vector<double> sorted_changes(std::span<const Signal> signals) {
  return sorted_sample(
      signals, 1, [](const Signal& signal, size_t k) { return std::abs(signal.values[k] - signal.values[k - 1]); });
}

double median_step(std::span<const double> time) {
  constexpr size_t kBlocks = 64;
  constexpr size_t kStepsInBlock = 16;  // in succession, so that a pattern of long and short steps is seen whole
  const size_t skipped = time.size() / kBlocks - std::min(time.size() / kBlocks, kStepsInBlock);
  std::vector<double> steps;
  for (size_t k = 1; k < time.size(); ++k) {
    if (!(time[k] > time[k - 1])) continue;
    steps.push_back(time[k] - time[k - 1]);
    if (steps.size() % kStepsInBlock == 0) k += skipped;
  }
  if (steps.empty()) return 0;
  const auto middle = steps.begin() + (std::ssize(steps) - 1) / 2;
  std::ranges::nth_element(steps, middle);
  return *middle;
}

}  // namespace hjb::logs
