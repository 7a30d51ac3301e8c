#include "hjb/identify/sparse_fit.hpp"

#include <map>

#include "hjb/base/error.hpp"
#include "hjb/base/linalg.hpp"
#include "hjb/base/text.hpp"
#include "hjb/identify/structure.hpp"
#include "hjb/identify/survey.hpp"

namespace hjb {
namespace {

constexpr int kWindowSteps[] = {8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024};
// Long windows blur, so the shortest wins whose error is within a factor of the best, or is small and not much larger.
constexpr double kWindowTolerance = 1.1, kSmallError = 0.08, kNegligibleError = 0.04;
constexpr double kLeastUsableShare = 0.75;  // of the rows, which runs shorter than a window lose
constexpr Index kWindowsPerTerm = 5;
constexpr Index kAmpleWindows = 80;      // a longer window is not worth having fewer
constexpr Index kScannedRows = 200'000;  // choices are made on this much of a long log, and the final fit on all
constexpr double kDelayGain = 0.1;       // of the rms error
// The fitted constant is noise, and the set point an equilibrium, unless it passes this share of a state's rms rate by
// more than the fit's own error.
constexpr double kLeastConstant = 0.02;
constexpr int kDelayScanSteps = 16;

bool has_few_runs(const Series& series) {
  return std::ranges::max(series.runs, {}, &Run::count).count > series.values.rows() / 10;
}

/// How the series is read.
struct Reading {
  std::vector<bool> derived;  // for each state
  WindowShape shape{};

  /// A quarter of a window in all.
  int half_width() const { return std::ranges::count(derived, true) > 0 ? std::max(1, shape.steps / 8) : 0; }
};

/// Alternates between how to read the series and which terms to fit, since each choice depends on the other.
class Search {
 public:
  Search(const Context& context, const Problem& asked, Series series, const std::vector<bool>& has_column,
         const std::vector<int>& open_setpoints, bool find_delay)
      : context_(context),
        asked_(asked),
        open_setpoints_(open_setpoints),
        find_delay_(find_delay),
        whole_(std::move(series)),
        scanned_(excerpt(whole_, kScannedRows)),
        input_units_(input_spreads(asked, whole_)) {
    std::vector<bool> unlogged, rates;
    for (int i = 0; i < asked.state_count(); ++i) {
      unlogged.push_back(!has_column[i]);
      rates.push_back(!asked.states[i].rate_of.empty());
    }
    rate_choices_ = {unlogged};
    if (rates != unlogged) rate_choices_.push_back(rates);
    reading_.derived = unlogged;
    reading_.shape.steps = kWindowSteps[0];
  }

  std::optional<SparseFit> run() {
    if (!has_windows(read(scanned_, reading_))) return {};
    // A derived rate's range depends on its filter, so the first scan has provisional ranges.
    Problem unbounded = asked_;
    for (int i = 0; i < asked_.state_count(); ++i)
      if (reading_.derived[i]) unbounded.states[i].range.reset();
    problem_ = with_covered_ranges(unbounded, read(scanned_, reading_));
    structure_ = linear_structure(problem_, vocabulary());

    // A wrong delay makes long windows look best, and those hide the delay, so short ones look for it first.
    scan_delays(kDelayScanSteps);
    if (!scan()) return {};
    set_ranges();
    find_trims(view(reading_));
    select_terms();

    const WindowShape before = reading_.shape;
    scan();
    if (find_trims(view(reading_)) || before.steps != reading_.shape.steps || before.delay != reading_.shape.delay)
      select_terms();
    return finish();
  }

 private:
  Vocabulary vocabulary() const { return {problem_, input_units_}; }
  Index fewest_windows() const { return kWindowsPerTerm * (1 + asked_.state_count() + asked_.input_count()); }

  Series read(Series series, const Reading& reading) const {
    return derive_rates(asked_, std::move(series), reading.derived, reading.half_width());
  }

  const WindowedSeries& view(const Reading& reading) {
    const std::pair key(reading.derived, reading.half_width());
    if (!view_ || key != view_key_) view_.emplace(context_.backend, problem_, read(scanned_, reading));
    view_key_ = key;
    return *view_;
  }

  bool has_windows(const Series& series) const {
    Index windows = 0;
    for (const Run& run : series.runs) windows += std::max<Index>(0, (run.count - 1) / (kWindowSteps[0] / 2) - 1);
    return windows >= fewest_windows();
  }

  /// The mean held-out error of the states, or infinity if there are too few windows to tell.
  double error(const Reading& reading) {
    const Samples windows = view(reading).windows(reading.shape);
    const auto widest = std::ranges::max(structure_.chosen, {}, &Columns::size).size();
    const Index needed =
        reading.shape.steps > kWindowSteps[0] ? std::max<Index>(kAmpleWindows, 3 * static_cast<Index>(widest)) : 0;
    if (windows.count < std::max(needed, fewest_windows())) return kInfinity;
    const Folds folds(sum_windows(context_, problem_, vocabulary().basis(structure_.terms), windows, kFolds));
    const Vector errors = held_out_errors(structure_, folds);
    const double mean = errors.sum() / static_cast<double>((errors.array() > 0).count());
    return std::isnan(mean) ? kInfinity : mean;
  }

  void select_terms() {
    structure_ = select_structure(context_, problem_, vocabulary(), view(reading_).windows(reading_.shape),
                                  has_few_runs(whole_));
  }

  /// False if no window has enough samples.
  bool scan() { return scan_windows() && (!scan_delays(reading_.shape.steps) || scan_windows()); }

  bool scan_windows() {
    double best = kInfinity;
    for (const std::vector<bool>& derived : rate_choices_) {
      std::map<int, double> errors;
      double least = kInfinity;
      Reading trial{derived, reading_.shape};
      for (const int steps : kWindowSteps) {
        trial.shape.steps = steps;
        if (!errors.empty() && view(trial).usable_share(trial.shape) < kLeastUsableShare) break;
        least = std::min(least, errors[steps] = error(trial));
        if (errors[steps] > 2 * least || std::isinf(errors[steps])) break;
      }
      const auto [steps, found] = *std::ranges::find_if(errors, [&](const auto& entry) {
        return entry.second <= std::max(kWindowTolerance * least, std::min(least + kNegligibleError, kSmallError));
      });
      if (found >= best) continue;
      best = found;
      reading_.derived = derived;
      reading_.shape.steps = steps;
    }
    return std::isfinite(best);
  }

  /// Whether the delay changed.
  bool scan_delays(int steps) {
    if (!find_delay_) return false;
    Reading trial = reading_;
    const int held = reading_.shape.delay;
    trial.shape.steps = steps;
    trial.shape.margin = std::max({kDelayScanSteps, steps / 4, 2 * held});
    while (trial.shape.margin > std::max(1, held) && view(trial).usable_share(trial.shape) < 0.3) --trial.shape.margin;
    std::map<int, double> errors;
    const auto at = [&](int delay) {
      trial.shape.delay = std::clamp(delay, 0, trial.shape.margin);
      if (!errors.contains(trial.shape.delay)) errors[trial.shape.delay] = error(trial);
      return errors[trial.shape.delay];
    };
    const auto best = [&] {
      return std::ranges::min_element(errors, {}, [](const auto& entry) { return entry.second; })->first;
    };
    const double held_error = at(held);
    int stride = std::max(1, trial.shape.margin / 4);
    for (int delay = 0; delay <= trial.shape.margin; delay += stride) at(delay);
    do {
      const int centre = best();
      stride = (stride + 1) / 2;
      at(centre - stride);
      at(centre + stride);
    } while (stride > 1);
    const double gain = best() > held ? kDelayGain : 0;
    if (errors[best()] < (1 - gain) * held_error) reading_.shape.delay = best();
    return reading_.shape.delay != held;
  }

  void set_ranges() {
    problem_ = with_covered_ranges(asked_, view(reading_).series());
    structure_ = linear_structure(problem_, vocabulary());
    view_.reset();
  }

  Matrix gram(const WindowedSeries& data) const {
    return sum_windows(context_, problem_, vocabulary().basis(structure_.terms), data.windows(reading_.shape), 1)
        .front();
  }

  /// Moves the unknown trims and set points to where they best cancel the fitted constant. Says whether there are any.
  bool find_trims(const WindowedSeries& data) {
    const int n = asked_.state_count();
    Columns unknown(open_setpoints_.begin(), open_setpoints_.end());
    for (int j = 0; j < asked_.input_count(); ++j)
      if (!asked_.inputs[j].trim) unknown.push_back(n + j);
    if (unknown.empty()) return false;
    const Matrix sums = gram(data), fitted = fit_weights(structure_, sums);
    const Matrix used = fitted.middleCols(1, n + asked_.input_count())(Eigen::all, unknown);
    // Along a direction whose effect is lost in the fit's error, the ridge keeps the trims where they are.
    double error = 0;
    for (int i = 0; i < asked_.state_count(); ++i)
      if (const Columns& columns = structure_.chosen[i]; !columns.empty())
        error += squared_error(sums, columns, fitted(i, columns), structure_.target(i)) +
                 1e-3 * sums(structure_.target(i), structure_.target(i));
    const Matrix normal = used.transpose() * used,
                 ridge = 0.3 * error / sums(0, 0) * Matrix::Identity(used.cols(), used.cols());
    const Vector shifts = solve_least_squares(normal + ridge, -used.transpose() * fitted.col(0));
    for (Index k = 0; const Index signal : unknown) {
      const double shift = shifts[k++];
      if (signal >= n) {
        *problem_.inputs[signal - n].trim += shift * input_units_[signal - n];
      } else {
        State& state = problem_.states[signal];
        state.setpoint = std::clamp(state.setpoint + shift * state.box(), state.range->low, state.range->high);
      }
    }
    return true;
  }

  SparseFit finish() {
    const auto data = std::make_shared<WindowedSeries>(context_.backend, problem_, read(std::move(whole_), reading_));
    find_trims(*data);
    const Folds folds(
        sum_windows(context_, problem_, vocabulary().basis(structure_.terms), data->windows(reading_.shape), kFolds));
    const Matrix weights = fit_weights(structure_, folds.total());
    const Vector errors = held_out_errors(structure_, folds);

    const Vector rms_rates = (folds.total().diagonal().tail(errors.size()) / folds.total()(0, 0)).cwiseSqrt();
    const bool has_constant =
        (weights.col(0).array().abs() > (kLeastConstant + errors.array()) * rms_rates.array()).any();
    const auto model_of = [&](Matrix own) {
      if (!has_constant) own.col(0).setZero();
      return make_model(problem_, vocabulary(), structure_, own);
    };
    SparseFit fit{problem_, data, reading_.shape, model_of(weights), {}, errors};
    for (int fold = 0; fold < kFolds; ++fold) {
      const Matrix difference = fit_weights(structure_, folds.rest(fold)) - weights;
      fit.perturbed.push_back(model_of(weights + kExaggeration * difference));
    }
    return fit;
  }

  const Context& context_;
  const Problem& asked_;
  const std::vector<int>& open_setpoints_;
  bool find_delay_;
  Series whole_, scanned_;
  Vector input_units_;
  std::vector<std::vector<bool>> rate_choices_;

  Problem problem_;
  Reading reading_;
  Structure structure_;
  std::optional<WindowedSeries> view_;
  std::pair<std::vector<bool>, int> view_key_;
};

}  // namespace

std::optional<SparseFit> fit_sparse_model(const Context& context, const Problem& problem, Series series,
                                          const std::vector<bool>& has_column, const std::vector<int>& open_setpoints,
                                          bool find_delay) {
  return Search(context, problem, std::move(series), has_column, open_setpoints, find_delay).run();
}

}  // namespace hjb
