#include "hjb/logs/runs.hpp"

#include "hjb/base/text.hpp"

namespace hjb::logs {
namespace {

/// Stretches of time, in order and apart.
using Stretches = std::vector<Range>;

Stretches intersection(const Stretches& first, const Stretches& second) {
  Stretches common;
  for (size_t i = 0, j = 0; i < first.size() && j < second.size();) {
    if (const Range both = overlap(first[i], second[j]); both.low <= both.high) common.push_back(both);
    if (first[i].high < second[j].high)
      ++i;
    else
      ++j;
  }
  return common;
}

/// From the first reading to the last, but for each long step after a reading k at which `is_lost(k)`.
Stretches between_gaps(const Signal& signal, double step, const auto& is_lost) {
  if (signal.size() == 0) return {};
  Stretches known{{signal.time.front(), signal.time.back()}};
  for (size_t k = 1; k < signal.size(); ++k) {
    if (signal.time[k] - signal.time[k - 1] <= kGap * step || !is_lost(k - 1)) continue;
    known.back().high = signal.time[k - 1];
    known.push_back({signal.time[k], signal.time.back()});
  }
  return known;
}

std::vector<double> sorted_steps(const std::vector<Signal>& parts) {
  return sorted_sample(parts, 1, [](const Signal& part, size_t k) { return part.time[k] - part.time[k - 1]; });
}

/// Silence from an input that is logged on change means that it holds. From one that is sampled, it means lost
/// messages.
class InputHabit {
 public:
  InputHabit(const std::vector<Signal>& parts, double state_step) {
    constexpr size_t kFewestSteps = 20;
    const std::vector<double> steps = sorted_steps(parts);
    const std::vector<double> changes = sorted_changes(parts);
    const std::vector<double> values = sorted_values(parts);
    const double step = quantile_of(steps, 0.5);
    const bool is_regular = quantile_of(steps, 0.1) > 0.5 * step && quantile_of(steps, 0.9) < 1.5 * step;
    const bool is_smooth = 10 * quantile_of(changes, 0.5) < width_of(bulk_of(values));
    const bool keeps_pace = step < 1.5 * state_step;
    repeats_ = quantile_of(changes, 0.05) == 0;
    is_sampled_ = steps.size() >= kFewestSteps &&
                  (quantile_of(changes, 0.5) == 0 || (is_regular && (repeats_ || is_smooth || keeps_pace)));
    extremes_ = {quantile_of(values, 0), quantile_of(values, 1)};
  }

  /// An input that changes at every step may still rest at a limit, or be switched off.
  bool is_lost_after(double value) const {
    const bool may_rest = value == 0 || value <= extremes_.low || value >= extremes_.high;
    return is_sampled_ && (repeats_ || !may_rest);
  }

 private:
  bool repeats_;
  bool is_sampled_;
  Range extremes_;
};

Stretches where_input_is_known(const Signal& input, const InputHabit& habit, double end) {
  const double step = median_step(input.time);
  Stretches known = between_gaps(input, step, [&](size_t k) { return habit.is_lost_after(input.values[k]); });
  if (!known.empty() && (end - input.time.back() <= kGap * step || !habit.is_lost_after(input.values.back())))
    known.back().high = kInfinity;
  return known;
}

Stretches outside_long_lapses(std::vector<Range> lapses, double step) {
  std::erase_if(lapses, [&](Range lapse) { return width_of(lapse) <= kGap * step; });
  std::ranges::sort(lapses, {}, &Range::low);
  Stretches known{Range()};
  for (const Range lapse : lapses) {
    const double resumed = std::max(known.back().low, lapse.high);
    known.back().high = lapse.low;
    known.push_back({resumed, kInfinity});
  }
  return known;
}

class Cutter {
 public:
  Cutter(const Recordings& recordings, const Request& request, const std::vector<bool>& used, Pace pace,
         bool states_may_end)
      : used_(used),
        pace_(pace),
        tolerance_(kSameInstant * pace.step),
        states_may_end_(states_may_end),
        habits_(used.size()) {
    for (size_t k = 0; k < used.size(); ++k)
      if (request.signals[k].is_held) habits_[k].emplace(signals_of(recordings, k), pace.step);
  }

  void cut(const Recording& recording) {
    const Signal& pacer = recording.signals[pace_.signal];
    const Stretches stretches = known_throughout(recording);
    gaps += std::max<size_t>(stretches.size(), 1) - 1;
    dropped += pacer.size();
    for (const Range stretch : stretches) {
      const size_t first = pacer.readings_before(stretch.low - tolerance_);
      const size_t end = pacer.readings_before(std::nextafter(stretch.high + tolerance_, kInfinity));
      if (states_may_end_ ? width_of(stretch) < pace_.step / 2 : end - first < 2) continue;
      Recording& run = runs.emplace_back(Recording{recording.origin});
      run.span = states_may_end_ ? stretch : Range{pacer.time[first], pacer.time[end - 1]};
      const double margin = std::min(tolerance_, width_of(run.span) / 4);
      for (const Signal& signal : recording.signals)
        run.signals.push_back(signal.around({run.span.low + margin, run.span.high - margin}));
      dropped -= std::min(dropped, end - first);
    }
  }

  Recordings runs;
  size_t gaps = 0;
  size_t dropped = 0;  // readings of the fastest state

 private:
  Stretches known_throughout(const Recording& recording) const {
    Stretches known = intersection({recording.span}, outside_long_lapses(recording.lapses, pace_.step));
    std::span<const double> last_clock;  // of a state, whose gaps have been cut out
    for (size_t k = 0; k < used_.size(); ++k) {
      const Signal& signal = recording.signals[k];
      const bool shares_clock =
          signal.size() > 0 && signal.time.data() == last_clock.data() && signal.size() == last_clock.size();
      if (!used_[k] || shares_clock) continue;
      if (habits_[k]) {
        known = intersection(known, where_input_is_known(signal, *habits_[k], recording.span.high));
      } else if (!states_may_end_) {
        known = intersection(known, between_gaps(signal, median_step(signal.time), [](size_t) { return true; }));
        last_clock = signal.time;
      }
    }
    return known;
  }

  const std::vector<bool>& used_;
  Pace pace_;
  double tolerance_;
  bool states_may_end_;
  std::vector<std::optional<InputHabit>> habits_;
};

/// Averaging the steps near the median removes the rounding of the time stamps.
double mean_step_near(const std::vector<Signal>& parts, double median) {
  double sum = 0;
  size_t count = 0;
  for (const Signal& part : parts) {
    for (size_t k = 1; k < part.size(); ++k) {
      const double step = part.time[k] - part.time[k - 1];
      if (std::abs(step - median) >= median / 2) continue;
      sum += step;
      ++count;
    }
  }
  return count > 0 ? sum / count : median;
}

}  // namespace

Pace find_pace(const Recordings& recordings, const Request& request) {
  // A burst of a few readings does not make a state the fastest.
  std::vector<size_t> steps(request.signals.size());
  size_t most_steps = 0;
  for (size_t k = 0; k < steps.size(); ++k) {
    for (const Recording& recording : recordings) steps[k] += std::max<size_t>(recording.signals[k].size(), 1) - 1;
    if (!request.signals[k].is_held) most_steps = std::max(most_steps, steps[k]);
  }
  Pace pace{0, kInfinity};
  for (size_t k = 0; k < steps.size(); ++k) {
    if (steps[k] == 0 || (most_steps > 0 && (request.signals[k].is_held || 4 * steps[k] < most_steps))) continue;
    const double step = quantile_of(sorted_steps(signals_of(recordings, k)), 0.5);
    if (step < 0.99 * pace.step) pace = {k, step};
  }
  if (std::isinf(pace.step)) return {};
  return {pace.signal, mean_step_near(signals_of(recordings, pace.signal), pace.step)};
}

Recordings cut_into_runs(const Recordings& recordings, const Request& request, const std::vector<bool>& used, Pace pace,
                         bool states_may_end, std::vector<std::string>& notes) {
  Cutter cutter(recordings, request, used, pace, states_may_end);
  size_t runs_before = 0;
  for (size_t r = 0; r < recordings.size(); ++r) {
    if (pace.step > 0) cutter.cut(recordings[r]);
    const bool ends_its_file = r + 1 == recordings.size() || recordings[r + 1].origin != recordings[r].origin;
    if (!ends_its_file) continue;
    const auto note = [&](const std::string& words) {
      notes.push_back(text("{}: {}", recordings[r].origin->name, words));
    };
    if (cutter.gaps > 0) note(text("a new run starts after {} in the readings", counted(cutter.gaps, "long gap")));
    if (cutter.dropped > 0)
      note(text("dropped {} taken alone, or while another signal was not known", counted(cutter.dropped, "reading")));
    if (cutter.runs.size() == runs_before) note("it has no two usable rows in succession");
    cutter.gaps = 0;
    cutter.dropped = 0;
    runs_before = cutter.runs.size();
  }
  return std::move(cutter.runs);
}

}  // namespace hjb::logs
