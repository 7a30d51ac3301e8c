#include "hjb/logs/outliers.hpp"

#include <set>

#include "hjb/base/text.hpp"
#include "hjb/logs/headings.hpp"

namespace hjb::logs {
namespace {

/// Returns how many readings it removed.
size_t remove(Recordings& recordings, size_t k, const Selection& selection, bool is_held) {
  for (size_t r = 0; r < selection.size(); ++r) {
    Recording& recording = recordings[r];
    Signal& signal = recording.signals[k];
    const std::vector<size_t>& readings = selection[r];
    for (size_t i = 0; i < readings.size() && is_held; ++i) {
      const size_t next = readings[i] + 1;
      if (i == 0 || readings[i - 1] + 1 != readings[i]) recording.lapses.push_back({.low = signal.time[readings[i]]});
      recording.lapses.back().high = next < signal.size() ? signal.time[next] : recording.span.high;
    }
    signal = signal.without(readings);
  }
  return count_of(selection);
}

/// As the file has them.
std::string codes_in_words(const std::vector<Signal>& parts, const Selection& selection, double scale) {
  std::set<double> codes;
  for (size_t r = 0; r < parts.size(); ++r)
    for (const size_t reading : selection[r]) codes.insert(parts[r].values[reading] / scale);
  std::vector<std::string> words;
  for (const double code : codes)
    if (words.size() < 4) words.push_back(text("{:.10g}", code));
  return join(words);
}

}  // namespace

InputSteps::InputSteps(const Recordings& recordings, const Request& request) : recordings_(recordings) {
  constexpr double kLeastShareOfSpan = 0.05;
  for (size_t k = 0; k < request.signals.size(); ++k)
    if (request.signals[k].is_held)
      inputs_.emplace_back(k, kLeastShareOfSpan * width_of(bulk_of(sorted_values(signals_of(recordings, k)))));
}

bool InputSteps::precede(size_t recording, const Signal& state, size_t reading) const {
  const double earliest = state.time[reading - std::min<size_t>(reading, 2)];
  for (const auto& [number, least] : inputs_) {
    const Signal& input = recordings_[recording].signals[number];
    for (size_t k = std::max<size_t>(input.readings_before(earliest), 1);
         k < input.size() && input.time[k] <= state.time[reading]; ++k)
      if (std::abs(input.values[k] - input.values[k - 1]) > least) return true;
  }
  return false;
}

bool InputSteps::explain(const std::vector<Signal>& state, const Selection& selection) const {
  size_t preceded = 0;
  for (size_t r = 0; r < state.size(); ++r)
    preceded += std::ranges::count_if(selection[r], [&](size_t reading) { return precede(r, state[r], reading); });
  if (preceded == 0 || preceded < 0.8 * count_of(selection)) return false;
  const auto is_preceded = [&](const Signal& part, size_t reading) {
    return precede(&part - state.data(), part, reading) ? 1.0 : 0.0;
  };
  const std::vector<double> sample = sorted_sample(state, 0, is_preceded);
  const double usual_share = to_vector(sample).mean();
  return usual_share < 0.6 && std::pow(usual_share, preceded) < 0.05;
}

void remove_outliers(Recordings& recordings, const Request& request, std::vector<std::string>& notes) {
  const InputSteps steps(recordings, request);
  for (size_t k = 0; k < request.signals.size(); ++k) {
    const Wanted& wanted = request.signals[k];
    const std::string name = printable(wanted.heading);
    const std::vector<Signal> parts = signals_of(recordings, k);
    const Selection codes = find_codes(parts, wanted, steps);
    if (const size_t count = remove(recordings, k, codes, wanted.is_held); count > 0)
      notes.push_back(text("dropped {} of '{}' with the bad-value code {}", counted(count, "reading"), name,
                           codes_in_words(parts, codes, wanted.scale)));

    const auto remove_spikes = [&] {
      return remove(recordings, k, find_spikes(signals_of(recordings, k), wanted, steps), wanted.is_held);
    };
    size_t spikes = remove_spikes();
    if (spikes > 0) spikes += remove_spikes();  // a large spike hides a small one beside it
    if (spikes > 0) notes.push_back(text("dropped {} from '{}'", counted(spikes, "spike"), name));
  }
}

size_t count_of(const Selection& selection) {
  size_t count = 0;
  for (const std::vector<size_t>& readings : selection) count += readings.size();
  return count;
}

}  // namespace hjb::logs
