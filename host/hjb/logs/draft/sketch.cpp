#include "hjb/logs/draft/sketch.hpp"

#include <numbers>

#include "hjb/base/error.hpp"
#include "hjb/base/limits.hpp"
#include "hjb/base/text.hpp"
#include "hjb/base/unicode.hpp"
#include "hjb/logs/angles.hpp"
#include "hjb/logs/clocks.hpp"
#include "hjb/logs/draft/columns.hpp"
#include "hjb/logs/draft/traits.hpp"
#include "hjb/logs/recordings.hpp"
#include "hjb/logs/sources.hpp"

namespace hjb::logs {
namespace {

constexpr double kDegree = std::numbers::pi / 180;

/// The size of a rate comes from differences over a few readings, since those of single ones are mostly noise.
double fastest_rate(const std::vector<Signal>& parts, bool is_angle) {
  constexpr size_t kApart = 8;
  double fastest = 0;
  for (const Signal& part : parts) {
    const Signal x = is_angle ? part.unwrapped(0) : part;
    const size_t apart = std::min(kApart, x.size() - 1);
    for (size_t k = apart; k < x.size() && apart > 0; ++k)
      fastest = std::max(fastest, std::abs(x.values[k] - x.values[k - apart]) / (x.time[k] - x.time[k - apart]));
  }
  return fastest > 0 ? fastest : 1;
}

class Sketcher {
 public:
  Sketcher(const std::vector<Path>& paths, const DraftOptions& options)
      : sources_(paths.begin(), paths.end()), options_(options), offers_(list_offers(paths, options)) {}

  Sketch sketch() && {
    inputs_ = choose(options_.inputs);
    disturbances_ = choose(options_.disturbances);
    states_ = choose(options_.states);
    survey();
    choose_states();
    measure(read_as_solve_will());
    for (const std::string& word : options_.rates) add_derived_rate(word);
    if (!inputs_.empty()) find_logged_rates();
    take_setpoints();
    sketch_.format = offers_.format;
    return std::move(sketch_);
  }

 private:
  using Columns = std::vector<size_t>;  // positions among the offers

  const Heading& heading(size_t column) const { return offers_.signals[column].heading; }

  Columns choose(const std::vector<std::string>& words) {
    Columns chosen;
    for (const std::string& word : words) {
      chosen.push_back(offers_.find(word));
      if (!used_.insert(chosen.back()).second) throw InputError(text("column '{}' is named twice", word));
    }
    return chosen;
  }

  /// Reads every column, to see what each one is.
  void survey() {
    Request request{.format = offers_.format, .lenient = true};
    for (const Offer& offer : offers_.signals) request.signals.push_back({offer.column});
    for (const Columns& held : {inputs_, disturbances_})
      for (const size_t column : held) request.signals[column].is_held = true;
    for (size_t column = 0; column < request.signals.size(); ++column)
      if (is_named_as_setpoint(heading(column))) request.signals[column].is_held = true;
    std::vector<std::string> notes;
    surveyed_ = read_recordings(sources_, request, notes);
    for (size_t column = 0; column < request.signals.size(); ++column)
      extents_.push_back(extent_of(signals_of(surveyed_, column)));
    for (const size_t column : used_)
      if (!extents_[column].varies())
        throw InputError(text("column '{}' holds no numbers that vary: choose another", offers_.signals[column].name));
  }

  bool is_setpoint(size_t column) const {
    const auto is_for = [&](const Offer& other) { return setpoint_affinity(heading(column), other.heading) == 2; };
    return is_named_as_setpoint(heading(column)) || std::ranges::any_of(offers_.signals, is_for);
  }

  /// Why a column is no state; empty if it may be one.
  std::string objection_to(size_t column) const {
    constexpr double kFewestReadings = 20;
    if (extents_[column].seen == kNowhere) return "no numbers";
    if (is_setpoint(column)) return "a set point";
    if (!extents_[column].varies()) return "constant";
    const double most = std::ranges::max_element(extents_, {}, &Extent::readings)->readings;
    if (extents_[column].readings < std::min(kFewestReadings, most / 10)) return "few readings";
    if (is_counter(heading(column), signals_of(surveyed_, column))) return "a counter or a clock";
    for (const size_t other : used_)
      if (extents_[other].fingerprint == extents_[column].fingerprint)
        return "a copy of " + offers_.signals[other].name;
    return "";
  }

  void choose_states() {
    for (size_t column = 0; column < offers_.signals.size(); ++column) {
      if (used_.contains(column)) continue;
      const std::string objection = objection_to(column);
      if (is_setpoint(column) && extents_[column].seen != kNowhere) setpoints_.push_back(column);
      if (objection.empty() && options_.states.empty()) {
        states_.push_back(column);
        used_.insert(column);
      } else {
        sketch_.left_out.push_back(offers_.signals[column].name + (objection.empty() ? "" : " (" + objection + ")"));
      }
    }
    if (states_.empty() || states_.size() > limits::kStates)
      throw InputError(
          text("{} columns could be states: choose from 1 to {} with --states", states_.size(), limits::kStates));
  }

  SketchedSignal outline(size_t column) const {
    const Offer& offer = offers_.signals[column];
    if (is_utf8(offer.column)) return {offer.name, offer.column};
    if (offer.heading.name == offer.name) return {offer.name, offer.name};  // only its unit cannot be written
    throw InputError(text("the heading '{}' is not UTF-8: save the log as UTF-8", printable(offer.column)));
  }

  Log read_as_solve_will() {
    Problem problem{.log = offers_.format};
    for (const size_t column : states_) {
      SketchedSignal& state = sketch_.states.emplace_back(outline(column));
      const double turn = wrapping_turn(signals_of(surveyed_, column));
      state.is_angle = turn > 0;
      state.is_in_degrees = turn == 360;
      problem.states.push_back({.name = state.name,
                                .column = state.column,
                                .scale = state.is_in_degrees ? kDegree : 1,
                                .angle = state.is_angle});
    }
    for (const size_t column : inputs_) {
      const SketchedSignal& input = sketch_.inputs.emplace_back(outline(column));
      problem.inputs.push_back({input.name, input.column});
    }
    for (const size_t column : disturbances_) {
      const SketchedSignal& load = sketch_.disturbances.emplace_back(outline(column));
      problem.disturbances.push_back({load.name, load.column});
    }
    return read_logs(problem, sources_);
  }

  void measure(Log log) {
    runs_ = std::move(log.runs);
    sketch_.notes = std::move(log.notes);
    size_t k = 0;
    for (auto* signals : {&sketch_.states, &sketch_.inputs, &sketch_.disturbances}) {
      for (SketchedSignal& signal : *signals) {
        const std::vector<Signal> parts = signals_of(runs_, k++);
        Extent extent = signal.is_angle ? extent_of_angle(parts, circular_mean(parts)) : extent_of(parts);
        if (!extent.varies())
          throw InputError(text("column '{}' does not vary while the others are logged: choose another", signal.name));
        if (signal.is_angle && (extent.seen.contains(0) || width_of(extent.seen) > 6))
          extent = extent_of_angle(parts, 0);
        signal.seen = extent.seen;
        if (extent.seen.contains(0)) continue;
        signal.setpoint = extent.mean;
        signal.why_setpoint = "the mean, since the logs never reach 0";
      }
    }
  }

  void add_derived_rate(const std::string& word) {
    const size_t k = std::ranges::find(states_, offers_.find(word)) - states_.begin();
    if (k == states_.size()) throw InputError(text("--rates names '{}', which is not a state", word));
    const SketchedSignal base = sketch_.states[k];
    if (has_rate(base)) throw InputError(text("--rates names '{}' twice", word));
    const double fastest = fastest_rate(signals_of(runs_, k), base.is_angle);
    sketch_.states.push_back(
        {.name = offers_.unused_name(base.name + "_rate"), .seen = {-fastest, fastest}, .rate_of = base.name});
  }

  bool has_rate(const SketchedSignal& state) const {
    return std::ranges::count(sketch_.states, state.name, &SketchedSignal::rate_of) > 0;
  }

  /// Whether a state is `base`, or its rate, or the rate of that, and so on.
  bool derives_from(const SketchedSignal& state, const SketchedSignal& base) const {
    if (&state == &base || state.rate_of.empty()) return &state == &base;
    return derives_from(*std::ranges::find(sketch_.states, state.rate_of, &SketchedSignal::name), base);
  }

  void find_logged_rates() {
    for (size_t j = 0; j < states_.size(); ++j) {
      SketchedSignal& rate = sketch_.states[j];
      const SketchedSignal* best = nullptr;
      double best_correlation = 0.95;
      for (size_t i = 0; i < states_.size() && !rate.is_angle; ++i) {
        const SketchedSignal& base = sketch_.states[i];
        if (has_rate(base) || derives_from(base, rate)) continue;
        const RateFit fit = fit_rate(runs_, i, j, base.is_angle);
        if (fit.correlation <= best_correlation || std::abs(fit.slope / (base.is_in_degrees ? kDegree : 1) - 1) >= 0.1)
          continue;
        best = &base;
        best_correlation = fit.correlation;
      }
      if (!best) continue;
      rate.rate_of = best->name;
      rate.setpoint = 0;
      rate.is_in_degrees = best->is_in_degrees;
      if (rate.is_in_degrees) rate.seen = {rate.seen.low * kDegree, rate.seen.high * kDegree};
    }
  }

  /// The state that a set point is named after, or else that follows it most closely.
  std::optional<size_t> state_that_follows(size_t column) const {
    std::optional<size_t> best;
    std::pair<int, double> best_fit{0, -0.5};
    for (size_t k = 0; k < states_.size(); ++k) {
      const double error = tracking_error(surveyed_, states_[k], column) / width_of(extents_[states_[k]].seen);
      const std::pair fit(setpoint_affinity(heading(column), heading(states_[k])), -error);
      if (fit <= best_fit) continue;
      best = k;
      best_fit = fit;
    }
    // One that is named after a column that was left out is not another state's.
    const auto is_for = [&](const Offer& other) { return setpoint_affinity(heading(column), other.heading) > 0; };
    return best_fit.first == 0 && std::ranges::any_of(offers_.signals, is_for) ? std::nullopt : best;
  }

  /// No more states can be held at their set points than there are inputs.
  void take_setpoints() {
    size_t tracked = 0;
    for (const size_t column : setpoints_) {
      const std::optional<size_t> k = state_that_follows(column);
      if (!k || sketch_.states[*k].track || !sketch_.states[*k].rate_of.empty()) continue;
      SketchedSignal& state = sketch_.states[*k];
      const double scale = state.is_in_degrees ? kDegree : 1;
      const Extent& logged = extents_[column];
      const Range covered{scale * logged.seen.low, scale * logged.seen.high};
      const double nominal = covered.contains(0) && state.seen.contains(0)
                                 ? 0
                                 : std::clamp(scale * logged.mean, covered.low, covered.high);
      if (!state.seen.contains(nominal)) continue;
      state.setpoint = nominal;
      state.why_setpoint = "from the column " + offers_.signals[column].name;
      if (!logged.varies() || tracked == std::max<size_t>(inputs_.size(), 1)) continue;
      state.track = covered;
      ++tracked;
    }
  }

  std::vector<LogSource> sources_;
  const DraftOptions& options_;
  Offers offers_;

  Columns inputs_, disturbances_, states_, setpoints_;
  std::set<size_t> used_;

  Recordings surveyed_;          // every offer
  std::vector<Extent> extents_;  // of those
  Recordings runs_;              // the chosen ones, as the problem orders them
  Sketch sketch_;
};

/// Stamps that count from 1970 show their unit by their size.
std::string unit_of_epoch(const std::vector<Path>& paths, const DraftOptions& options) {
  const Offers offers = list_offers(paths, options);
  Request request{.format = offers.format, .lenient = true, .partial = true};
  for (const Offer& offer : offers.signals) request.signals.push_back({offer.column});
  const Clock clock = std::move(read_tables(paths[0], request)[0].time);
  constexpr double kSecondsTo2001 = 1e9;
  constexpr double kSecondsTo2096 = 4e9;
  for (const char* unit : {"ms", "us", "ns"})
    if (Range{kSecondsTo2001, kSecondsTo2096}.contains(static_cast<double>(clock.origin) * kSecondsPerUnit.at(unit)))
      return unit;
  return "";
}

}  // namespace

Sketch sketch_problem(const std::vector<Path>& paths, const DraftOptions& options) {
  try {
    return Sketcher(paths, options).sketch();
  } catch (const UnclearClock& error) {
    DraftOptions settled = options;
    if (options.time_unit.empty()) settled.time_unit = unit_of_epoch(paths, options);
    if (settled.time_unit == options.time_unit)
      throw InputError(text("{}. For `hjb init`, the option is {}", error.what(), error.option));
    return sketch_problem(paths, settled);
  }
}

}  // namespace hjb::logs
