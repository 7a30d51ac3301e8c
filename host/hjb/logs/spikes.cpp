// find_spikes. Like Hampel's filter, it compares a reading with its neighbours, in units of the signal's own roughness.
#include <numbers>

#include "hjb/logs/outliers.hpp"

namespace hjb::logs {
namespace {

constexpr size_t kLongestBurst = 3;

/// How far a reading lies from the middle of its neighbours: 0 on a ramp, and half the height at a step.
double roughness(std::span<const double> x, size_t k) { return std::abs(x[k] - (x[k - 1] + x[k + 1]) / 2); }

/// The line through readings a and b, at the time of reading k.
double line_at(const Signal& signal, size_t a, size_t b, size_t k) {
  const double slope = (signal.values[b] - signal.values[a]) / (signal.time[b] - signal.time[a]);
  return signal.values[a] + slope * (signal.time[k] - signal.time[a]);
}

/// The roughness about readings [first, end), which one other spike nearby does not raise.
double local_roughness(std::span<const double> x, size_t first, size_t end) {
  constexpr size_t kReach = 11;
  constexpr size_t kRoughFromOneSpike = 3;
  std::vector<double> near;
  for (size_t k = std::max(first, kReach + 1) - kReach; k < std::min(end + kReach, x.size() - 1); ++k)
    if (k + 1 < first || k > end) near.push_back(roughness(x, k));
  if (near.size() < 2 * kRoughFromOneSpike) return kInfinity;
  std::ranges::nth_element(near, near.begin() + kRoughFromOneSpike, std::greater());
  return near[kRoughFromOneSpike];
}

/// How far one reading lies from all three lines that its neighbours offer: from the left, from the right and across. A
/// step, a corner or a curve lies on or between them, and gives 0. So does a reading about which the lines disagree.
double lone_excursion(const Signal& signal, size_t k) {
  const double left = k >= 2 ? line_at(signal, k - 1, k - 2, k) : signal.values[k - 1];
  const double right = k + 2 < signal.size() ? line_at(signal, k + 1, k + 2, k) : signal.values[k + 1];
  const double across = line_at(signal, k - 1, k + 1, k);
  const Range expected{std::min({left, right, across}), std::max({left, right, across})};
  const double excursion = distance_from(expected, signal.values[k]);
  // A reading that keeps step with those on one side of it is sound, though its stamp may be late.
  const bool keeps_step = (k >= 2 && 2 * roughness(signal.values, k - 1) < excursion / 2) ||
                          (k + 2 < signal.size() && 2 * roughness(signal.values, k + 1) < excursion / 2);
  if (keeps_step) return 0;
  return excursion > 2 * width_of(expected) ? excursion : 0;
}

/// The same for the nearer end of readings [first, end), after which the signal must be back where it was.
double burst_excursion(const Signal& signal, size_t first, size_t end) {
  const auto away = [&](size_t k) { return std::abs(signal.values[k] - line_at(signal, first - 1, end, k)); };
  const double excursion = std::min(away(first), away(end - 1));
  return excursion > 4 * std::abs(signal.values[end] - signal.values[first - 1]) ? excursion : 0;
}

/// Single readings that lie far outside the bulk. This is the only test for an input, which may do anything within it.
Selection far_readings(const std::vector<Signal>& parts, const Wanted& wanted, Range bulk) {
  constexpr double kFarWidths = 2;
  constexpr double kFarWidthsWithoutLimits = 50;
  const bool has_no_limits = wanted.is_held && !wanted.range.is_finite();
  const double room = (has_no_limits ? kFarWidthsWithoutLimits : kFarWidths) * width_of(bulk);
  const Range near{bulk.low - room, bulk.high + room};
  Selection found(parts.size());
  for (size_t r = 0; r < parts.size() && room > 0 && !wanted.is_angle; ++r) {
    const std::span<const double> x = parts[r].values;
    for (size_t k = 0; k < x.size(); ++k) {
      if (near.contains(x[k]) || (wanted.is_held && !has_no_limits && wanted.range.contains(x[k]))) continue;
      // The neighbours of a peak that decays are outside the bulk too.
      const auto is_back = [&](size_t next) { return distance_from(bulk, x[next]) < width_of(bulk) / 2; };
      if ((k == 0 || is_back(k - 1)) && (k + 1 == x.size() || is_back(k + 1))) found[r].push_back(k);
    }
  }
  return found;
}

class SpikeFinder {
 public:
  SpikeFinder(const std::vector<Signal>& parts, double span) : parts_(parts), span_(span) {
    constexpr double kThirdQuartileInDeviations = 1.15;  // of the size of a normal variable
    const auto rough = [](const Signal& signal, size_t k) { return roughness(signal.values, k - 1); };
    const double deviation = quantile_of(sorted_sample(parts, 2, rough), 0.75) / kThirdQuartileInDeviations;
    const std::vector<double> changes = sorted_changes(parts);
    const auto quantum = std::ranges::upper_bound(changes, 0.0);
    least_ = quantum == changes.end() ? kInfinity : std::max({6 * deviation, 2.5 * *quantum, span / 100});
  }

  Selection find() && {
    constexpr double kLargestShare = 0.05;  // more is how the signal behaves
    size_t total = 0;
    for (size_t r = 0; r < parts_.size(); ++r) {
      scan(r);
      total += parts_[r].size();
    }
    scan_ends(true);
    scan_ends(false);
    Selection found(parts_.size());
    if (candidates_.size() > std::max(1.0, kLargestShare * total)) return found;
    const double explained = height_of_real_pulses();
    for (const Candidate& candidate : candidates_)
      if (candidate.excursion > explained) found[candidate.part].push_back(candidate.reading);
    for (std::vector<size_t>& readings : found) std::ranges::sort(readings);
    return found;
  }

 private:
  struct Candidate {
    size_t part;
    size_t reading;
    double excursion;
  };

  void scan(size_t r) {
    const std::span<const double> x = parts_[r].values;
    for (size_t k = 1; k + 1 < x.size(); ++k) {
      if (2 * roughness(x, k) <= least_) continue;
      if (const size_t length = take_spike_at(r, k); length > 0) {
        k += length;
      } else {
        rough_places_.emplace_back(r, k);
      }
    }
  }

  /// The first or last reading of a run has neighbours on one side only, and may show a real transient. So it is judged
  /// against the same end of the other runs, if there are many.
  void scan_ends(bool first) {
    constexpr size_t kFewestRuns = 20;
    constexpr size_t kShortestRun = 8;
    std::vector<Candidate> ends;
    std::vector<double> excursions;
    for (size_t r = 0; r < parts_.size(); ++r) {
      const Signal& part = parts_[r];
      if (part.size() < kShortestRun) continue;
      const auto inward = [&](size_t places) { return first ? places : part.size() - 1 - places; };
      const double excursion = std::abs(part.values[inward(0)] - line_at(part, inward(1), inward(2), inward(0)));
      excursions.push_back(excursion);
      if (excursion > 20 * roughness(part.values, inward(2))) ends.push_back({r, inward(0), excursion});
    }
    if (excursions.size() < kFewestRuns) return;
    std::ranges::sort(excursions);
    const double least = std::max({2 * least_, span_ / 10, 10 * quantile_of(excursions, 0.9)});
    std::ranges::copy_if(ends, std::back_inserter(candidates_),
                         [&](const Candidate& end) { return end.excursion > least; });
  }

  /// Returns its length, or 0 if none starts here.
  size_t take_spike_at(size_t r, size_t first) {
    const Signal& signal = parts_[r];
    for (size_t end = first + 1; end <= first + kLongestBurst && end < signal.size(); ++end) {
      const bool is_lone = end == first + 1;
      const double excursion = is_lone ? lone_excursion(signal, first) : burst_excursion(signal, first, end);
      if (excursion <= (is_lone ? least_ : std::max(2 * least_, span_ / 10))) continue;
      if (excursion <= (is_lone ? 4 : 12) * local_roughness(signal.values, first, end)) continue;
      for (size_t k = first; k < end; ++k)
        if (2 * std::abs(signal.values[k] - line_at(signal, first - 1, end, k)) > excursion)
          candidates_.push_back({r, k, excursion});
      if (!rough_places_.empty() && rough_places_.back() == std::pair(r, first - 1)) rough_places_.pop_back();
      return end - first;
    }
    return 0;
  }

  /// A signal that often steps, as a fast state does under a held input, may also step and step back at once.
  double height_of_real_pulses() const {
    constexpr size_t kFewestRoughPlaces = 10;
    const size_t rank = std::max(kFewestRoughPlaces, 2 * candidates_.size());
    if (candidates_.empty() || rough_places_.size() <= rank) return 0;
    std::vector<double> heights;
    heights.reserve(rough_places_.size());
    for (const auto& [r, k] : rough_places_) heights.push_back(2 * roughness(parts_[r].values, k));
    const auto typical = heights.begin() + static_cast<std::ptrdiff_t>(rank);
    std::ranges::nth_element(heights, typical, std::greater());
    // Steps of a good part of the span allow pulses of all of it.
    return *typical > span_ / 10 ? std::max(2 * *typical, 1.5 * span_) : *typical;
  }

  const std::vector<Signal>& parts_;
  double span_;
  double least_;  // the smallest excursion that noise and quantisation do not explain
  std::vector<Candidate> candidates_;
  std::vector<std::pair<size_t, size_t>> rough_places_;  // the part and the reading, where it is no spike
};

}  // namespace

Selection find_spikes(const std::vector<Signal>& parts, const Wanted& wanted, const InputSteps& steps) {
  constexpr size_t kFewestForAPattern = 3;
  std::vector<Signal> course = parts;
  if (wanted.is_angle)
    for (Signal& part : course) part = part.unwrapped(0);
  const Range bulk = bulk_of(sorted_values(course));
  Selection far = far_readings(parts, wanted, bulk);
  if (wanted.is_held) return far;

  const double span = wanted.is_angle ? std::min(width_of(bulk), 2 * std::numbers::pi) : width_of(bulk);
  const Selection near = SpikeFinder(course, span).find();
  Selection found(parts.size());
  for (size_t r = 0; r < parts.size(); ++r) std::ranges::set_union(far[r], near[r], std::back_inserter(found[r]));
  if (!steps.explain(parts, found)) return found;
  if (count_of(far) > 0 && count_of(found) < kFewestForAPattern) return far;
  for (size_t r = 0; r < parts.size(); ++r)
    std::erase_if(found[r], [&](size_t k) { return steps.precede(r, parts[r], k); });
  return found;
}

}  // namespace hjb::logs
