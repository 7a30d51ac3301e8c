// find_codes.
#include "hjb/logs/outliers.hpp"

namespace hjb::logs {
namespace {

/// Nines, the ends of the ranges of integers, and numbers that no sensor gives.
bool is_customary_code(double raw) {
  constexpr double kCodes[] = {999,    999.25,  999.9,  999.99, 8888,  9999,  9999.9, 9999.99,    99999,     99999.9,
                               999999, 9999999, 3276.7, 3276.8, 32767, 32768, 65535,  2147483647, 4294967295};
  const double size = std::abs(raw);
  if (size < 998) return false;
  return size > 1e29 || std::ranges::any_of(kCodes, [&](double code) { return std::abs(size - code) < 1e-7 * code; });
}

class CodeFinder {
 public:
  CodeFinder(const std::vector<Signal>& parts, const Wanted& wanted)
      : parts_(parts), wanted_(wanted), sample_(sorted_values(parts)) {
    std::erase_if(sample_, [&](double value) { return is_customary(value); });
    for (const Signal& part : parts) {
      if (part.size() == 0) continue;
      const auto values = Vector::Map(part.values.data(), std::ssize(part.values));
      extremes_ = hull(extremes_, {values.minCoeff(), values.maxCoeff()});
    }
  }

  Selection customary() const {
    const Range bulk = bulk_of(sample_);
    const auto is_far = [&](double value) {
      if (distance_from(bulk, value) <= std::max(2 * width_of(bulk), 0.1 * std::abs(value))) return false;
      // A signal with one other value may be switched between the two.
      const double raw = value / wanted_.scale;
      return width_of(bulk) > 0 || raw < 0 || raw > 1e29;
    };
    if (!is_far(extremes_.low) && !is_far(extremes_.high)) return Selection(parts_.size());
    return stretches([&](double value) { return is_far(value) && is_customary(value) && !is_deliberate(value); }, bulk,
                     1);
  }

  /// Any other extreme value counts only in a signal that otherwise moves in small steps, and only if it stays.
  Selection others(const InputSteps& steps) const {
    constexpr double kFarWidths = 5;
    constexpr size_t kFewestOthers = 50;
    std::vector<double> rest = sample_;
    std::erase_if(rest, [&](double value) { return value == sample_.front() || value == sample_.back(); });
    const Range bulk = bulk_of(rest);
    const auto is_far = [&](double value) { return distance_from(bulk, value) > kFarWidths * width_of(bulk); };
    Selection none(parts_.size());
    if (rest.size() < kFewestOthers || 2 * rest.size() < sample_.size() || width_of(bulk) == 0) return none;
    if (!is_far(extremes_.low) && !is_far(extremes_.high)) return none;
    if (wanted_.is_held) {
      const auto is_wild = [&](double value) {
        return !wanted_.range.contains(value) ||
               (!wanted_.range.is_finite() && distance_from(bulk, value) > 50 * width_of(bulk));
      };
      return stretches([&](double value) { return is_far(value) && is_wild(value); }, bulk, 2);
    }
    if (wanted_.is_angle && width_of(extremes_) < 100) return none;  // whole turns mean nothing
    if (5 * quantile_of(sorted_changes(parts_), 0.5) > width_of(bulk)) return none;

    Selection found = stretches(is_far, bulk, 2);
    Selection onsets(parts_.size());
    for (size_t r = 0; r < found.size(); ++r)
      for (size_t i = 0; i < found[r].size(); ++i)
        if (found[r][i] > 0 && (i == 0 || found[r][i - 1] + 1 != found[r][i])) onsets[r].push_back(found[r][i]);
    const bool is_wild =
        std::max(distance_from(bulk, extremes_.low), distance_from(bulk, extremes_.high)) > 100 * width_of(bulk);
    return !is_wild && steps.explain(parts_, onsets) ? none : found;
  }

 private:
  bool is_customary(double value) const { return is_customary_code(value / wanted_.scale); }
  bool is_deliberate(double value) const {
    return wanted_.is_held && wanted_.range.is_finite() && wanted_.range.contains(value);
  }

  /// The stretches of at least `shortest` equal readings that pass the test, and whose neighbours are nearer to the
  /// bulk than to them, or are codes too.
  Selection stretches(const auto& is_code, Range bulk, size_t shortest) const {
    Selection found;
    for (const Signal& part : parts_) {
      const std::span<const double> x = part.values;
      std::vector<size_t>& readings = found.emplace_back();
      for (size_t first = 0, end = 0; first < x.size(); first = end) {
        while (end < x.size() && x[end] == x[first]) ++end;
        if (end - first < shortest || !is_code(x[first])) continue;
        const auto leaps_to = [&](size_t k) {
          return 4 * distance_from(bulk, x[k]) < std::abs(x[k] - x[first]) || is_customary(x[k]);
        };
        if ((first > 0 && !leaps_to(first - 1)) || (end < x.size() && !leaps_to(end))) continue;
        for (size_t k = first; k < end; ++k) readings.push_back(k);
      }
    }
    return found;
  }

  const std::vector<Signal>& parts_;
  const Wanted& wanted_;
  std::vector<double> sample_;  // sorted, without customary codes
  Range extremes_ = kNowhere;
};

}  // namespace

Selection find_codes(const std::vector<Signal>& parts, const Wanted& wanted, const InputSteps& steps) {
  const CodeFinder finder(parts, wanted);
  const Selection customary = finder.customary();
  const Selection others = finder.others(steps);
  Selection found(parts.size());
  for (size_t r = 0; r < parts.size(); ++r)
    std::ranges::set_union(customary[r], others[r], std::back_inserter(found[r]));
  return found;
}

}  // namespace hjb::logs
