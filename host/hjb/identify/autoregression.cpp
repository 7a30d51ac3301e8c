#include "hjb/identify/autoregression.hpp"

#include <map>
#include <ranges>

#include "hjb/base/linalg.hpp"
#include "hjb/identify/regression.hpp"

namespace hjb {
namespace {

constexpr Index kMostRows = 6000, kMostColumns = 240;  // of a regression
constexpr Index kRowsPerColumn = 8;
constexpr int kLongestPast = 20;  // rows of a dense regression
constexpr int kLongestShift = 1000;
constexpr double kChance = 12;  // in chi-square: what a few needless columns may gain

/// The mean of a column over the rows from `nearest` to `farthest` before the present one.
struct Past {
  Index column;
  int nearest, farthest;
};

/// Regressions on means of the past of a table's columns. Before the start of a run, its first row stands in.
class Regressions {
 public:
  Regressions(const Matrix& table, const std::vector<Run>& runs, int margin) : sums_(table.rows() + 1, table.cols()) {
    sums_.row(0).setZero();
    for (Index row = 0; row < table.rows(); ++row) sums_.row(row + 1) = sums_.row(row) + table.row(row);
    Index usable = 0;
    for (const Run& run : runs) usable += std::max<Index>(0, run.count - margin);
    // An uneven stride cannot fall in step with a held probe.
    const double stride = std::max(1.0, static_cast<double>(usable) / kMostRows * std::numbers::sqrt2 / 1.4);
    double due = 0;
    for (const auto [first, count] : runs)
      for (Index row = first + margin; row < first + count; ++row)
        if (++due >= stride) {
          due -= stride;
          rows_.emplace_back(first, row);
        }
  }

  Index rows() const { return std::ssize(rows_); }

  /// The Gram matrix of a constant, the regressors, and the present of the first `targets` columns.
  Matrix gram(std::vector<Past> regressors, Index targets) const {
    for (Index column = 0; column < targets; ++column) regressors.push_back({column, 0, 0});
    Matrix table = Matrix::Ones(rows(), 1 + std::ssize(regressors));
    for (Index k = 1; const auto [column, nearest, farthest] : regressors) {
      const double* sums = sums_.col(column).data();
      for (Index r = 0; const auto& [first, row] : rows_) {
        const Index newest = std::max(first, row - nearest);
        const Index oldest = std::max(first, row - farthest);
        table(r++, k) = (sums[newest + 1] - sums[oldest]) / static_cast<double>(newest + 1 - oldest);
      }
      ++k;
    }
    return gram_of(std::move(table));
  }

 private:
  Matrix sums_;                                // of the rows before each row
  std::vector<std::pair<Index, Index>> rows_;  // the first of its run, and the row
};

Vector squared_errors(const Matrix& gram, Index targets) {
  const Matrix explained = gram.bottomLeftCorner(targets, gram.rows() - targets) * regress_last(gram, targets);
  return (gram.diagonal().tail(targets) * (1 + 1e-8) - explained.diagonal()).cwiseMax(1e-300);
}

Matrix side_by_side(const Matrix& left, const Matrix& right) {
  Matrix both(left.rows(), left.cols() + right.cols());
  both << left, right;
  return both;
}

/// `count` spans of the past after `shift` rows: single rows at first, then ever longer ones.
void add_widening_past(std::vector<Past>& regressors, Index column, int shift, int count) {
  for (int k = 0, nearest = 1; k < count; ++k) {
    const int length = std::max(1, nearest / 2);
    regressors.push_back({column, shift + nearest, shift + nearest + length - 1});
    nearest += length;
  }
}

/// Finds how late each sensor answers each drive: the longest shift of the drive that predicts the sensor as well as
/// any.
class OnsetSearch {
 public:
  OnsetSearch(const Records& records, int longest)
      : sensors_(records.readings.cols()),
        drives_(records.drives.cols()),
        longest_(longest),
        regressions_(side_by_side(records.readings, records.drives), records.runs, std::max(2, longest / 4)),
        spans_(static_cast<int>(std::clamp<Index>(
            std::min(kMostColumns, regressions_.rows() / kRowsPerColumn) / (sensors_ + drives_), 2, 11))) {}

  /// For each sensor; -1 where the drive has no clear effect. The other drives have `shifts`.
  std::vector<int> onsets(Index drive, const std::vector<int>& shifts) const {
    std::map<int, Vector> costs;  // in chi-square
    const auto at = [&](int shift) -> const Vector& {
      if (!costs.contains(shift)) costs[shift] = cost(drive, shift, shifts);
      return costs[shift];
    };
    for (int shift = 0; shift <= longest_; shift += 1 + shift / 3) at(shift);
    const Vector without = cost(drive, -1, shifts);

    std::vector<int> found;
    for (Index s = 0; s < sensors_; ++s) {
      const auto least = [&] {
        return std::ranges::min_element(costs, {}, [&](const auto& entry) { return entry.second[s]; })->second[s];
      };
      if (without[s] - least() < 10 * kChance) {
        found.push_back(-1);
        continue;
      }
      // A shift that is too short loses only a little, by its longer spans, and one that is too long loses much.
      const auto latest = [&] {
        const double bar = least() + kChance + 0.002 * (without[s] - least());
        const auto is_as_good = [&](const auto& entry) { return entry.second[s] <= bar; };
        return std::ranges::find_if(costs | std::views::reverse, is_as_good)->first;
      };
      for (int stride = (latest() + 5) / 6; stride > 0; stride /= 2) at(std::min(longest_, latest() + stride));
      found.push_back(latest());
    }
    return found;
  }

  /// In chi-square, for each sensor. A negative shift leaves the drive out.
  Vector cost(Index drive, int shift, const std::vector<int>& shifts) const {
    std::vector<Past> regressors;
    for (Index s = 0; s < sensors_; ++s) add_widening_past(regressors, s, 0, spans_);
    for (Index j = 0; j < drives_; ++j)
      if (j != drive || shift >= 0) add_widening_past(regressors, sensors_ + j, j == drive ? shift : shifts[j], spans_);
    return static_cast<double>(regressions_.rows()) *
           squared_errors(regressions_.gram(regressors, sensors_), sensors_).array().log();
  }

 private:
  Index sensors_, drives_;
  int longest_;
  Regressions regressions_;
  int spans_;
};

/// The least entry that is not negative, or 0.
int earliest(const std::vector<int>& onsets) {
  auto clear = onsets | std::views::filter([](int onset) { return onset >= 0; });
  return clear.empty() ? 0 : std::ranges::min(clear);
}

/// Half the length of the pulse responses that models are realised from.
int hankel_blocks(Index sensors, Index drives, Index highest) {
  const Index needed = highest / std::min(sensors, drives) + 2;
  return static_cast<int>(std::max(needed, std::min<Index>(kLongestPast, 120 / std::max(sensors, drives))));
}

/// Ho and Kalman's realisation, from the singular vectors of the Hankel matrix of a response that has `factor` rows a
/// step. A growing response is discounted, and each sensor's scaled, so that nothing large hides the rest.
std::vector<Realisation> realise(const PulseResponse& response, Index highest, int factor) {
  const Index blocks = std::ssize(response) / 2;
  const Index sensors = response[0].rows();
  const Index drives = response[0].cols();
  const auto peak = [&](Index first) {
    return std::ranges::max(std::span(response).subspan(first, blocks / 2) | std::views::transform(&Matrix::norm));
  };
  const double discount = std::min(1.0, std::pow(peak(0) / peak(2 * blocks - blocks / 2), 1 / (1.5 * blocks)));
  Vector sizes = Vector::Constant(sensors, 1e-300);
  for (Index k = 0; k < 2 * blocks; ++k) sizes += (std::pow(discount, k) * response[k]).rowwise().squaredNorm();
  sizes = sizes.cwiseSqrt();

  Matrix hankel((blocks + 1) * sensors, blocks * drives);
  for (Index i = 0; i <= blocks; ++i)
    for (Index k = 0; k < blocks; ++k)
      hankel.block(i * sensors, k * drives, sensors, drives) =
          std::pow(discount, i + k) * sizes.cwiseInverse().asDiagonal() * response[i + k];
  if (!hankel.allFinite()) return {};
  const auto [u, values, v] = singular_values(hankel.topRows(blocks * sensors));

  std::vector<Realisation> models;
  for (Index order = 1; order <= std::min(highest, values.size()) && values[order - 1] > 1e-7 * values[0]; ++order) {
    const Vector roots = values.head(order).cwiseSqrt();
    const Matrix left = u.leftCols(order) * roots.cwiseInverse().asDiagonal();
    const Matrix right = v.leftCols(order) * roots.cwiseInverse().asDiagonal();
    const Matrix d =
        left.transpose() * hankel.bottomRows(blocks * sensors) * right / discount - Matrix::Identity(order, order);
    const Matrix to_one_row = sum_of_powers(d, 1.0 / factor);
    models.push_back({to_one_row * d, to_one_row * left.transpose() * hankel.topLeftCorner(blocks * sensors, drives),
                      sizes.asDiagonal() * hankel.topRows(sensors) * right});
  }
  return models;
}

/// Empty if the records are too short.
PulseResponse regressed_response(const Records& records, int length) {
  const Index sensors = records.readings.cols();
  const Index signals = sensors + records.drives.cols();
  const int past = static_cast<int>(std::min({Index{kLongestPast}, (records.typical_run() + 1) / 4,
                                              std::min(kMostColumns, records.rows() / kRowsPerColumn) / signals}));
  if (past < 1) return {};
  std::vector<Past> regressors;
  for (int lag = 1; lag <= past; ++lag)
    for (Index column = 0; column < signals; ++column) regressors.push_back({column, lag, lag});
  const Regressions regressions(side_by_side(records.readings, records.drives), records.runs, past);
  const Matrix weights =
      regress_last(regressions.gram(regressors, sensors), sensors).bottomRows(past * signals).transpose();

  PulseResponse response;
  for (int k = 0; k < length; ++k) {
    Matrix now = Matrix::Zero(sensors, signals - sensors);
    if (k < past) now = weights.middleCols(k * signals + sensors, signals - sensors);
    for (int lag = 1; lag <= std::min(k, past); ++lag)
      now += weights.middleCols((lag - 1) * signals, sensors) * response[k - lag];
    response.push_back(now);
  }
  return response;
}

/// Odd factors, up to the one at which a response of `length` steps spans the slowest motion a few times.
std::vector<int> time_scales(int motion_rows, int length) {
  std::vector<int> factors{1};
  while (factors.back() * length < 4 * motion_rows) factors.push_back(3 * factors.back());
  return factors;
}

}  // namespace

bool helps_to_predict(const Records& records, Index drive) {
  const OnsetSearch search(records, 0);
  const std::vector<int> shifts(records.drives.cols(), 0);
  const Vector gains = search.cost(drive, -1, shifts) - search.cost(drive, 0, shifts);
  return gains.maxCoeff() >= 3 * kChance;
}

bool has_feedback(const Records& records) {
  Records reversed = records;
  reversed.readings = records.drives.leftCols(records.inputs);
  reversed.drives = records.readings;
  return std::ranges::any_of(std::views::iota(Index{0}, reversed.drives.cols()),
                             [&](Index sensor) { return helps_to_predict(reversed, sensor); });
}

std::vector<Shifts> likely_shifts(const Records& records, const Shifts& stated) {
  const auto with_stated = [&](Shifts shifts) {
    for (size_t j = 0; j < shifts.drives.size(); ++j)
      shifts.drives[j] = stated.drives[j] >= 0 ? stated.drives[j] : shifts.drives[j];
    for (size_t s = 0; s < shifts.sensors.size(); ++s)
      shifts.sensors[s] = stated.sensors[s] >= 0 ? stated.sensors[s] : shifts.sensors[s];
    return shifts;
  };
  Shifts found{std::vector<int>(stated.drives.size()), std::vector<int>(stated.sensors.size())};
  const int longest = static_cast<int>(std::min<Index>(kLongestShift, records.typical_run() / 8));
  if (longest < 2) return {with_stated(found)};

  // A drive's dead time is its earliest effect. The second round has the others' from the first.
  const OnsetSearch search(records, longest);
  std::vector<std::vector<int>> onsets(found.drives.size());
  for (int round = 0; round < 2; ++round) {
    for (size_t j = 0; j < onsets.size(); ++j) {
      onsets[j] = search.onsets(static_cast<Index>(j), found.drives);
      found.drives[j] = earliest(onsets[j]);
    }
    if (onsets.size() == 1 || std::ranges::max(found.drives) < 4) break;
  }

  // A sensor that is late for every drive may be late itself, or only far down a chain of lags.
  Shifts with_sensors = found;
  for (size_t s = 0; s < found.sensors.size(); ++s) {
    std::vector<int> lateness(onsets.size());
    for (size_t j = 0; j < onsets.size(); ++j) lateness[j] = onsets[j][s] < 0 ? -1 : onsets[j][s] - found.drives[j];
    with_sensors.sensors[s] = earliest(lateness) > 3 ? earliest(lateness) : 0;
  }
  // Noise hides the first rows of a smooth response.
  Shifts shorter = found;
  for (int& shift : shorter.drives) shift = std::max(0, shift - 1 - shift / 8);
  // What is stated of a sensor is no part of the drives' dead time.
  const int common = std::max(0, std::ranges::min(stated.sensors));

  std::vector<Shifts> all;
  for (Shifts shifts : {found, shorter, with_sensors}) {
    for (int& shift : shifts.drives) shift = std::max(0, shift - common);
    if (std::ranges::count(all, with_stated(shifts)) == 0) all.push_back(with_stated(shifts));
  }
  return all;
}

std::vector<Realisation> realisations(const Records& records, Index highest) {
  const int length = 2 * hankel_blocks(records.readings.cols(), records.drives.cols(), highest);
  std::vector<Realisation> all;
  for (const int factor : time_scales(motion_rows(records), length)) {
    const PulseResponse response = regressed_response(averaged(records, factor), length);
    if (!response.empty()) std::ranges::move(realise(response, highest, factor), std::back_inserter(all));
  }
  return all;
}

std::vector<Realisation> reductions(const Realisation& larger, Index highest, int motion_rows) {
  const int length = 2 * hankel_blocks(larger.c.rows(), larger.b.cols(), highest);
  std::vector<Realisation> all;
  for (const int factor : time_scales(motion_rows, length)) {
    const Matrix over_step = sum_of_powers(larger.d, factor);
    PulseResponse response;
    for (Matrix state = over_step * larger.b; std::ssize(response) < length; state += over_step * larger.d * state)
      response.emplace_back(larger.c * state);
    std::ranges::move(realise(response, highest, factor), std::back_inserter(all));
  }
  return all;
}

Vector predictable_share(const Records& records, const Matrix& innovations) {
  const Index sensors = innovations.cols();
  const Index drives = records.drives.cols();
  const int past =
      static_cast<int>(std::clamp<Index>(std::min(records.typical_run() / 4, kMostColumns / drives), 1, kLongestPast));
  std::vector<Past> regressors;
  for (int lag = 1; lag <= past; ++lag)
    for (Index j = 0; j < drives; ++j) regressors.push_back({sensors + j, lag, lag});
  const Regressions regressions(side_by_side(innovations, records.drives), records.runs, past + 1);
  const Matrix gram = regressions.gram(regressors, sensors);
  const double chance =
      static_cast<double>(regressors.size()) / static_cast<double>(std::max<Index>(1, regressions.rows()));
  return (1 - chance - squared_errors(gram, sensors).array() / gram.diagonal().tail(sensors).array()).max(0);
}

}  // namespace hjb
