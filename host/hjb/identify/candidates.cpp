#include "hjb/identify/candidates.hpp"

#include "hjb/base/statistics.hpp"
#include "hjb/base/text.hpp"
#include "hjb/identify/autoregression.hpp"

namespace hjb {
namespace {

constexpr int kNoiseSteps = 5;
constexpr double kNoiseTolerance = 2e-3;
constexpr double kPredictable = 0.03;  // of an innovation's variance
constexpr double kNegligible = 0.02;   // of a sensor's rms step from row to row

Delays delays_of(const Scoring& scoring, const Shifts& shifts) {
  const Records& records = scoring.records;
  Delays delays{Vector(shifts.drives.size()), Vector::Zero(scoring.problem.state_count())};
  for (Index j = 0; j < delays.inputs.size(); ++j) delays.inputs[j] = shifts.drives[j] * records.step;
  for (size_t s = 0; s < records.sensors.size(); ++s)
    delays.sensors[records.sensors[s]] = shifts.sensors[s] * records.step;
  return delays;
}

std::vector<Index> scored_rows(const Records& records) {
  std::vector<Index> rows;
  for (const auto [first, count] : records.runs)
    for (Index row = first + 1; row < first + count; ++row) rows.push_back(row);
  return rows;
}

/// Fills in what the filtered states and the innovations show.
void examine(Scored& scored, const Records& records, const Scaling& scaling, const Matrix& filtered) {
  std::vector<Index> rows = scored_rows(records);
  for (Index i = 0; i < records.of_states.unit.size(); ++i) {
    const Vector values = scaling.centre[i] + scaling.unit[i] * filtered(rows, i).array();
    scored.covered.push_back({quantile(values, 0.002), quantile(values, 0.998)});
  }
  const Matrix innovations = filtered.rightCols(records.readings.cols());
  const Matrix now = records.readings(rows, Eigen::all);
  for (Index& row : rows) --row;
  const Vector steps = (now - records.readings(rows, Eigen::all)).colwise().squaredNorm();
  const Vector shares = predictable_share(records, innovations);
  const Vector predictable = shares.cwiseProduct(innovations.colwise().squaredNorm().transpose());
  scored.leaves_motion =
      (shares.array() > kPredictable && predictable.array() > kNegligible * kNegligible * steps.array()).any();
}

/// A continuous plant as a family without weights. Its terms are held at the edge of their reach.
Family family_of(const Plant& plant, const Records& records, const Scaling& scaling) {
  const Index n = plant.state_count();
  const auto motion = [=](const Exprs& z, const Exprs& scaled_drives, const Exprs&) {
    Exprs x, drives;
    for (Index i = 0; const State& state : plant.problem.states) {
      const Expr value = scaling.centre[i] + scaling.unit[i] * z[i];
      const double reach = plant.reach * state.box();
      x.push_back(state.angle ? value : clamp(value, state.setpoint - reach, state.setpoint + reach));
      ++i;
    }
    for (Index j = 0; j < std::ssize(scaled_drives); ++j)
      drives.push_back(records.of_drives.centre[j] + records.of_drives.unit[j] * scaled_drives[j]);
    Exprs moves = plant.advance(x, drives, {}, records.step);
    for (Index i = 0; i < n; ++i) moves[i] = (moves[i] - x[i]) / scaling.unit[i];
    return moves;
  };
  const Vector rescale = plant.problem.box().cwiseQuotient(scaling.unit);
  const auto [a, b] = plant.sampled(records.step);
  Matrix slopes(n, n + b.cols());
  slopes << (a - Matrix::Identity(n, n)) * rescale.cwiseInverse().asDiagonal(), b * records.of_drives.unit.asDiagonal();
  std::vector<Exprs> rows(n);
  for (Index i = 0; i < n; ++i) rows[i] = constants(Vector(rescale[i] * slopes.row(i)));
  return {n, 0, motion, [rows](const Exprs&) { return rows; }};
}

Matrix input_slopes(const Family& family, const Vector& weights, Index inputs) {
  const std::vector<Exprs> rows = family.slopes(constants(weights));
  return Matrix::NullaryExpr(family.states, inputs,
                             [&](Index i, Index j) { return rows[i][family.states + j].value(); });
}

std::string terms_in_words(const Model& model) {
  const Index nonlinear =
      std::ranges::count_if(model.smooth.basis.terms, [](const Term& term) { return term.size() > 1; });
  std::vector<std::string> parts;
  if (nonlinear > 0)
    parts.push_back(text("{} up to degree {}", counted(nonlinear, "term"), model.smooth.basis.degree()));
  if (const Index steep = model.friction.basis.size(); steep > 0)
    parts.push_back(model.step == 0 ? "friction" : counted(steep, "steep term") + " (friction, a dead band or a stop)");
  return parts.empty() ? "linear" : "with " + join(parts, " and ");
}

}  // namespace

// The sparse fit's problem lists the disturbances as inputs, so its plant takes all the drives.
Scored score(const Scoring& scoring, const SparseFit& fit, const Shifts& shifts) {
  const Records records = aligned(scoring.records, shifts, scoring.margin);
  const Plant plant = fitted_plant(fit.problem, fit.model);
  Scaling scaling = records.of_states;
  for (int i = 0; i < plant.state_count(); ++i)
    if (std::ranges::count(records.sensors, i) == 0) scaling.unit[i] = plant.problem.states[i].box() / 2;

  const Family family = family_of(plant, records, scaling);
  const Matrix slopes = input_slopes(family, {}, records.inputs);
  const Index loads = load_count(records);
  const PredictionError method(family, records, loads);
  const Estimate estimate =
      method.improve(method.first_estimate({}, slopes.leftCols(loads)), kNoiseSteps, kNoiseTolerance);
  const auto complete = [&](Model model) {
    model.sensors = records.sensors;
    model.delays = delays_of(scoring, shifts);
    model.noise = to_noise(records, scaling.unit, slopes, estimate.noise);
    return model;
  };

  Scored scored{{text("continuous, on the problem's states; {}", terms_in_words(fit.model)), complete(fit.model),
                 method.forecast({estimate}, scoring.horizon)},
                shifts};
  std::ranges::transform(fit.perturbed, std::back_inserter(scored.refits), complete);
  examine(scored, records, scaling, method.filter({estimate}));
  scored.leaves_motion = scored.leaves_motion || std::isinf(estimate.cost);
  return scored;
}

Scored score(const Scoring& scoring, const Fitted& fitted) {
  const Records records = aligned(scoring.records, fitted.shifts, scoring.margin);
  const Family family = fitted.model.family();
  const PredictionError method(family, records, fitted.estimate.noise.loads.cols());
  const Scaling scaling = state_scaling(scoring.problem, records, fitted.model);
  const auto model_of = [&](const Estimate& estimate) {
    Model model = to_model(scoring.problem, records, fitted.model.with_weights(estimate.weights));
    model.delays = delays_of(scoring, fitted.shifts);
    model.noise =
        to_noise(records, scaling.unit, input_slopes(family, estimate.weights, records.inputs), estimate.noise);
    return model;
  };

  const std::vector<Matrix> information = method.information(fitted.estimate);
  const auto held_out = [&](double exaggeration) {
    if (fitted.held_out.empty()) return method.held_out(fitted.estimate, information, exaggeration);
    std::vector<Estimate> estimates(fitted.held_out.size(), fitted.estimate);
    for (size_t fold = 0; Estimate& estimate : estimates)
      estimate.weights += exaggeration * (fitted.held_out[fold++] - fitted.estimate.weights);
    return estimates;
  };
  const Model model = model_of(fitted.estimate);
  Scored scored{{text("sampled, with {}; {}", counted(std::ssize(model.hidden), "hidden state"), terms_in_words(model)),
                 model, method.forecast(held_out(1), scoring.horizon)},
                fitted.shifts};
  for (const Estimate& estimate : held_out(kExaggeration)) scored.refits.push_back(model_of(estimate));
  examine(scored, records, scaling, method.filter({fitted.estimate}));
  return scored;
}

}  // namespace hjb
