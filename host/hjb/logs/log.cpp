#include "hjb/logs/log.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"
#include "hjb/logs/angles.hpp"
#include "hjb/logs/recordings.hpp"
#include "hjb/logs/runs.hpp"
#include "hjb/logs/sources.hpp"

namespace hjb {
namespace {

using logs::Recording;
using logs::Recordings;

logs::Request request_for(const Problem& problem) {
  const auto heading_of = [](const auto& signal) { return signal.column.empty() ? signal.name : signal.column; };
  logs::Request request{problem.log};
  for (const State& state : problem.states)
    request.signals.push_back({.heading = heading_of(state),
                               .required = state.rate_of.empty() || !state.column.empty(),
                               .is_angle = state.angle,
                               .scale = state.scale});
  for (const Input& input : problem.inputs)
    request.signals.push_back(
        {.heading = heading_of(input), .is_held = true, .scale = input.scale, .range = input.range});
  for (const Disturbance& load : problem.disturbances)
    request.signals.push_back(
        {.heading = heading_of(load), .is_held = true, .scale = load.scale, .range = load.range.value_or(Range())});
  return request;
}

/// A rate that some logs lack is derived in all of them. Returns which signals are left.
std::vector<bool> drop_partly_logged_rates(Recordings& recordings, const logs::Request& request, bool states_may_end,
                                           std::vector<std::string>& notes) {
  std::vector<bool> used;
  for (size_t k = 0; k < request.signals.size(); ++k) {
    const logs::Wanted& wanted = request.signals[k];
    const auto lacks = [&](const Recording& recording) {
      return logs::width_of(recording.span) > 0 && !recording.origin->columns[k].is_present();
    };
    const bool is_read =
        std::ranges::any_of(recordings, [&](const Recording& recording) { return recording.signals[k].size() > 0; });
    if (!is_read && wanted.required && !recordings.empty() && (wanted.is_held || !states_may_end))
      notes.push_back(text("'{}' has no readings", wanted.heading));
    used.push_back(wanted.required || (is_read && std::ranges::none_of(recordings, lacks)));
    if (used.back()) continue;
    if (is_read) notes.push_back(text("not every log has a column '{}', so it is derived", wanted.heading));
    for (Recording& recording : recordings) recording.signals[k] = {};
  }
  return used;
}

/// Logs at very different rates would fill the memory with rows that hold no reading.
void require_one_pace(const Log& log) {
  constexpr double kMostRowsForEachReading = 1000;
  for (const Recording& run : log.runs) {
    const size_t readings = std::ranges::max_element(run.signals, {}, &logs::Signal::size)->size();
    if (!(logs::width_of(run.span) / log.step <= kMostRowsForEachReading * (readings + 100)))
      throw InputError(
          text("{}: a run of {:.3g} s has only {}, while others have one every {:.3g} s: give logs of like rates, in "
               "one unit of time",
               run.origin->name, logs::width_of(run.span), counted(readings, "reading"), log.step));
  }
}

}  // namespace

Log read_logs(const Problem& problem, const std::vector<LogSource>& sources, const ReadOptions& options) {
  if (sources.empty()) throw InputError("no log was given");
  logs::Request request = request_for(problem);
  request.progress = options.progress;
  Log log{.states_may_end = options.states_may_end};
  for (const LogSource& source : sources) log.names.push_back(logs::name_of(source));

  Recordings recordings = logs::read_recordings(sources, request, log.notes);
  const std::vector<bool> used = drop_partly_logged_rates(recordings, request, options.states_may_end, log.notes);
  log.has_column.assign(used.begin(), used.begin() + problem.state_count());
  const logs::Pace pace = logs::find_pace(recordings, request);
  log.step = pace.step;
  log.fastest = pace.signal;
  log.runs = logs::cut_into_runs(recordings, request, used, pace, options.states_may_end, log.notes);
  if (log.runs.empty())
    throw InputError(log.notes.empty() ? "the logs have no two usable rows in succession" : join(log.notes, "\n"));
  require_one_pace(log);
  logs::require_radians(problem, log.runs);
  return log;
}

Index Log::readings() const {
  Index count = 0;
  for (const Recording& run : runs) count += static_cast<Index>(run.signals[fastest].size());
  return count;
}

}  // namespace hjb
