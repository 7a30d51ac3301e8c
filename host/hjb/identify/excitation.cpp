#include "hjb/identify/excitation.hpp"

#include "hjb/base/finding.hpp"
#include "hjb/base/linalg.hpp"
#include "hjb/base/statistics.hpp"
#include "hjb/base/text.hpp"
#include "hjb/identify/autoregression.hpp"

namespace hjb {
namespace {

constexpr double kLeastOwnShare = 0.02;  // of an input's spread
constexpr double kLeastEffect = 0.01;    // of a sensor's spread, for a pulse of the input's spread
constexpr double kLeastCertainty = 2;    // an effect over its spread among the refits

/// A saturating feedback law is far from any polynomial, but some function of its output is linear in the states. This
/// finds the best such polynomial of input j, at the rows where it changes and away from its extremes, and returns its
/// unexplained share.
double share_beyond_feedback(const Problem& problem, const Series& series, int j) {
  constexpr int kPowers = 7, kLatestRow = 2;
  constexpr Index kRows = 5000, kFewestRows = 200;
  const Index n = problem.state_count();
  const auto input = series.values.col(n + j);
  const double middle = (input.maxCoeff() + input.minCoeff()) / 2, half = 0.45 * (input.maxCoeff() - input.minCoeff());
  std::vector<Index> inner, rows;
  for (const auto [first, count] : series.runs)
    for (Index row = first + kLatestRow; row < first + count; ++row)
      if (std::abs(input[row] - middle) < half && input[row] != input[row - 1]) inner.push_back(row);
  if (std::ssize(inner) < std::max(kFewestRows, series.values.rows() / 20)) return 1;
  for (size_t k = 0; k < inner.size(); k += 1 + inner.size() / kRows) rows.push_back(inner[k]);

  Matrix powers = Matrix::NullaryExpr(
      std::ssize(rows), kPowers, [&](Index k, Index p) { return std::pow((input[rows[k]] - middle) / half, p + 1); });
  powers.rowwise() -= Vector(powers.colwise().mean()).transpose();
  const Matrix spread = powers.transpose() * powers;
  double least = 1;
  for (int age = 0; age <= kLatestRow; ++age) {
    Matrix states = Matrix::NullaryExpr(powers.rows(), n, [&](Index k, Index i) {
      return deviation(problem.states[i], series.values(rows[k] - age, i)).value();
    });
    states.rowwise() -= Vector(states.colwise().mean()).transpose();
    for (auto state : states.colwise()) state.normalize();
    const Matrix explained = powers.transpose() * states * solve_least_squares(states, powers);
    if (const auto ratio = solve_definite(spread + 1e-9 * spread(0, 0) * Matrix::Identity(kPowers, kPowers), explained))
      least = std::min(least, std::sqrt(std::max(0.0, 1 - eigenvalues(*ratio).real().maxCoeff())));
  }
  return least;
}

/// The readings, in their logged spreads, at three times after a step of one logged spread on each input: a column an
/// input. The times count from the end of the dead time.
Matrix step_responses(const Plant& plant, const Records& records, double seconds) {
  const Index sensors = std::ssize(records.sensors);
  const Vector per_spread = plant.problem.box()(records.sensors).cwiseQuotient(records.of_states.unit(records.sensors));
  Matrix responses(3 * sensors, plant.input_count());
  for (Index k = 0; k < 3; ++k) {
    const double time = records.step * std::ceil(seconds / records.step / std::pow(3, k));
    responses.middleRows(k * sensors, sensors) = per_spread.asDiagonal() *
                                                 plant.sampled(time).b(records.sensors, Eigen::all) *
                                                 records.of_drives.unit.head(plant.input_count()).asDiagonal();
  }
  return responses;
}

/// The step responses, with 0 for each that is faint or that the refits disagree on.
Matrix clear_responses(const Refitted& model, const Records& records, double seconds) {
  const Matrix responses = step_responses(model.plant, records, seconds);
  Matrix variances = 0 * responses;
  for (const Plant& refit : model.refits)
    variances +=
        (step_responses(refit, records, seconds) - responses).cwiseAbs2() / static_cast<double>(model.refits.size());
  const Eigen::ArrayXXd least = (kLeastCertainty * variances.array().sqrt()).max(kLeastEffect);
  return (responses.array().abs() > least).select(responses, 0);
}

}  // namespace

void require_probing(const Problem& problem, const Series& series) {
  for (int j = 0; j < problem.input_count(); ++j)
    if (const double share = share_beyond_feedback(problem, series, j); share < kLeastOwnShare)
      throw FailedCheck(
          {Cause::pure_feedback, problem.inputs[j].name,
           text("the input '{}' is a fixed function of the states, as under pure feedback: only {:.1f}% of "
                "its motion is its own, so its effect cannot be told from theirs",
                problem.inputs[j].name, 100 * share),
           "Record a log with set-point steps, or with a random probing signal added to it"});
}

void require_clear_effects(const std::vector<Refitted>& models, const Records& records, const Records& aligned,
                           double seconds) {
  Vector effects = Vector::Zero(records.inputs);
  for (const Refitted& model : models) effects += clear_responses(model, records, seconds).colwise().norm();
  for (int j = 0; j < effects.size(); ++j)
    if (const std::string& name = models[0].plant.problem.inputs[j].name;
        effects[j] == 0 || !(helps_to_predict(aligned, j) || helps_to_predict(records, j)))
      throw FailedCheck(
          {Cause::dead_input, name,
           text("the input '{}' has no clear effect on any state: it is dead, it moved too little, or its column does "
                "not belong to the states' rows",
                name),
           "Check the actuator and the column, and record a log in which it makes larger steps of its own"});
}

// Under feedback u = -K x, a logged input is also a reading of the state, and can be a better one than the sensors'.
// Then x = -u / K, the controller turned round, forecasts well, though its sign can be the opposite of the plant's.
// Regressing the rates is not drawn to it in the same way, so the two fits then disagree.
void require_agreeing_effects(const Refitted& best, const Refitted& rival, const Records& records, double seconds) {
  const Matrix products =
      clear_responses(best, records, seconds).cwiseProduct(clear_responses(rival, records, seconds));
  for (int j = 0; j < best.plant.input_count(); ++j)
    if (const std::string& name = best.plant.problem.inputs[j].name; products.col(j).sum() < 0)
      throw FailedCheck(
          {Cause::pure_feedback, name,
           text("the logs do not show which way the input '{}' acts: two models fit them, with opposite signs, as "
                "happens when it is mostly feedback and the sensors are noisy",
                name),
           "Record a log with larger set-point steps, or with a larger random probing signal added to it"});
}

}  // namespace hjb
