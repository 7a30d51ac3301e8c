#include "hjb/identify/nonlinear_terms.hpp"

#include <map>
#include <ranges>

#include "hjb/base/statistics.hpp"
#include "hjb/identify/regression.hpp"

namespace hjb {
namespace {

constexpr size_t kMostProducts = 220;  // that are tested at once
constexpr double kLeastGain = 0.002;   // of a product, in the cost summed over the sensors
constexpr size_t kMostKnees = 3, kTriedKnees = 3;

/// The filtered states and the drives, at the rows that have both.
Matrix logged_signals(const StateSpace& model, const Estimate& estimate, const Records& records) {
  const Matrix filtered = PredictionError(model.family(), records, estimate.noise.loads.cols()).filter({estimate});
  std::vector<Index> rows;
  for (const auto [first, count] : records.runs)
    for (Index row = first + 1; row < first + count; ++row) rows.push_back(row);
  Matrix signals(rows.size(), model.signals());
  signals << filtered(rows, Eigen::seqN(0, model.states())), records.drives(rows, Eigen::all);
  return signals;
}

Matrix bounds_of(const Matrix& signals) {
  Matrix bounds(signals.cols(), 2);
  for (Index k = 0; k < signals.cols(); ++k)
    bounds.row(k) << quantile(signals.col(k), 0.001) - 0.2, quantile(signals.col(k), 0.999) + 0.2;
  return bounds;
}

/// A product of states belongs at the end of a chain, since the rows before it define the states. Powers of a drive
/// can enter wherever the drive does. Lower degrees come first, and pure powers before mixed ones.
std::vector<StateSpace::Product> candidate_products(const StateSpace& model) {
  const int signals = static_cast<int>(model.signals());
  std::vector<Term> terms = monomials(signals, 2);
  for (int k = 0; k < signals; ++k) terms.emplace_back(3, k);
  for (Term& term : monomials(signals, 3))
    if (term.front() != term.back()) terms.push_back(std::move(term));

  std::vector<StateSpace::Product> products;
  for (const Term& term : terms)
    for (Index row = 0; row < model.states(); ++row) {
      const StateSpace::Product product{row, term};
      const bool may_enter = model.successor[row] < 0 || term.front() >= model.states();
      if (may_enter && std::ranges::count(model.products, product) == 0) products.push_back(product);
    }
  products.resize(std::min(products.size(), kMostProducts));
  return products;
}

/// Knees along single signals: steep ones where the signal or the user's unit of it is 0, as for friction or a dead
/// band, and gentler ones near its ends, as for a stop.
std::vector<StateSpace::Knee> candidate_knees(const StateSpace& model, const Records& records, const Matrix& signals) {
  constexpr double kSteep = 12, kGentle = 4;  // per spread
  std::vector<StateSpace::Knee> knees;
  for (Index k = 0; k < model.signals(); ++k) {
    const auto add = [&](double centre, double steepness) {
      if (centre < model.bounds(k, 0) - 0.1 || centre > model.bounds(k, 1) + 0.1) return;
      knees.push_back(
          {Vector::Zero(model.states()), steepness * Vector::Unit(model.signals(), k), -steepness * centre});
    };
    const bool is_drive = k >= model.states();
    const Scaling& scaling = is_drive ? records.of_drives : records.of_states;
    const Index place = is_drive ? k - model.states() : k;
    const double zero = place < scaling.unit.size() ? -scaling.centre[place] / scaling.unit[place] : 0;
    add(zero, kSteep);
    if (std::abs(zero) > 0.2) add(0, kSteep);
    add(zero, kGentle);
    if (is_drive || std::ranges::count(records.sensors, k) > 0)
      for (const double share : {0.01, 0.99}) add(quantile(signals.col(k), share), kGentle);
  }
  return knees;
}

/// The model's own family, with one more weight for each new product, and for each new knee in each row.
Family widened(const StateSpace& model, const std::vector<StateSpace::Product>& products,
               const std::vector<StateSpace::Knee>& knees) {
  StateSpace with_products = model;
  with_products.products.insert(with_products.products.end(), products.begin(), products.end());
  Family family = with_products.family();
  const Index own = family.weights;
  family.weights += std::ssize(knees) * model.states();
  family.motion = [=, motion = family.motion](const Exprs& z, const Exprs& u, const Exprs& weights) {
    Exprs sums = motion(z, u, weights);
    auto effect = weights.begin() + own;
    for (const StateSpace::Knee& knee : knees) {
      const Expr value = apply(Op::tanh, dot(constants(knee.direction), joined(z, u)) + knee.offset);
      for (Expr& sum : sums) sum += *effect++ * value;
    }
    return sums;
  };
  return family;
}

}  // namespace

Matrix with_prior(const std::vector<Matrix>& information) {
  Matrix gram = Folds(information).total();
  gram.diagonal().head(gram.rows() - 1).array() += 1;
  return gram;
}

StateSpace with_all_products(StateSpace model, const Estimate& estimate, const Records& records) {
  model.bounds = bounds_of(logged_signals(model, estimate, records));
  model.products = candidate_products(model);
  return model;
}

std::vector<StateSpace> nonlinear_extensions(StateSpace model, const Estimate& estimate, const Records& records,
                                             double weight_price) {
  const Matrix signals = logged_signals(model, estimate, records);
  if (model.products.empty()) model.bounds = bounds_of(signals);
  const std::vector<StateSpace::Product> products = candidate_products(model);
  std::vector<StateSpace::Knee> knees = candidate_knees(model, records, signals);
  knees.resize(model.knees.size() < kMostKnees ? std::min(knees.size(), kMostProducts / model.states()) : 0);

  const Family family = widened(model, products, knees);
  Estimate wide = estimate;
  wide.weights.conservativeResizeLike(Vector::Zero(family.weights));
  const Matrix gram = with_prior(PredictionError(family, records, estimate.noise.loads.cols()).information(wide));
  if (!gram.allFinite()) return {};

  // A gain g in the cost summed over p sensors is a share 2 g / p of the squared errors.
  const double per_gain = 2 / static_cast<double>(records.sensors.size());
  const Index target = gram.rows() - 1;
  const Index first_product = estimate.weights.size();
  const Index first_knee = first_product + std::ssize(products);
  Columns own;
  for (Index k = 0; k < target; ++k)
    if (k < first_product || k >= family.weights) own.push_back(k);
  const auto error_with = [&](const Columns& columns) {
    return squared_error(gram, columns, regress(gram, columns, target), target);
  };
  const double error = error_with(own);

  std::vector<StateSpace> extensions;
  std::vector<Candidate> candidates;
  for (Index k = first_product; k < first_knee; ++k)
    candidates.push_back({k, per_gain * std::max(kLeastGain, 2 * weight_price)});
  const Columns chosen = select_columns(gram, own, candidates, target);
  if (chosen.size() > own.size()) {
    StateSpace& larger = extensions.emplace_back(model);
    for (const Index k : std::span(chosen).subspan(own.size())) larger.products.push_back(products[k - first_product]);
  }

  // A knee's direction is found only by fitting it, so several are worth a try.
  const double enough =
      error * (1 - per_gain * std::max(kLeastGain / 2, weight_price * static_cast<double>(model.states())));
  std::multimap<double, StateSpace::Knee> by_error;
  for (Index k = 0; k < std::ssize(knees); ++k) {
    Columns columns = own;
    for (Index i = 0; i < model.states(); ++i) columns.push_back(first_knee + k * model.states() + i);
    knees[k].effect =
        0.01 * regress(gram, columns, target).tail(model.states());  // at 0, its direction would not matter
    if (const double left = error_with(columns); left < enough) by_error.emplace(left, knees[k]);
  }
  for (const StateSpace::Knee& knee : by_error | std::views::values | std::views::take(kTriedKnees))
    extensions.emplace_back(model).knees.push_back(knee);
  return extensions;
}

}  // namespace hjb
