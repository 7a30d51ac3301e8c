// The prediction-error method: the weights and the noise under which a Kalman filter finds the log most likely.
//
// The filter is a program on the graph, and each SIMD lane runs it with parameters of its own. One pass over the log so
// gives 31 columns of the Jacobian by differences, or a whole line search.
#pragma once

#include <functional>
#include <memory>

#include "hjb/expression/expr.hpp"
#include "hjb/identify/records.hpp"

namespace hjb {

/// Models z[k + 1] = z[k] + motion(z[k], u[k]) in scaled units, with unknown weights. The problem's states come first.
struct Family {
  Index states = 0, weights = 0;
  std::function<Exprs(const Exprs& z, const Exprs& u, const Exprs& weights)> motion;
  /// The typical slopes of the motion, for the filter's gains: a row a state, with respect to z and then u.
  std::function<std::vector<Exprs>(const Exprs& weights)> slopes;
};

/// What drives the filter, in scaled units a row.
struct NoiseLevels {
  Vector sensors, states, inputs;  // the logarithms of standard deviations; an input's noise enters as the input does
  double initial = 0;              // likewise, of each state without a sensor at the start of a run
  Matrix loads;                    // a column a load: its effect on the motion
};

/// A load's variance is 1 at the start of a run, and grows by this much in a row.
inline constexpr double kLoadDrift = 1e-3;

struct Estimate {
  Vector weights;
  NoiseLevels noise;
  /// The mean, over the readings, of the logarithm of their spread about the filter's prediction. Lower is likelier.
  double cost = kInfinity;
};

/// Errors of prediction, in scaled units: a row for each horizon, and a column a sensor.
struct Forecasts {
  std::vector<int> horizons;  // in rows
  Matrix errors;              // rms

  /// The mean logarithm of the errors, with half the weight on the longest horizon. Those far below any use count
  /// alike.
  double score() const;
};

class PredictionError {
 public:
  /// `records` must outlive this. With `with_shifts`, the weights end with a further delay, in rows, for each drive and
  /// each sensor, which holds to first order.
  PredictionError(const Family& family, const Records& records, Index loads, bool with_shifts = false);
  ~PredictionError();

  /// `weights` with the best of a grid of noise levels. `loads` is scaled too.
  Estimate first_estimate(const Vector& weights, const Matrix& loads) const;

  /// Levenberg-Marquardt steps, until they gain less than `tolerance` in cost.
  Estimate improve(Estimate estimate, int most_steps, double tolerance, bool only_noise = false) const;

  /// [J r]'[J r] for each of kFolds contiguous parts of the log, where r is the whitened errors and -J their Jacobian.
  /// Its columns are the weights, then the noise, less the first `fixed`.
  std::vector<Matrix> information(const Estimate& estimate, Index fixed = 0) const;

  /// For each fold, the estimate from the other folds, by one Gauss-Newton step times `exaggeration`. A step is
  /// shortened while it makes the whole log much less likely.
  std::vector<Estimate> held_out(const Estimate& estimate, const std::vector<Matrix>& information,
                                 double exaggeration) const;

  /// The filtered states, then the loads, then the innovations, at each row of the runs. Each fold has its own
  /// estimate, or all share one.
  Matrix filter(const std::vector<Estimate>& of_folds) const;

  /// Runs each fold's model on from its filtered states, with the logged drives, for up to `horizon` rows.
  Forecasts forecast(const std::vector<Estimate>& of_folds, int horizon) const;

  Index readings() const;

 private:
  class Implementation;
  std::unique_ptr<Implementation> self_;
};

}  // namespace hjb
