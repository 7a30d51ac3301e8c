#include "hjb/identify/state_space.hpp"

#include <ranges>

#include "hjb/base/linalg.hpp"
#include "hjb/base/text.hpp"

namespace hjb {
namespace {

constexpr double kRepeats = 0.02;  // the sine of the angle between a sensor and the others, below which it repeats them
// In spreads: a knee's typical slope is its mean over about this much of its signals.
constexpr double kKneeReach = 0.3;

/// Calls `visit(weight)` for each free weight of `model`, always in the same order.
void for_each_weight(auto& model, auto visit) {
  for (Index i = 0; i < model.states(); ++i) {
    const bool ends_chain = model.successor[i] < 0;
    const Index first = ends_chain ? 0 : model.states();
    for (Index k = first; k < model.signals() + (ends_chain ? 1 : 0); ++k) visit(model.linear(i, k));
  }
  for (auto& knee : model.knees) {
    for (auto& weight : knee.effect) visit(weight);
    for (auto& weight : knee.direction) visit(weight);
    visit(knee.offset);
  }
  for (auto& product : model.products) visit(product.weight);
}

/// Looks up the expression that stands for each weight of a model. The fixed ones are constants.
class Weights {
 public:
  Weights(const StateSpace& model, const Exprs& free) {
    auto next = free.begin();
    for_each_weight(model, [&](const double& weight) { free_[&weight] = *next++; });
  }

  Expr operator()(const double& weight) const { return free_.contains(&weight) ? free_.at(&weight) : weight; }

  Exprs all(const Vector& weights) const {
    Exprs list;
    for (Index k = 0; k < weights.size(); ++k) list.push_back((*this)(weights.coeffRef(k)));
    return list;
  }

 private:
  std::map<const double*, Expr> free_;
};

/// The mean of tanh over a normal argument of mean m and variance v is nearly tanh(m / w), with w^2 = 1 + pi v / 2.
/// This is w, for signals that vary by kKneeReach.
Expr blur(const Exprs& direction) {
  return sqrt(1 + std::numbers::pi / 2 * kKneeReach * kKneeReach * dot(direction, direction));
}

/// Of the blurred knee, at the signals' means.
Expr typical_slope(const Exprs& direction, Expr offset) {
  const Expr width = blur(direction);
  return (1 - square(apply(Op::tanh, offset / width))) / width;
}

Exprs motion(const StateSpace& model, const Exprs& signals, const Weights& weight) {
  Exprs sums(model.states());
  for (Index i = 0; i < model.states(); ++i)
    for (Index k = 0; k <= model.signals(); ++k)
      sums[i] += weight(model.linear.coeffRef(i, k)) * (k < model.signals() ? signals[k] : 1);
  for (const StateSpace::Knee& knee : model.knees) {
    const Expr value = apply(Op::tanh, dot(weight.all(knee.direction), signals) + weight(knee.offset));
    for (Index i = 0; i < model.states(); ++i) sums[i] += weight(knee.effect.coeffRef(i)) * value;
  }
  for (const StateSpace::Product& product : model.products) {
    Expr value = 1;
    for (const int k : product.term) value = value * clamp(signals[k], model.bounds(k, 0), model.bounds(k, 1));
    sums[product.row] += weight(product.weight) * value;
  }
  for (const auto& [state, travel] : model.stops)
    sums[state] += clamp(signals[state], travel.low, travel.high) - signals[state];
  return sums;
}

std::vector<Exprs> slopes(const StateSpace& model, const Weights& weight) {
  std::vector<Exprs> rows(model.states());
  for (Index i = 0; i < model.states(); ++i)
    for (Index k = 0; k < model.signals(); ++k) rows[i].push_back(weight(model.linear.coeffRef(i, k)));
  for (const StateSpace::Knee& knee : model.knees) {
    const Exprs direction = weight.all(knee.direction);
    const Expr slope = typical_slope(direction, weight(knee.offset));
    for (Index i = 0; i < model.states(); ++i)
      for (Index k = 0; k < model.signals(); ++k) rows[i][k] += weight(knee.effect.coeffRef(i)) * slope * direction[k];
  }
  return rows;
}

Matrix typical_slopes(const StateSpace& model) {
  const std::vector<Exprs> rows = slopes(model, Weights(model, constants(model.weights())));
  return Matrix::NullaryExpr(model.states(), model.signals(), [&](Index i, Index k) { return rows[i][k].value(); });
}

/// The sine of the angle between `row` and the span of `rows`.
double novelty(const Matrix& rows, const Vector& row) {
  if (rows.rows() == 0 || row.isZero(0)) return row.isZero(0) ? 0 : 1;
  return (row - rows.transpose() * solve_least_squares(rows.transpose(), row)).norm() / row.norm();
}

/// Builds the rows of z = T x, one coordinate at a time.
class Coordinates {
 public:
  Coordinates(Realisation realisation, Index visible)
      : system_(std::move(realisation)), t_(Matrix::Zero(visible, system_.d.rows())), successor_(visible, -1) {}

  void add_sensor(int state, Index column) {
    if (novelty(t_, system_.c.row(column)) < kRepeats) add_forgetful_state(column);
    t_.row(state) = system_.c.row(column);
  }

  /// Makes `state` the difference of `base`. False if the others already determine that.
  bool add_difference(int state, int base) {
    if (!(novelty(t_, difference(base)) > 1e-6)) return false;
    if (state == t_.rows()) {
      t_.conservativeResize(state + 1, Eigen::NoChange);
      successor_.push_back(-1);
    }
    t_.row(state) = difference(base).normalized() * t_.row(base).norm();
    successor_[base] = state;
    return true;
  }

  /// Extends the chain whose next difference is the most novel, until the coordinates are complete.
  bool add_hidden_states() {
    while (t_.rows() < t_.cols()) {
      const auto worth = [&](int i) { return successor_[i] < 0 ? novelty(t_, difference(i)) : -1; };
      const int count = static_cast<int>(t_.rows());
      if (!add_difference(count, std::ranges::max(std::views::iota(0, count), {}, worth))) return false;
    }
    return true;
  }

  std::optional<StateSpace> model() const {
    const Index n = t_.rows();
    const std::optional<Matrix> inverse = solve_general(t_, Matrix::Identity(n, n));
    if (!inverse) return {};
    StateSpace model{successor_, Matrix(n, n + system_.b.cols() + 1)};
    model.linear << t_ * system_.d * *inverse, t_ * system_.b, Vector::Zero(n);
    for (Index i = 0; i < n; ++i)
      if (const int next = successor_[i]; next >= 0)
        model.linear.row(i).head(n) = model.linear(i, next) * Vector::Unit(n, next);
    return model;
  }

 private:
  Vector difference(int state) const { return t_.row(state) * system_.d; }

  void add_forgetful_state(Index column) {
    const Index n = system_.d.rows() + 1;
    system_.d.conservativeResizeLike(-Matrix::Identity(n, n));
    system_.b.conservativeResizeLike(Matrix::Zero(n, system_.b.cols()));
    system_.c.conservativeResizeLike(Matrix::Zero(system_.c.rows(), n));
    t_.conservativeResizeLike(Matrix::Zero(t_.rows(), n));
    system_.c(column, n - 1) = std::max(system_.c.row(column).norm(), 1e-3);
  }

  Realisation system_;
  Matrix t_;
  std::vector<int> successor_;
};

/// Calls `visit(rate, base)` along the chain of rates without a sensor that starts at `sensor`.
void for_each_unlogged_rate(const Problem& problem, const std::vector<int>& sensors, int sensor, auto visit) {
  for (int base = sensor;;) {
    const auto found = std::ranges::find(problem.states, problem.states[base].name, &State::rate_of);
    const int rate = static_cast<int>(found - problem.states.begin());
    if (found == problem.states.end() || std::ranges::count(sensors, rate) > 0) return;
    visit(rate, base);
    base = rate;
  }
}

void add_column(Expansion& expansion, Term term, const Vector& column) {
  const auto found = std::ranges::find(expansion.basis.terms, term);
  const Index k = found - expansion.basis.terms.begin();
  if (k == expansion.basis.size()) {
    expansion.basis.terms.push_back(std::move(term));
    expansion.weights.conservativeResizeLike(Matrix::Zero(column.size(), k + 1));
  }
  expansion.weights.col(k) += column;
}

}  // namespace

Vector StateSpace::weights() const {
  std::vector<double> all;
  for_each_weight(*this, [&](double weight) { all.push_back(weight); });
  return to_vector(all);
}

StateSpace StateSpace::with_weights(const Vector& weights) const {
  StateSpace model = *this;
  Index next = 0;
  for_each_weight(model, [&](double& weight) { weight = weights[next++]; });
  return model;
}

Family StateSpace::family() const {
  return {states(), weights().size(),
          [model = *this](const Exprs& z, const Exprs& u, const Exprs& free) {
            return motion(model, joined(z, u), Weights(model, free));
          },
          [model = *this](const Exprs& free) { return slopes(model, Weights(model, free)); }};
}

Realisation StateSpace::realisation(const std::vector<int>& sensors) const {
  const Matrix typical = typical_slopes(*this);
  return {typical.leftCols(states()), typical.rightCols(signals() - states()),
          Matrix(Matrix::Identity(states(), states()))(sensors, Eigen::all)};
}

void StateSpace::rescale(const Vector& spreads, NoiseLevels& noise) {
  linear = spreads.cwiseInverse().asDiagonal() * linear;
  linear.leftCols(states()) *= spreads.asDiagonal();
  noise.states -= spreads.array().log().matrix();
  noise.loads = spreads.cwiseInverse().asDiagonal() * noise.loads;
}

std::optional<StateSpace> canonical_form(const Problem& problem, const std::vector<int>& sensors,
                                         Realisation realisation) {
  if (!realisation.d.allFinite() || !realisation.b.allFinite()) return {};
  Coordinates coordinates(std::move(realisation), problem.state_count());
  bool is_sound = true;
  for (Index column = 0; const int sensor : sensors) {
    coordinates.add_sensor(sensor, column++);
    for_each_unlogged_rate(problem, sensors, sensor,
                           [&](int rate, int base) { is_sound = is_sound && coordinates.add_difference(rate, base); });
  }
  if (!is_sound || !coordinates.add_hidden_states()) return {};
  return coordinates.model();
}

Scaling state_scaling(const Problem& problem, const Records& records, const StateSpace& model) {
  Scaling scaling = records.of_states;
  scaling.centre.conservativeResizeLike(Vector::Zero(model.states()));
  scaling.unit.conservativeResizeLike(Vector::Ones(model.states()));
  for (const int sensor : records.sensors)
    for_each_unlogged_rate(problem, records.sensors, sensor, [&](int rate, int base) {
      scaling.unit[rate] = scaling.unit[base] * model.linear(base, rate) / records.step;
    });
  return scaling;
}

Model to_model(const Problem& problem, const Records& records, const StateSpace& fitted) {
  constexpr double kHiddenRange = 3;  // in spreads
  Model model{.step = records.step, .sensors = records.sensors};
  std::vector<std::string> names = problem.state_names();
  while (std::ssize(names) < fitted.states()) {
    names.push_back(problem.unused_name(text("hidden_{}", model.hidden.size() + 1)));
    model.hidden.push_back({.name = names.back(), .range = Range{-kHiddenRange, kHiddenRange}, .measured = false});
  }
  for (const Input& input : problem.inputs) names.push_back(input.name);
  for (const Disturbance& disturbance : problem.disturbances) names.push_back(disturbance.name);

  // The factors are the signals, then each within its bounds, then the knees.
  const Scaling of_states = state_scaling(problem, records, fitted);
  const int signals = static_cast<int>(fitted.signals());
  std::vector<std::string> factors;
  for (Index k = 0, n = fitted.states(); k < signals; ++k) {
    const Scaling& scaling = k < n ? of_states : records.of_drives;
    factors.push_back(offset_formula(names[k], scaling.centre[k < n ? k : k - n], scaling.unit[k < n ? k : k - n]));
  }
  for (Index k = 0; k < fitted.bounds.rows(); ++k)
    factors.push_back(text("min(max({}, {}), {})", factors[k], fitted.bounds(k, 0), fitted.bounds(k, 1)));

  const Vector per_second = of_states.unit / records.step;
  for (int k = 0; k < signals; ++k) add_column(model.smooth, {k}, per_second.cwiseProduct(fitted.linear.col(k)));
  add_column(model.smooth, {}, per_second.cwiseProduct(fitted.linear.col(signals)));
  for (StateSpace::Product product : fitted.products) {
    for (int& factor : product.term) factor += signals;
    add_column(model.smooth, product.term,
               product.weight * per_second[product.row] * Vector::Unit(fitted.states(), product.row));
  }

  // The smooth part has each knee blurred, which leaves a gentle one nearly as it is. Friction is the rest of it.
  model.friction.weights.resize(fitted.states(), 0);
  for (const StateSpace::Knee& knee : fitted.knees) {
    std::string argument = text("{}", knee.offset);
    for (int k = 0; k < signals; ++k) argument += text(" + {}*({})", knee.direction[k], factors[k]);
    const std::string blurred = text("tanh(({})/{})", argument, blur(constants(knee.direction)).value());
    add_column(model.smooth, {static_cast<int>(factors.size())}, per_second.cwiseProduct(knee.effect));
    factors.push_back(blurred);
    add_column(model.friction, {static_cast<int>(factors.size())}, per_second.cwiseProduct(knee.effect));
    factors.push_back(text("tanh({}) - {}", argument, blurred));
  }
  for (const auto& [state, travel] : fitted.stops) {
    add_column(model.friction, {static_cast<int>(factors.size())},
               per_second[state] * Vector::Unit(fitted.states(), state));
    factors.push_back(text("min(max({0}, {1}), {2}) - ({0})", factors[state], travel.low, travel.high));
  }
  for (Expansion* part : {&model.smooth, &model.friction}) {
    part->basis.factors = factors;
    part->drop_unused_factors();
  }
  return model;
}

Noise to_noise(const Records& records, const Vector& state_units, const Matrix& slopes, const NoiseLevels& levels) {
  Noise noise{Vector::Zero(records.of_states.unit.size())};
  noise.sensors(records.sensors) =
      levels.sensors.array().exp() * state_units(records.sensors).array() * std::sqrt(records.averaged);
  const Matrix by_inputs = slopes * levels.inputs.array().exp().matrix().asDiagonal();
  Matrix per_row = by_inputs * by_inputs.transpose();
  per_row.diagonal() += (2 * levels.states).array().exp().matrix();
  noise.process = state_units.asDiagonal() * per_row * state_units.asDiagonal() / records.step;
  noise.loads = state_units.asDiagonal() * levels.loads / records.step * std::sqrt(kLoadDrift / records.step);
  return noise;
}

}  // namespace hjb
