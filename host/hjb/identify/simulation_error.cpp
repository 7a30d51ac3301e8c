#include "hjb/identify/simulation_error.hpp"

#include "hjb/base/linalg.hpp"
#include "hjb/identify/autoregression.hpp"
#include "hjb/identify/nonlinear_terms.hpp"
#include "hjb/identify/regression.hpp"

namespace hjb {
namespace {

constexpr double kMostWork = 1e5;   // products times readings
constexpr double kClearGain = 0.2;  // the share of the held-out squared error that a state or a stop must remove
constexpr double kSilent = -30;     // the logarithm of a noise that is not there
constexpr int kMostSteps = 30, kRidges = 7;
constexpr double kTolerance = 1e-3;  // the share of the squared error that a step must remove

/// A filter that believes no reading: it takes the states to have no noise, and to forget their errors at once.
Family free_running(const StateSpace& model) {
  Family family = model.family();
  std::vector<Exprs> slopes(model.states(), Exprs(model.signals()));
  for (Index i = 0; i < model.states(); ++i) slopes[i][i] = -1;
  family.slopes = [slopes](const Exprs&) { return slopes; };
  return family;
}

/// Under these, the filter's errors are in the sensors' spreads.
NoiseLevels silence(const StateSpace& model, const Records& records) {
  return {Vector::Zero(std::ssize(records.sensors)), Vector::Constant(model.states(), kSilent),
          Vector::Constant(records.inputs, kSilent), kSilent, Matrix(model.states(), 0)};
}

/// A model's weights from the whole log, and from all but each fold.
struct Validated {
  StateSpace model;
  std::vector<Vector> held_out;
  double error = kInfinity;  // squared, of each fold under the weights from the others

  bool clearly_beats(const Validated& other) const { return error < (1 - kClearGain) * other.error; }
};

/// Least squares on the free run of one structure of model.
class FreeRunFit {
 public:
  FreeRunFit(const StateSpace& model, const Records& records)
      : model_(model), noise_(silence(model, records)), method_(free_running(model), records, 0) {}

  /// Each fit goes on from its own weights in `start`. `ridge` is the price of each product's squared weight.
  Validated improve(Validated start, double ridge) const {
    const Vector weights = minimise(start.model.weights(), ridge, [](const Folds& folds) { return folds.total(); });
    start.model = model_.with_weights(weights);
    start.held_out.resize(kFolds, weights);
    start.error = 0;
    for (int fold = 0; Vector& own : start.held_out) {
      own = minimise(own, ridge, [&](const Folds& folds) { return folds.rest(fold); });
      start.error += squares(information(own)[fold++]);
    }
    return start;
  }

  /// The ridge that weighs as much as the log does, for a typical product.
  double natural_ridge() const {
    const Matrix total = Folds(information(model_.weights())).total();
    return total.diagonal().head(model_.weights().size()).tail(model_.products.size()).mean();
  }

  Matrix states() const { return method_.filter({{model_.weights(), noise_}}); }

 private:
  std::vector<Matrix> information(const Vector& weights) const { return method_.information({weights, noise_}); }

  static double squares(const Matrix& gram) {
    return gram.allFinite() ? gram(gram.rows() - 1, gram.cols() - 1) : kInfinity;
  }

  /// Levenberg-Marquardt steps on the part of the log that `pick` takes. The products' weights come last.
  Vector minimise(Vector weights, double ridge, const std::function<Matrix(const Folds&)>& pick) const {
    const Index size = weights.size();
    Vector prices = Vector::Zero(size);
    prices.tail(model_.products.size()).setConstant(ridge);
    const auto cost_of = [&](const Matrix& gram, const Vector& at) {
      return squares(gram) + prices.dot(at.cwiseAbs2());
    };

    Matrix gram = pick(Folds(information(weights)));
    double damping = 1e-3;
    for (int step = 0; step < kMostSteps; ++step) {
      Matrix normal = gram.topLeftCorner(size, size);
      normal.diagonal() = (1 + damping) * (normal.diagonal() + prices).array() + damping;
      const Vector descent = gram.rightCols(1).topRows(size) - prices.cwiseProduct(weights);
      const Vector tried = weights + solve_definite(normal, descent).value_or(Matrix::Zero(size, 1));
      const Matrix at_tried = pick(Folds(information(tried)));
      const double gain = 1 - cost_of(at_tried, tried) / cost_of(gram, weights);
      if (!(gain > 0)) {
        damping *= 10;
        continue;
      }
      weights = tried;
      gram = at_tried;
      if (gain < kTolerance) break;
      damping /= 10;
    }
    return weights;
  }

  StateSpace model_;
  NoiseLevels noise_;
  PredictionError method_;
};

Validated validated(const StateSpace& model, const Records& records) {
  return FreeRunFit(model, records).improve({model}, 0);
}

Fitted as_fitted(const StateSpace& model, const Records& records) {
  return {model, {}, {model.weights(), silence(model, records)}};
}

/// A free run's errors last about as long as the plant's motion, so the log must hold more such motions than there are
/// products to fit.
bool can_fit_products(Index signals, const Records& records) {
  const auto rows = static_cast<double>(records.rows());
  const auto sensors = static_cast<double>(records.sensors.size());
  const double products = monomial_count(static_cast<int>(signals) + 1, 3);  // in one sensor's chain
  return products * rows * sensors * sensors <= kMostWork && products <= rows / motion_rows(records);
}

/// Adds a state to a chain while that clearly pays.
Validated with_hidden_states(Validated best, const Records& records) {
  for (Index end = 0; end < best.model.states() && can_fit_products(best.model.signals() + 1, records); ++end) {
    if (best.model.successor[end] >= 0) continue;
    const Validated tried = validated(with_longer_chain(as_fitted(best.model, records), end).model, records);
    if (!tried.clearly_beats(best)) continue;
    const Matrix states = FreeRunFit(tried.model, records).states();
    best = validated(with_unit_spreads(as_fitted(tried.model, records), states, records.sensors).model, records);
  }
  return best;
}

/// Tries a stop at each extreme that a sensor's readings stay at.
Validated with_stops(Validated best, const Records& records) {
  constexpr double kNowhere = 1e6, kLeastShare = 0.01;
  for (Index column = 0; const int state : records.sensors) {
    const auto readings = records.readings.col(column++).array();
    const auto stays_at = [&](double level) { return (readings == level).cast<double>().mean() > kLeastShare; };
    const Range travel{stays_at(readings.minCoeff()) ? readings.minCoeff() : -kNowhere,
                       stays_at(readings.maxCoeff()) ? readings.maxCoeff() : kNowhere};
    if (travel == Range{-kNowhere, kNowhere}) continue;
    StateSpace stopped = best.model;
    stopped.stops.push_back({state, travel});
    if (Validated tried = validated(stopped, records); tried.clearly_beats(best)) best = std::move(tried);
  }
  return best;
}

/// Loosens the ridge a decade at a time, so that each fit starts near its end. Five folds place the best ridge largely
/// by chance, so this takes the middle one of those that are not clearly worse.
Validated with_products(const Validated& linear, const Records& records) {
  const StateSpace model = with_all_products(linear.model, as_fitted(linear.model, records).estimate, records);
  const FreeRunFit fit(model, records);
  const double natural = fit.natural_ridge();
  Validated loosened{model, linear.held_out};
  for (Vector& weights : loosened.held_out) weights.conservativeResizeLike(Vector::Zero(model.weights().size()));
  std::vector<Validated> path;
  for (int decade = 0; decade < kRidges; ++decade) {
    loosened = fit.improve(loosened, natural * std::pow(10, 1 - decade));
    path.push_back(loosened);
  }
  const Validated best = std::ranges::min(path, {}, &Validated::error);
  if (!best.clearly_beats(linear)) return linear;
  std::erase_if(path, [&](const Validated& other) { return best.clearly_beats(other); });
  return path[(path.size() - 1) / 2];
}

/// Each sensor as a lag of its own.
std::optional<StateSpace> first_guess(const Problem& problem, const Records& records) {
  const Index sensors = std::ssize(records.sensors);
  const Matrix identity = Matrix::Identity(sensors, sensors);
  return canonical_form(problem, records.sensors,
                        {-identity / motion_rows(records), Matrix::Zero(sensors, records.drives.cols()), identity});
}

}  // namespace

std::optional<Fitted> fit_free_runs(const Problem& problem, const Records& logged, const Shifts& shifts, int margin) {
  constexpr int kNoiseSteps = 10;
  constexpr double kNoiseTolerance = 1e-3;
  if (logged.typical_run() < kLongRun || problem.state_count() > std::ssize(logged.sensors)) return {};
  if (!can_fit_products(logged.readings.cols() + logged.drives.cols(), logged) || has_feedback(logged)) return {};
  const Records records = aligned(logged, shifts, margin);
  const std::optional<StateSpace> guess = first_guess(problem, records);
  if (!guess) return {};
  const Validated linear = with_stops(with_hidden_states(validated(*guess, records), records), records);
  if (std::isinf(linear.error)) return {};
  const auto [model, held_out, error] = with_products(linear, records);

  const PredictionError method(model.family(), records, 0);
  const Estimate first = method.first_estimate(model.weights(), Matrix(model.states(), 0));
  const Estimate estimate = method.improve(first, kNoiseSteps, kNoiseTolerance, true);
  if (std::isinf(estimate.cost)) return {};
  return Fitted{model, shifts, estimate, held_out};
}

}  // namespace hjb
