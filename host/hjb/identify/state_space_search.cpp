#include "hjb/identify/state_space_search.hpp"

#include "hjb/base/text.hpp"
#include "hjb/identify/autoregression.hpp"
#include "hjb/identify/coloured_noise.hpp"
#include "hjb/identify/nonlinear_terms.hpp"
#include "hjb/identify/regression.hpp"

namespace hjb {
namespace {

constexpr Index kMostHidden = 7, kMostStates = 28;  // the second is for hidden times visible ones
// In the cost of an Estimate, summed over the sensors: 0.01 is 1% of one sensor's errors.
constexpr double kStatePrice = 0.01, kRoughly = 3e-3, kClosely = 3e-4;
constexpr int kFirstSteps = 3, kOrderSteps = 8, kFinalSteps = 25;
constexpr int kNonlinearRounds = 3;
constexpr Index kSmallModel = 20;  // weights
constexpr Index kFewHidden = 2;

class Search {
 public:
  Search(const Problem& problem, const Records& records, const Shifts& stated, int margin, const Progress& progress)
      : problem_(problem),
        records_(records),
        stated_(stated),
        margin_(margin),
        progress_(progress),
        sensors_(static_cast<double>(records.sensors.size())),
        loads_(load_count(records)) {}

  std::vector<Fitted> run(const std::vector<Shifts>& likely) {
    choose_shifts(likely);
    if (by_order_.empty()) return {};
    choose_order();
    Fitted best = refit(best_order(), kFinalSteps, kClosely);
    if (const Fitted moved = polish_shifts(best); moved.shifts != best.shifts) {
      by_order_.clear();
      offer(moved);
      offer_all(realisations(aligned(records_, moved.shifts, margin_), highest_order()), moved.shifts);
      choose_order();
      best = refit(best_order(), kFinalSteps, kClosely);
    }

    std::vector<Fitted> found{best};
    const auto larger = by_order_.upper_bound(best.model.states());
    if (larger != by_order_.end() && larger->second.is_fitted) found.push_back(larger->second.fitted);
    const Fitted bent = add_nonlinear_terms(best);
    // Knees can mimic a smooth curve within the logs, but flatten beyond them, so products alone compete too.
    if (!bent.model.knees.empty())
      if (Fitted smooth = extend_fully(best, Terms::products); !smooth.model.is_linear())
        found.insert(found.begin(), std::move(smooth));
    if (!bent.model.is_linear()) found.insert(found.begin(), polish_shifts(bent));
    if (loads_ == 0) allow_for_coloured_noise(found);
    return found;
  }

 private:
  enum class Terms { products, products_and_knees };

  struct Entry {
    Fitted fitted;
    bool is_fitted = false;  // or only guessed
  };

  Index highest_order() const {
    if (records_.typical_run() < kRunWithPast) return problem_.state_count();
    return problem_.state_count() + std::min(kMostHidden, kMostStates / problem_.state_count());
  }

  /// What a model must gain to be worth one more weight, by Schwarz's criterion.
  double weight_price() const {
    const auto rows = static_cast<double>(records_.rows());
    return std::log(rows * sensors_) / 2 / rows;
  }

  double priced(const Fitted& fitted) const {
    return sensors_ * fitted.estimate.cost + kStatePrice * static_cast<double>(fitted.model.states()) +
           weight_price() * static_cast<double>(fitted.estimate.weights.size() + fitted.estimate.noise.loads.size());
  }

  Fitted guess(const StateSpace& model, const Shifts& shifts, const Records& rows) const {
    const Matrix loads = model.linear.middleCols(model.states(), loads_);
    return {model, shifts, PredictionError(model.family(), rows, loads_).first_estimate(model.weights(), loads)};
  }

  /// Also gives the states without a sensor a unit spread, while the model is linear.
  Fitted refit(Fitted fitted, int steps, double tolerance) const {
    const Records rows = aligned(records_, fitted.shifts, margin_);
    const PredictionError method(fitted.model.family(), rows, loads_);
    fitted.estimate = method.improve(fitted.estimate, steps, tolerance / sensors_);
    fitted.model = fitted.model.with_weights(fitted.estimate.weights);
    progress_.fraction(1);
    if (!fitted.model.is_linear() || std::isinf(fitted.estimate.cost)) return fitted;

    Fitted scaled = with_unit_spreads(fitted, method.filter({fitted.estimate}), records_.sensors);
    scaled.estimate = PredictionError(scaled.model.family(), rows, loads_).improve(scaled.estimate, 0, 0);
    return std::isfinite(scaled.estimate.cost) ? scaled : fitted;
  }

  /// A guess's noise is far off, and would lead its weights astray, so that comes first.
  Fitted begin_fit(Fitted guess) const {
    const Records rows = aligned(records_, guess.shifts, margin_);
    guess.estimate =
        PredictionError(guess.model.family(), rows, loads_).improve(guess.estimate, kFirstSteps, kRoughly, true);
    return refit(std::move(guess), kFirstSteps, kRoughly);
  }

  /// Keeps the likeliest model of each order.
  void offer(Fitted fitted, bool is_fitted = true) {
    if (std::isinf(fitted.estimate.cost)) return;
    Entry& entry = by_order_[fitted.model.states()];
    if (fitted.estimate.cost < entry.fitted.estimate.cost) entry = {std::move(fitted), is_fitted};
  }

  void offer_all(const std::vector<Realisation>& realisations, const Shifts& shifts) {
    const Records rows = aligned(records_, shifts, margin_);
    for (const Realisation& realisation : realisations) {
      const std::optional<StateSpace> model = canonical_form(problem_, records_.sensors, realisation);
      if (model && model->states() <= highest_order()) offer(guess(*model, shifts, rows), false);
    }
    progress_.fraction(1);
  }

  const Fitted& best_order() const {
    const auto price = [&](const auto& entry) { return priced(entry.second.fitted); };
    return std::ranges::min_element(by_order_, {}, price)->second.fitted;
  }

  /// Leaves the guesses for the dead times whose best guess fits best.
  void choose_shifts(const std::vector<Shifts>& likely) {
    std::map<Index, Entry> kept;
    double least = kInfinity;
    for (const Shifts& shifts : likely) {
      by_order_.clear();
      offer_all(realisations(aligned(records_, shifts, margin_), highest_order()), shifts);
      if (by_order_.empty()) continue;
      const Fitted fitted = begin_fit(best_order());
      offer(fitted, false);
      if (priced(fitted) >= least) continue;
      least = priced(fitted);
      kept = by_order_;
    }
    by_order_ = std::move(kept);
  }

  void fit_order(Index order) {
    const auto found = by_order_.find(order);
    if (found == by_order_.end() || found->second.is_fitted) return;
    found->second = {refit(begin_fit(found->second.fitted), kOrderSteps, kRoughly), true};
  }

  /// The model with one more state, on the chain where that soon gains most.
  Fitted grown(const Fitted& fitted) const {
    Fitted best;
    for (Index end = 0; end < fitted.model.states(); ++end) {
      if (fitted.model.successor[end] >= 0) continue;
      Fitted tried = refit(with_longer_chain(fitted, end), kFirstSteps, kRoughly);
      if (tried.estimate.cost < best.estimate.cost) best = std::move(tried);
    }
    return std::isinf(best.estimate.cost) ? best : refit(std::move(best), kOrderSteps, kRoughly);
  }

  /// Each order holds all the models of the one below. So a fit that is less likely than that one has stuck, and starts
  /// again from there.
  void free_stuck_fit(Index order) {
    const auto below = by_order_.find(order - 1);
    if (order > highest_order() || below == by_order_.end() || !below->second.is_fitted) return;
    const Fitted& smaller = below->second.fitted;
    if (by_order_.contains(order) && by_order_[order].fitted.estimate.cost < smaller.estimate.cost) return;
    offer(grown(smaller));
  }

  /// A lag at every input is the commonest hidden state, and can stand in for a row of dead time.
  void try_input_lags(const Fitted& fitted) {
    constexpr double kLagRate = 0.5;  // a row
    const auto [d, b, c] = fitted.model.realisation(records_.sensors);
    const Index n = d.rows();
    const Index m = records_.inputs;
    Realisation lagging{-kLagRate * Matrix::Identity(n + m, n + m), b, c};
    lagging.d.topRows(n) << d, (1 - kLagRate) * b.leftCols(m);
    lagging.b.leftCols(m) *= kLagRate;
    lagging.b.conservativeResizeLike(Matrix::Zero(n + m, b.cols()));
    lagging.b.bottomLeftCorner(m, m).diagonal().setConstant(kLagRate);
    lagging.c.conservativeResizeLike(Matrix::Zero(c.rows(), n + m));
    Shifts shifts = fitted.shifts;
    for (Index j = 0; j < m; ++j) shifts.drives[j] -= stated_.drives[j] < 0 && shifts.drives[j] > 0 ? 1 : 0;

    const std::optional<StateSpace> model = canonical_form(problem_, records_.sensors, lagging);
    if (!model || model->states() > highest_order()) return;
    offer(refit(begin_fit(guess(*model, shifts, aligned(records_, shifts, margin_))), kOrderSteps, kRoughly));
  }

  /// Fits the best order and its neighbours, until the best stays. A smaller model also starts from the best, reduced.
  /// Neighbours reach two away, since a resonance needs two states.
  void choose_order() {
    for (Index centre = -1; centre != best_order().model.states();) {
      centre = best_order().model.states();
      fit_order(centre);
      const Fitted best = by_order_[centre].fitted;
      std::vector<Realisation> smaller =
          reductions(best.model.realisation(records_.sensors), centre - 1, motion_rows(records_));
      std::erase_if(smaller, [&](const Realisation& model) { return model.d.rows() < centre - 2; });
      offer_all(smaller, best.shifts);
      for (const Index order : {centre - 1, centre - 2, centre + 1, centre + 2}) fit_order(order);
      for (const Index order : {centre - 1, centre, centre + 1}) free_stuck_fit(order);
      try_input_lags(by_order_[centre].fitted);
    }
  }

  /// The shifts after a Gauss-Newton step that lets them vary, in whole rows, at full length and shorter.
  std::vector<Shifts> suggested_shifts(const Fitted& fitted) const {
    const Records rows = aligned(records_, fitted.shifts, margin_);
    const Index first = fitted.estimate.weights.size();
    const Index drives = std::ssize(fitted.shifts.drives);
    Estimate widened = fitted.estimate;
    widened.weights.conservativeResizeLike(Vector::Zero(first + drives + std::ssize(fitted.shifts.sensors)));
    const Matrix gram = with_prior(PredictionError(fitted.model.family(), rows, loads_, true).information(widened));

    // Only differences between sensors count, so the promptest one stays.
    const Index target = gram.rows() - 1;
    const Index promptest = std::ranges::min_element(fitted.shifts.sensors) - fitted.shifts.sensors.begin();
    Columns columns;
    std::vector<Candidate> candidates;
    for (Index k = 0; k < target; ++k) {
      const Index shift = k - first;
      if (shift < 0 || k >= widened.weights.size())
        columns.push_back(k);
      else if (shift < drives ? stated_.drives[shift] < 0
                              : stated_.sensors[shift - drives] < 0 && shift - drives != promptest)
        candidates.push_back({k, 2 * weight_price() / sensors_});
    }
    columns = select_columns(gram, columns, candidates, target);
    Vector step = Vector::Zero(target);
    step(columns) = regress(gram, columns, target);

    std::vector<Shifts> suggestions;
    for (const double length : {1.0, 2.5}) {
      Shifts shifts = fitted.shifts;
      Index next = first;
      for (std::vector<int>* part : {&shifts.drives, &shifts.sensors})
        for (int& shift : *part) shift += static_cast<int>(std::lround(std::clamp(length * step[next++], -1e3, 1e3)));
      const int common = std::ranges::max(stated_.sensors) < 0 ? std::ranges::min(shifts.sensors) : 0;
      for (int& shift : shifts.sensors) shift = std::max(0, shift - common);
      for (Index j = 0; j < drives; ++j)
        shifts.drives[j] = std::max(0, shifts.drives[j] + (stated_.drives[j] < 0 ? common : 0));
      if (shifts != fitted.shifts && std::ranges::count(suggestions, shifts) == 0) suggestions.push_back(shifts);
    }
    return suggestions;
  }

  Fitted polish_shifts(Fitted best) const {
    constexpr int kMostMoves = 8;
    for (int move = 0; move < kMostMoves && margin_ > 0; ++move) {
      const Shifts before = best.shifts;
      for (const Shifts& shifts : suggested_shifts(best)) {
        if (shifts.longest() > 2 * margin_) continue;
        Fitted tried = best;
        tried.shifts = shifts;
        tried.estimate.cost = kInfinity;
        tried = refit(std::move(tried), kOrderSteps, kRoughly);
        if (priced(tried) >= priced(best) - weight_price()) continue;
        best = std::move(tried);
        break;
      }
      if (best.shifts == before) break;
    }
    return best;
  }

  /// The extension that fits best, or `fitted` if none pays.
  Fitted extend(const Fitted& fitted, Terms terms = Terms::products_and_knees) const {
    const Records rows = aligned(records_, fitted.shifts, margin_);
    Fitted best = fitted;
    for (const StateSpace& model : nonlinear_extensions(fitted.model, fitted.estimate, rows, weight_price())) {
      if (terms == Terms::products && !model.knees.empty()) continue;
      Fitted tried = refit({model, fitted.shifts, {model.weights(), fitted.estimate.noise}}, kFinalSteps, kClosely);
      if (priced(tried) < std::min(priced(best), priced(fitted) - kRoughly)) best = std::move(tried);
    }
    return best;
  }

  Fitted extend_fully(Fitted best, Terms terms) const {
    for (int round = 0; round < kNonlinearRounds; ++round) {
      Fitted next = extend(best, terms);
      if (priced(next) == priced(best)) break;
      best = std::move(next);
    }
    return best;
  }

  /// A linear model can spend states on mimicking a nonlinear term, or miss one that the term hides. So the first
  /// extension is tried at other orders too: next to that of a small model, and the lowest, if many states are hidden.
  Fitted add_nonlinear_terms(const Fitted& linear) {
    Fitted best = extend(linear);
    const Index highest_low = problem_.state_count() + kFewHidden;
    const bool may_mimic = !best.model.is_linear() && linear.model.states() > highest_low;
    for (const auto& [order, entry] : by_order_) {
      const Index extra = order - linear.model.states();
      const bool is_next = extra != 0 && extra >= -2 && extra <= 1 && entry.is_fitted &&
                           entry.fitted.estimate.weights.size() <= kSmallModel;
      if (!is_next && !(may_mimic && order <= highest_low)) continue;
      fit_order(order);
      if (Fitted other = extend(entry.fitted); priced(other) < priced(best)) best = std::move(other);
    }
    return best.model.is_linear() ? best : extend_fully(std::move(best), Terms::products_and_knees);
  }

  /// Refits the models in turn, for as long as that pays. Nonlinear terms must then pay for themselves again.
  void allow_for_coloured_noise(std::vector<Fitted>& found) const {
    for (Fitted& fitted : found) {
      std::optional<Fitted> refit =
          refit_beside_coloured_noise(fitted, aligned(records_, fitted.shifts, margin_), 2 * weight_price());
      if (!refit) return;
      fitted = std::move(*refit);
    }
    const double linear = priced(*std::ranges::find_if(found, &StateSpace::is_linear, &Fitted::model));
    std::erase_if(found, [&](const Fitted& one) { return !one.model.is_linear() && priced(one) > linear - kRoughly; });
  }

  const Problem& problem_;
  const Records& records_;
  const Shifts& stated_;
  int margin_;
  const Progress& progress_;
  double sensors_;
  Index loads_;
  std::map<Index, Entry> by_order_;
};

}  // namespace

Index load_count(const Records& records) {
  return records.typical_run() < kLongRun ? 0 : std::min(records.inputs, std::ssize(records.sensors));
}

std::vector<Fitted> search_state_spaces(const Problem& problem, const Records& records,
                                        const std::vector<Shifts>& likely, const Shifts& stated, int margin,
                                        const Progress& progress) {
  return Search(problem, records, stated, margin, progress).run(likely);
}

}  // namespace hjb
