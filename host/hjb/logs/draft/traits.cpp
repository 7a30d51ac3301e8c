#include "hjb/logs/draft/traits.hpp"

#include <complex>
#include <numbers>
#include <set>

#include "hjb/base/text.hpp"
#include "hjb/logs/locate.hpp"

namespace hjb::logs {
namespace {

using Words = std::vector<std::string>;

constexpr double kTurn = 2 * std::numbers::pi;

const std::set<std::string> kSetpointWords{"setpoint", "setpt",   "sp",  "ref", "reference",
                                           "target",   "desired", "des", "soll"};
// These mark a set point only beside the name of a state. Elsewhere they may be an input.
const std::set<std::string> kCommandWords{"cmd", "command", "demand", "set", "goal"};
const std::set<std::string> kMeasurementWords{"meas", "measured", "pv", "actual", "act", "fb", "feedback", "ist"};

Words name_words(const Heading& heading) {
  Words words = words_of(heading.name);
  const auto is_set_point = [](const std::string& a, const std::string& b) { return a == "set" && b == "point"; };
  if (const auto set = std::ranges::adjacent_find(words, is_set_point); set != words.end())
    *words.erase(set) = "setpoint";
  return words;
}

bool has_word(const Words& words, const std::set<std::string>& marks) {
  return std::ranges::any_of(words, [&](const std::string& word) { return marks.contains(word); });
}

Extent extent_after(const std::vector<Signal>& parts, const auto& adjust) {
  Extent extent;
  for (const Signal& part : parts) {
    for (const double reading : part.values) {
      const double value = adjust(reading);
      extent.seen = hull(extent.seen, {value, value});
      extent.mean += (value - extent.mean) / ++extent.readings;
      extent.fingerprint += value * std::sqrt(extent.readings + 0.1);
    }
  }
  return extent;
}

/// Whether it rises in proportion to time, to within a few steps.
bool keeps_time(const Signal& part) {
  if (part.size() < 2) return true;
  const double rise = part.values.back() - part.values.front();
  const double rate = rise / (part.time.back() - part.time.front());
  const double room = std::min(rise / 50, std::max(rise / 1000, 3 * rise / static_cast<double>(part.size())));
  for (size_t k = 0; k < part.size(); ++k)
    if (!(std::abs(part.values[k] - part.values[0] - rate * (part.time[k] - part.time[0])) < room)) return false;
  return true;
}

}  // namespace

Extent extent_of(const std::vector<Signal>& parts) { return extent_after(parts, std::identity()); }

Extent extent_of_angle(const std::vector<Signal>& parts, double centre) {
  return extent_after(parts, [&](double angle) { return centre + std::remainder(angle - centre, kTurn); });
}

double circular_mean(const std::vector<Signal>& parts) {
  std::complex<double> sum;
  for (const double angle : sorted_values(parts)) sum += std::polar(1.0, angle);
  return std::arg(sum);
}

bool is_counter(const Heading& heading, const std::vector<Signal>& parts) {
  constexpr size_t kFewestSteps = 10;
  static const std::set<std::string> counting_words{"seq",    "sequence",  "index",   "idx",    "counter", "frame",
                                                    "sample", "iteration", "tick",    "ticks",  "sec",     "secs",
                                                    "nsec",   "nsecs",     "nanosec", "millis", "micros",  "uptime"};
  const std::vector<double> changes =
      sorted_sample(parts, 1, [](const Signal& part, size_t k) { return part.values[k] - part.values[k - 1]; });
  if (changes.size() < kFewestSteps) return false;
  const auto falls = std::ranges::lower_bound(changes, 0.0) - changes.begin();
  const auto rises = changes.end() - std::ranges::upper_bound(changes, 0.0);
  if (rises <= 3 * falls) return false;
  if (is_named_like_a_clock(heading) || has_word(words_of(heading.name), counting_words)) return true;
  const double step = quantile_of(changes, 0.5);
  const bool counts = step > 0 && step == std::floor(step) && quantile_of(changes, 0.15) == quantile_of(changes, 0.9);
  return counts || std::ranges::all_of(parts, keeps_time);
}

double wrapping_turn(const std::vector<Signal>& parts) {
  const double span = width_of(extent_of(parts).seen);
  for (const double turn : {kTurn, 360.0}) {
    if (span < 0.85 * turn || span > 1.01 * turn) continue;
    double largest_move = 0;
    double largest_across = -1;  // the move that a jump amounts to
    for (const Signal& part : parts) {
      for (size_t k = 1; k < part.size(); ++k) {
        const double change = std::abs(part.values[k] - part.values[k - 1]);
        if (change > turn / 2) largest_across = std::max(largest_across, std::abs(turn - change));
        if (change <= turn / 2) largest_move = std::max(largest_move, change);
      }
    }
    if (largest_across >= 0 && largest_across <= 2 * largest_move && largest_across < turn / 6) return turn;
  }
  return 0;
}

bool is_named_as_setpoint(const Heading& heading) { return has_word(name_words(heading), kSetpointWords); }

int setpoint_affinity(const Heading& heading, const Heading& state) {
  Words own = name_words(state);
  std::erase_if(own, [](const std::string& word) { return kMeasurementWords.contains(word); });
  const std::string stem = join(own, "");
  Words words = name_words(heading);
  const std::string whole = join(words, "");
  const auto is_mark = [](const std::string& word) {
    return kSetpointWords.contains(word) || kCommandWords.contains(word);
  };
  if (std::erase_if(words, is_mark) > 0 && join(words, "") == stem) return 2;
  if (!stem.empty() && whole.starts_with(stem) && kSetpointWords.contains(whole.substr(stem.size())))
    return 2;  // as in Tsp
  return is_named_as_setpoint(heading) && words.size() == 1 && !own.empty() && words[0] == own.back() ? 1 : 0;
}

double tracking_error(const Recordings& recordings, size_t state, size_t setpoint) {
  double sum = 0;
  double count = 0;
  for (const Recording& recording : recordings) {
    const Signal& x = recording.signals[state];
    const Signal& wanted = recording.signals[setpoint];
    for (size_t k = 0, held = 0; k < x.size() && wanted.size() > 0; ++k) {
      while (held + 1 < wanted.size() && wanted.time[held + 1] <= x.time[k]) ++held;
      sum += std::pow(x.values[k] - wanted.values[held], 2);
      ++count;
    }
  }
  return count > 0 ? std::sqrt(sum / count) : kInfinity;
}

}  // namespace hjb::logs
