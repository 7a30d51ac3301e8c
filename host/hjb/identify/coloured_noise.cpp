#include "hjb/identify/coloured_noise.hpp"

#include "hjb/problem/formulas.hpp"

namespace hjb {
namespace {

constexpr double kFirstRate = 0.1;  // a row, at which an error is first taken to die away
constexpr int kTrialSteps = 4, kSteps = 25;
constexpr double kTolerance = 2e-4;

/// A sensor's error is size * c, where c[k + 1] - c[k] = sqrt(2 rate) w - rate c, and w is white. So both have about a
/// unit spread. The state that a sensor reads includes its error; after the model's states come each c and its w, and
/// after its weights the logarithms of each size and rate.
struct Colour {
  Colour(const Family& plain, const Exprs& weights, Index sensor)
      : c(plain.states + 2 * sensor),
        w(c + 1),
        size(apply(Op::exp, weights[plain.weights + 2 * sensor])),
        rate(apply(Op::exp, weights[plain.weights + 2 * sensor + 1])),
        drive(sqrt(2 * rate)) {}

  Index c, w;  // their places among the states
  Expr size, rate, drive;
};

Exprs coloured_motion(const Family& plain, const std::vector<int>& sensors, const Exprs& z, const Exprs& u,
                      const Exprs& weights) {
  Exprs x = head(z, plain.states);
  for (Index s = 0; const int i : sensors) {
    const Colour colour(plain, weights, s++);
    x[i] = x[i] - colour.size * z[colour.c];
  }
  Exprs motion = plain.motion(x, u, weights);
  for (Index s = 0; const int i : sensors) {
    const Colour colour(plain, weights, s++);
    const Expr change = colour.drive * z[colour.w] - colour.rate * z[colour.c];
    motion[i] += colour.size * change;
    motion.insert(motion.end(), {change, -z[colour.w]});
  }
  return motion;
}

std::vector<Exprs> coloured_slopes(const Family& plain, const std::vector<int>& sensors, const Exprs& weights) {
  std::vector<Exprs> rows = plain.slopes(weights);
  for (Exprs& row : rows) row.insert(row.begin() + plain.states, 2 * sensors.size(), Expr());
  rows.resize(plain.states + 2 * sensors.size(), Exprs(rows[0].size()));
  for (Index s = 0; const int i : sensors) {
    const auto [c, w, size, rate, drive] = Colour(plain, weights, s++);
    for (Index k = 0; k < plain.states; ++k) rows[k][c] = -size * rows[k][i];
    rows[i][c] += -size * rate;
    rows[i][w] = size * drive;
    rows[c][c] = -rate;
    rows[c][w] = drive;
    rows[w][w] = -1;
  }
  return rows;
}

Family coloured(const Family& plain, const std::vector<int>& sensors) {
  const Index more = 2 * std::ssize(sensors);
  return {plain.states + more, plain.weights + more,
          [=](const Exprs& z, const Exprs& u, const Exprs& weights) {
            return coloured_motion(plain, sensors, z, u, weights);
          },
          [=](const Exprs& weights) { return coloured_slopes(plain, sensors, weights); }};
}

/// Gives the errors most of the noise that drove the sensors' states.
Estimate first_coloured(const Estimate& plain, const std::vector<int>& sensors) {
  constexpr double kLeft = -1, kNone = -10;  // logarithms of shares
  const Index more = 2 * std::ssize(sensors);
  const Index weights = plain.weights.size();
  const Index states = plain.noise.states.size();
  Estimate estimate{plain.weights, plain.noise};
  estimate.weights.conservativeResize(weights + more);
  estimate.noise.states.conservativeResize(states + more);
  estimate.noise.loads.conservativeResizeLike(Matrix::Zero(states + more, plain.noise.loads.cols()));
  for (Index s = 0; const int i : sensors) {
    const double level = std::max(plain.noise.states[i], plain.noise.sensors[s] + kLeft);
    estimate.weights.segment(weights + 2 * s, 2) << level - std::log(2 * kFirstRate) / 2, std::log(kFirstRate);
    estimate.noise.states.segment(states + 2 * s, 2) << kNone, 0;
    estimate.noise.states[i] += kLeft;
    ++s;
  }
  return estimate;
}

}  // namespace

std::optional<Fitted> refit_beside_coloured_noise(const Fitted& fitted, const Records& aligned, double least_gain) {
  const Family plain = fitted.model.family();
  const Index loads = fitted.estimate.noise.loads.cols();
  const PredictionError method(coloured(plain, aligned.sensors), aligned, loads);
  Estimate estimate = method.improve(first_coloured(fitted.estimate, aligned.sensors), kTrialSteps, kTolerance);
  if (!(estimate.cost < fitted.estimate.cost)) return {};
  estimate = method.improve(estimate, kSteps, kTolerance);
  if (!(estimate.cost < fitted.estimate.cost - least_gain)) return {};

  const Vector weights = estimate.weights.head(plain.weights);
  Fitted refit{
      fitted.model.with_weights(weights), fitted.shifts,
      PredictionError(plain, aligned, loads).improve({weights, fitted.estimate.noise}, kSteps, kTolerance, true)};
  if (std::isinf(refit.estimate.cost)) return {};
  refit.estimate.cost = estimate.cost;
  refit.has_coloured_noise = true;
  for (const Estimate& fold : method.held_out(estimate, method.information(estimate), 1))
    refit.held_out.emplace_back(fold.weights.head(plain.weights));
  return refit;
}

}  // namespace hjb
