#include "hjb/identify/input_noise.hpp"

#include "hjb/base/statistics.hpp"
#include "hjb/identify/regression.hpp"

namespace hjb {
namespace {

constexpr Index kReach = 12;  // rows, each way
constexpr Index kLags = 4;
constexpr Index kMostPastColumns = 120, kMostRows = 6000, kRowsPerColumn = 5;
constexpr double kLeastWhiteShare = 0.25;  // of an input's own variance; less biases a fit but little
constexpr double kChance = 4;              // standard errors of a correlation

/// The weights of the other columns for each of the last `targets`.
Matrix regression(Matrix table, Index targets) { return regress_last(gram_of(std::move(table)), targets); }

/// The rows with kReach more of their run on each side.
std::vector<Run> inner_rows(std::vector<Run> runs) {
  for (Run& run : runs) run = {run.first + kReach, run.count - 2 * kReach};
  std::erase_if(runs, [](Run run) { return run.count < 2; });
  return runs;
}

/// Regressions of the inputs on the rows around, over a sample of the inner rows.
class Surroundings {
 public:
  Surroundings(const Problem& problem, const Series& series, const std::vector<int>& sensors)
      : series_(series), inputs_(series.values.middleCols(problem.state_count(), problem.input_count())) {
    causes_.assign(sensors.begin(), sensors.end());
    for (Index k = problem.state_count() + problem.input_count(); k < series.values.cols(); ++k) causes_.push_back(k);
    const Index stride = 1 + series.values.rows() / kMostRows;
    for (const auto [first, count] : inner_rows(series.runs))
      for (Index row = first; row < first + count; row += stride) sample_.push_back(row);
  }

  /// The rows of each sensor's past that a regression can afford.
  Index past() const { return std::clamp<Index>(kMostPastColumns / std::ssize(causes_), 1, kReach); }
  bool has_enough_rows() const { return rows() > kRowsPerColumn * 2 * (past() * std::ssize(causes_) + kReach); }
  Index rows() const { return std::ssize(sample_); }

  /// Of what linear feedback on so many `past` rows leaves of each input: its covariance with itself 0 to kLags rows
  /// later, a row for each.
  Matrix own_covariances(Index past) const {
    const Matrix gains = feedback_gains(past);
    const auto own_at = [&](Index lag) {
      return table([&](Index row) -> Vector {
        return inputs_.row(row + lag).transpose() - gains.transpose() * causes(row + lag + 1 - past, past);
      });
    };
    const Matrix own = own_at(0);
    Matrix covariances(1 + kLags, own.cols());
    for (Index lag = 0; lag <= kLags; ++lag) covariances.row(lag) = own.cwiseProduct(own_at(lag)).colwise().mean();
    return covariances;
  }

  // Let e be what a value differs by from its regression on all else. White noise is independent of all else, so its
  // expected value is e times its share of e's variance. The sensors' later rows count too: they show what arrived.
  Vector smoothed(const NoisyInput& noisy) const {
    const auto input = inputs_.col(noisy.input);
    const Matrix bends = bends_of_feedback(noisy.input);
    const auto around = [&](Index row) {
      const Vector sensed = causes(row + 1 - past(), 2 * past());
      Vector values(sensed.size() + 3 * bends.cols() + kReach + 1);
      values << sensed, bends.row(row).transpose(),
          bends.middleRows(row - kReach / 3, 2 * kReach / 3 + 1).colwise().sum().transpose(),
          bends.middleRows(row - kReach, 2 * kReach + 1).colwise().sum().transpose(),
          input.segment(row + 1, kReach) + input.segment(row - kReach, kReach).reverse(), input[row];
      return values;
    };
    const Matrix sample = table(around);
    Vector to_error(sample.cols());
    to_error << -regression(sample, 1), 1;
    const double share = std::min(1.0, noisy.noise * noisy.noise / (sample * to_error).array().square().mean());

    Vector values = input;
    for (const auto [first, count] : inner_rows(series_.runs))
      for (Index row = first; row < first + count; ++row) values[row] -= share * around(row).dot(to_error);
    return values;
  }

 private:
  Matrix table(const std::function<Vector(Index)>& at_row) const {
    Matrix all(rows(), at_row(sample_[0]).size());
    for (Index k = 0; k < rows(); ++k) all.row(k) = at_row(sample_[k]);
    return all;
  }

  /// A constant, and the sensors and disturbances in `count` rows from `first`.
  Vector causes(Index first, Index count) const {
    Vector values = Vector::Ones(1 + count * std::ssize(causes_));
    for (Index k = 0; const Index cause : causes_)
      values.segment(1 + count * k++, count) =
          series_.values.col(cause).segment(first, count).array() - series_.values(0, cause);
    return values;
  }

  /// A column an input.
  Matrix feedback_gains(Index past) const {
    const auto with_inputs = [&](Index row) {
      const Vector sensed = causes(row + 1 - past, past);
      Vector values(sensed.size() + inputs_.cols());
      values << sensed, inputs_.row(row).transpose();
      return values;
    };
    return regression(table(with_inputs), inputs_.cols());
  }

  /// Curves of the linear feedback, at every row. They let the regression follow a controller that saturates.
  Matrix bends_of_feedback(int input) const {
    const Vector gain = feedback_gains(past()).col(input);
    Eigen::ArrayXd feedback = Eigen::ArrayXd::Zero(inputs_.rows());
    for (const auto [first, count] : series_.runs)
      for (Index row = first; row < first + count; ++row)
        feedback[row] = gain.dot(causes(std::min(std::max(first, row + 1 - past()), inputs_.rows() - past()), past()));
    const Eigen::ArrayXd sampled = feedback(sample_);
    feedback = (feedback - sampled.mean()) / spread(sampled);
    Matrix bends(feedback.size(), 3);
    bends << feedback.square(), feedback.cube(), feedback.tanh();
    return bends;
  }

  const Series& series_;
  Eigen::Ref<const Matrix> inputs_;
  std::vector<Index> causes_;  // the columns that a controller may have read
  std::vector<Index> sample_;
};

}  // namespace

// The covariance of held steps falls in a straight line with the lag, and that of a smooth signal more slowly at first.
// So what lies above that line at a lag of 0 is white. The sensors' past can give away all the rest, by its effect on
// them, so whether there is any is judged without that.
std::vector<NoisyInput> find_noisy_inputs(const Problem& problem, const Series& series,
                                          const std::vector<int>& sensors) {
  const Surroundings surroundings(problem, series, sensors);
  if (!surroundings.has_enough_rows()) return {};
  const Matrix own = surroundings.own_covariances(surroundings.past());
  const Matrix beyond_present = surroundings.own_covariances(1);

  std::vector<NoisyInput> found;
  for (int j = 0; j < problem.input_count(); ++j) {
    const double white = own(0, j) - (2 * own(1, j) - own(2, j));
    const double correlation = beyond_present.col(j).tail(kLags).mean() / beyond_present(0, j);
    const bool persists = correlation > kChance / std::sqrt(kLags * surroundings.rows());
    if (persists && white > kLeastWhiteShare * own(0, j)) found.push_back({j, std::sqrt(white)});
  }
  return found;
}

Series with_smoothed_inputs(const Problem& problem, Series series, const std::vector<int>& sensors,
                            const std::vector<NoisyInput>& noisy) {
  const Surroundings surroundings(problem, series, sensors);
  for (const NoisyInput& one : noisy) series.values.col(problem.state_count() + one.input) = surroundings.smoothed(one);
  series.runs = inner_rows(std::move(series.runs));
  return series;
}

bool was_received(const NoisyInput& noisy, const Problem& problem, const Structured& fitted, const Records& records) {
  constexpr double kClearlyLess = 0.7;
  const Plant plant = fitted_plant(problem, fitted.model);
  const auto [a, b] = plant.sampled(records.step);
  Vector response = b.col(noisy.input) * noisy.noise / std::sqrt(records.averaged);
  Vector variances = Vector::Zero(response.size());
  for (int row = 0; row < fitted.forecasts.horizons.back(); ++row) {
    variances += response.cwiseAbs2();
    response = a * response;
  }
  const Vector spoilt = variances.cwiseSqrt().cwiseProduct(plant.problem.box())(records.sensors);
  const Vector errors =
      fitted.forecasts.errors.bottomRows(1).transpose().cwiseProduct(records.of_states.unit(records.sensors));
  return (errors.array() < kClearlyLess * spoilt.array()).any();
}

}  // namespace hjb
