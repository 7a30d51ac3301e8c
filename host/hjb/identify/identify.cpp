#include "hjb/identify/identify.hpp"

#include <utility>

#include "hjb/base/finding.hpp"
#include "hjb/base/linalg.hpp"
#include "hjb/base/text.hpp"
#include "hjb/identify/autoregression.hpp"
#include "hjb/identify/candidates.hpp"
#include "hjb/identify/end_stops.hpp"
#include "hjb/identify/excitation.hpp"
#include "hjb/identify/input_noise.hpp"
#include "hjb/identify/sensed.hpp"
#include "hjb/identify/simulation_error.hpp"
#include "hjb/identify/survey.hpp"

namespace hjb {
namespace {

constexpr int kLongestHorizon = 200;        // rows
constexpr Index kMostSearchedSignals = 24;  // sensors and drives, beyond which no hidden states are looked for
constexpr Index kMostRivalledTerms = 150;   // of a continuous model; one with hidden states cannot be as nonlinear
constexpr double kHopelessError = 0.3;      // of the sensors' spreads
constexpr double kRoughFit = 0.1;           // of a state's rms rate
constexpr Index kShownRows = 20'000;
// Differences in the mean logarithm of the forecasts' errors. The continuous model is preferred: it holds between the
// rows and far from the data, and is fitted to all of a long log. Coloured noise biases it, and flatters its forecasts.
constexpr double kColouredPenalty = 0.06;
constexpr double kSparseBonus = 0.03, kLinearBonus = 0.015, kSimplicityBonus = 0.012, kPlausible = 0.04;
// What hidden states can gain over the true continuous model, by forecasting a logged controller or the errors of an
// input's column. A model that does so can mislead a new controller.
constexpr double kFlattery = 0.7;
// The share of a range that the logs must cover, for a model that is linear and for one that is not.
constexpr double kLeastLinearCoverage = 0.02, kLeastCoverage = 0.25;

/// What the user states, in rows; -1 where it is to be found.
Shifts stated_shifts(const Problem& problem, const std::vector<int>& sensors, double step) {
  const auto rows = [&](std::optional<double> delay) {
    return delay ? static_cast<int>(std::min(1e9, std::round(*delay / step))) : -1;
  };
  Shifts shifts;
  for (const Input& input : problem.inputs) shifts.drives.push_back(rows(input.delay));
  shifts.drives.resize(problem.input_count() + problem.disturbance_count(), -1);
  for (const int i : sensors) shifts.sensors.push_back(rows(problem.states[i].delay));
  return shifts;
}

/// `shifts`, with `drives` in place of each unknown one of a drive, and 0 of a sensor.
Shifts completed(Shifts shifts, int drives) {
  std::ranges::replace(shifts.drives, -1, drives);
  std::ranges::replace(shifts.sensors, -1, 0);
  return shifts;
}

/// The series with each signal moved by its dead time, and without the rows that then lack one.
Series shifted(Series series, const std::vector<int>& sensors, const Shifts& shifts) {
  if (shifts.longest() == 0) return series;
  const int latest = std::ranges::max(shifts.sensors);
  std::vector<int> ages(series.values.cols(), latest);
  for (size_t s = 0; s < sensors.size(); ++s) ages[sensors[s]] -= shifts.sensors[s];
  for (size_t j = 0; j < shifts.drives.size(); ++j) ages[ages.size() - shifts.drives.size() + j] += shifts.drives[j];
  Series moved{Matrix(series.values.rows(), series.values.cols()), {}, series.step};
  Index rows = 0;
  for (const auto [first, count] : series.runs) {
    const Index kept = count - shifts.longest();
    if (kept < 2) continue;
    for (Index column = 0; column < series.values.cols(); ++column)
      moved.values.col(column).segment(rows, kept) =
          series.values.col(column).segment(first + shifts.longest() - ages[column], kept);
    moved.runs.push_back({rows, kept});
    rows += kept;
  }
  moved.values.conservativeResize(rows, Eigen::NoChange);
  return moved;
}

Problem with_disturbances_as_inputs(Problem problem) {
  for (const Disturbance& disturbance : std::exchange(problem.disturbances, {}))
    problem.inputs.push_back({.name = disturbance.name, .trim = disturbance.nominal()});
  return problem;
}

Series first_rows(const Series& series, Index most) {
  const Index rows = std::min(most, series.values.rows());
  Series kept{series.values.topRows(rows), {}, series.step, series.is_reading.topRows(rows)};
  for (const auto [first, count] : series.runs)
    if (first < rows) kept.runs.push_back({first, std::min(count, rows - first)});
  return kept;
}

/// The steps of identification, and what each leaves for the next.
class Identifier {
 public:
  Identifier(const Context& context, const Problem& problem, const std::vector<LogSource>& logs)
      : context_(context), whole_(problem), asked_(sensed_part(problem)) {
    read(logs);
  }

  Identification run() {
    survey_signals(asked_, series_, has_column_);
    open_setpoints_ = place_setpoints(asked_, series_, has_column_);
    require_probing(asked_, series_);
    leave_out_impacts();
    fit_models_beside_input_noise();
    settle_ranges();
    check_effects();
    return finish();
  }

 private:
  void read(const std::vector<LogSource>& logs) {
    const Log log = read_logs(asked_, logs, {.progress = context_.progress});
    series_ = resample(asked_, log);
    has_column_ = log.has_column;
    for (int i = 0; i < asked_.state_count(); ++i)
      if (has_column_[i]) sensors_.push_back(i);
    for (Index column = series_.values.cols() - asked_.disturbance_count();
         Disturbance& disturbance : asked_.disturbances) {
      const auto values = series_.values.col(column++);
      disturbance.range = disturbance.range.value_or(Range{values.minCoeff(), values.maxCoeff()});
    }
    found_.logs = log.names;
    found_.rows = series_.values.rows();
    found_.series = first_rows(series_, kShownRows);
    found_.notes = {text("{} in {}, at steps of {:.4g} s", counted(found_.rows, "row"),
                         counted(std::ssize(series_.runs), "run"), series_.step)};
    found_.notes.insert(found_.notes.end(), log.notes.begin(), log.notes.end());
  }

  /// Only where the continuous model gains clearly by it.
  void leave_out_impacts() {
    constexpr double kLargestErrorLeft = 0.8;
    const std::vector<EndStop> stops = find_end_stops(asked_, series_);
    if (stops.empty()) return;
    const auto error_on = [&](const Series& series) {
      const std::optional<SparseFit> fit =
          fit_sparse_model(context_, with_disturbances_as_inputs(asked_), series, has_column_, open_setpoints_, true);
      return fit ? fit->errors.norm() : kInfinity;
    };
    Series clear = clear_of(stops, series_);
    if (!(error_on(clear) < kLargestErrorLeft * error_on(series_))) return;
    series_ = std::move(clear);
    found_.series = first_rows(series_, kShownRows);
    for (const EndStop& stop : stops)
      found_.notes.push_back(
          text("{} hits an end stop at {:.4g}, {} times: those rows are left out, and the model has no stop",
               asked_.states[stop.state].name, stop.level, stop.impacts));
  }

  /// Leaves the candidates, with the best first.
  void fit_models(Series series) {
    records_ = make_records(asked_, series, sensors_);
    stated_ = stated_shifts(asked_, sensors_, records_.step);
    horizon_ = std::min(motion_rows(records_), kLongestHorizon);
    require_room_for_delays();
    candidates_.clear();
    witness_.reset();
    has_coloured_noise_ = false;

    fit_continuous_model(std::move(series));
    if (may_hide_states() || may_hide_coloured_noise()) fit_hidden_states();
    rank();
  }

  /// A noisy input is smoothed, and the models fitted again, unless the best one shows that the plant received the
  /// noise.
  void fit_models_beside_input_noise() {
    std::vector<NoisyInput> noisy = find_noisy_inputs(asked_, series_, sensors_);
    if (noisy.empty()) return fit_models(std::move(series_));
    fit_models(series_);
    std::erase_if(
        noisy, [&](const NoisyInput& one) { return was_received(one, problem_, candidates_[0].structure, records_); });
    if (noisy.empty()) return;
    for (const auto [input, noise] : noisy)
      found_.notes.push_back(
          text("{} has noise of {:.2g} rms that the plant does not seem to have received, so it is smoothed",
               asked_.inputs[input].name, noise));
    fit_models(with_smoothed_inputs(asked_, std::move(series_), sensors_, noisy));
  }

  void require_room_for_delays() const {
    const int longest = completed(stated_, 0).longest();
    if (2 * static_cast<Index>(longest) > records_.typical_run())
      throw FailedCheck({Cause::too_few_rows, "",
                         text("too few rows: the runs last about {:.4g} s, and the stated delays {:.4g} s",
                              static_cast<double>(records_.typical_run()) * records_.step, longest * records_.step),
                         "Record runs that are several times as long as the delays"});
  }

  void fit_continuous_model(Series series) {
    problem_ = with_covered_ranges(asked_, series);
    const Shifts stated = stated_shifts(asked_, sensors_, series.step);
    const bool find_delay = std::ranges::max(stated.drives) < 0;
    found_.sparse = fit_sparse_model(context_, with_disturbances_as_inputs(asked_),
                                     shifted(std::move(series), sensors_, completed(stated, 0)), has_column_,
                                     open_setpoints_, find_delay);
    if (!found_.sparse) return;
    const SparseFit& fit = *found_.sparse;
    problem_.states = fit.problem.states;
    std::copy_n(fit.problem.inputs.begin(), problem_.input_count(), problem_.inputs.begin());
    sparse_shifts_ = completed(stated_, (fit.shape.delay + records_.averaged / 2) / records_.averaged);
    margin_ = sparse_shifts_.longest();
    candidates_ = {score({problem_, records_, margin_, horizon_}, fit, sparse_shifts_)};
    context_.progress.line("fitted a model: " + candidates_[0].structure.description);
  }

  bool is_worth_searching() const {
    return records_.readings.cols() + records_.drives.cols() <= kMostSearchedSignals &&
           found_.sparse->model.smooth.basis.size() <= kMostRivalledTerms;
  }

  bool may_hide_coloured_noise() const { return is_worth_searching() && found_.sparse->errors.maxCoeff() > kRoughFit; }

  /// A long run is always searched. Many short ones are, only if the continuous model leaves something to find, or has
  /// a dead time that may really be a lag.
  bool may_hide_states() const {
    if (candidates_.empty()) return true;
    if (!is_worth_searching()) return false;
    return candidates_[0].leaves_motion || sparse_shifts_ != completed(stated_, 0) ||
           (load_count(records_) > 0 && 3 * records_.readings.cols() < kMostSearchedSignals);
  }

  void fit_hidden_states() {
    const std::vector<Shifts> likely = likely_shifts(records_, stated_);
    if (records_.typical_run() >= kRunWithPast)
      for (const Shifts& shifts : likely) margin_ = std::max(margin_, shifts.longest() + 1);
    std::vector<Fitted> fits = search_state_spaces(problem_, records_, likely, stated_, margin_, context_.progress);
    if (!may_hide_states() && !fits.empty()) {
      witness_ = score({problem_, records_, margin_, horizon_}, fits[0]);
      std::erase_if(fits, [](const Fitted& fitted) { return !fitted.has_coloured_noise; });
    }
    if (fits.empty()) return;
    has_coloured_noise_ = fits[0].has_coloured_noise;
    if (std::optional<Fitted> free = fit_free_runs(problem_, records_, fits[0].shifts, margin_))
      fits.push_back(std::move(*free));

    // An unstable plant can be forecast only while its errors have not grown too far.
    const Matrix d = fits[0].model.realisation(sensors_).d;
    const double growth = std::log(spectral_radius(d + Matrix::Identity(d.rows(), d.cols())));
    if (growth * horizon_ > 2) horizon_ = std::max(1, static_cast<int>(2 / growth));
    const Scoring scoring{problem_, records_, margin_, horizon_};
    if (found_.sparse) candidates_ = {score(scoring, *found_.sparse, sparse_shifts_)};
    for (const Fitted& fitted : fits) {
      candidates_.push_back(score(scoring, fitted));
      context_.progress.line("fitted a model: " + candidates_.back().structure.description);
    }
  }

  /// Far enough ahead, unlogged loads and an unstable motion spoil every forecast, and chance would rank the models.
  void drop_hopeless_horizons() {
    const auto is_useful = [&](Index row) {
      return std::ranges::any_of(candidates_, [&](const Scored& candidate) {
        const Vector variances = candidate.structure.forecasts.errors.cwiseAbs2().rowwise().mean();
        return variances[row] - variances[0] < kHopelessError * kHopelessError;
      });
    };
    Index kept = 1;
    while (kept < candidates_[0].structure.forecasts.errors.rows() && is_useful(kept)) ++kept;
    for (Scored& candidate : candidates_) {
      Forecasts& forecasts = candidate.structure.forecasts;
      forecasts.horizons.resize(kept);
      forecasts.errors.conservativeResize(kept, Eigen::NoChange);
    }
  }

  void rank() {
    if (candidates_.empty())
      throw FailedCheck({Cause::too_few_rows, "", "too few rows: the runs are too short to fit any model",
                         "Record longer runs, sampled several times in the plant's fastest motion"});
    drop_hopeless_horizons();
    if (found_.sparse) found_.sparse->model = candidates_[0].structure.model;
    // A log that holds only a few horizons ranks forecasts largely by chance, so a hidden state must earn more there.
    const double state_price = std::max(kSimplicityBonus, 0.25 * horizon_ / static_cast<double>(records_.rows()));
    const double sparse_bonus = has_coloured_noise_ ? -kColouredPenalty : kSparseBonus;
    const auto merit = [&](const Scored& candidate) {
      const Model& model = candidate.structure.model;
      const double bonus = model.step == 0 ? sparse_bonus : -state_price * static_cast<double>(model.hidden.size());
      const bool is_bent = model.step > 0 && (model.smooth.basis.degree() > 1 || model.friction.basis.size() > 0);
      return candidate.structure.forecasts.score() - bonus + (is_bent ? kLinearBonus : 0);
    };
    std::ranges::stable_sort(candidates_, {}, merit);
    const double least = candidates_[0].structure.forecasts.score();
    for (Scored& candidate : candidates_) {
      Structured& structure = candidate.structure;
      const double allowance = structure.model.step == 0 ? kFlattery : kPlausible;
      structure.is_plausible = structure.forecasts.score() < least + allowance;
    }
  }

  /// A linear model is believed over the whole of the user's ranges, and any other little beyond the logs.
  void settle_ranges() {
    const Model& model = candidates_[0].structure.model;
    const bool is_linear = model.smooth.basis.degree() <= 1;
    for (int i = 0; i < problem_.state_count(); ++i) {
      State& state = problem_.states[i];
      const State& asked = asked_.states[i];
      if (!has_column_[i] && model.step > 0) state.range = supported_range(asked, candidates_[0].covered[i]);
      const Range supported = state.range.value_or(Range{-1, 1});
      const Range wanted = asked.range.value_or(supported);
      const Range track = asked.track.value_or(Range{state.setpoint, state.setpoint});
      const double reach = std::max({wanted.high, track.high}) - std::min({wanted.low, track.low});
      const double coverage =
          state.box() / std::max({wanted.high - state.setpoint, state.setpoint - wanted.low, reach / 2});
      if (coverage < (is_linear ? kLeastLinearCoverage : kLeastCoverage))
        throw FailedCheck(
            {Cause::poor_coverage, state.name,
             text("the plant hardly moved: '{}' must be controlled from {:.4g} to {:.4g}, but the logs support "
                  "only {:.4g} to {:.4g}",
                  state.name, std::min(wanted.low, track.low), std::max(wanted.high, track.high), supported.low,
                  supported.high),
             "Record larger motions, or narrow its range"});

      const Range believed = is_linear ? wanted : supported;
      state.range = {std::min(believed.low, track.low), std::max(believed.high, track.high)};
      if (state.range != supported)
        found_.extrapolations.push_back(
            text("the logs support {} only from {:.4g} to {:.4g}: beyond that, the model is extrapolated", state.name,
                 supported.low, supported.high));
      else if (wanted != supported)
        found_.notes.push_back(
            text("the logs support {} only from {:.4g} to {:.4g}", state.name, supported.low, supported.high));
    }
  }

  Refitted refitted(const Scored& candidate) const {
    Refitted model{fitted_plant(problem_, candidate.structure.model)};
    for (const Model& refit : candidate.refits) model.refits.push_back(fitted_plant(problem_, refit));
    return model;
  }

  void check_effects() const {
    const double seconds = horizon_ * records_.step;
    const Refitted best = refitted(candidates_[0]);
    // Within a dead band the best model shows no effect, but one without steep terms shows the mean.
    std::vector<Refitted> witnesses{best};
    const auto smooth =
        std::ranges::find(candidates_, 0, [](const Scored& one) { return one.structure.model.friction.basis.size(); });
    if (smooth != candidates_.begin() && smooth != candidates_.end()) witnesses.push_back(refitted(*smooth));
    require_clear_effects(witnesses, records_, aligned(records_, candidates_[0].shifts, margin_), seconds);
    for (const Scored& rival : std::span(candidates_).subspan(1))
      if (rival.structure.model.step == 0 &&
          rival.structure.forecasts.score() < candidates_[0].structure.forecasts.score() + kFlattery)
        require_agreeing_effects(best, refitted(rival), records_, seconds);
    if (witness_ && candidates_[0].structure.model.step == 0)
      require_agreeing_effects(refitted(*witness_), best, records_, seconds);
  }

  Identification finish() {
    found_.horizon = candidates_[0].structure.forecasts.horizons.back() * records_.step;
    found_.problem = with_sensed(whole_, problem_);
    const auto widened = [&](const Model& model) {
      return with_unsensed(model, problem_, found_.problem, records_.step);
    };
    for (const Scored& candidate : candidates_)
      found_.structures.emplace_back(candidate.structure).model = widened(candidate.structure.model);
    std::ranges::transform(candidates_[0].refits, std::back_inserter(found_.refits), widened);
    if (found_.sparse) found_.sparse->model = widened(found_.sparse->model);
    return std::move(found_);
  }

  const Context& context_;
  const Problem& whole_;
  Problem asked_;    // its sensed part
  Problem problem_;  // the same, with what has been found so far
  Series series_;
  std::vector<bool> has_column_;
  std::vector<int> sensors_, open_setpoints_;
  Records records_;
  Shifts stated_, sparse_shifts_;
  int margin_ = 0, horizon_ = 1;
  bool has_coloured_noise_ = false;
  std::vector<Scored> candidates_;
  std::optional<Scored> witness_;  // a sampled model that may not compete, but must agree on the inputs' signs
  Identification found_;
};

}  // namespace

Identification identify(const Context& context, const Problem& problem, const std::vector<LogSource>& logs) {
  return Identifier(context, problem, logs).run();
}

}  // namespace hjb
