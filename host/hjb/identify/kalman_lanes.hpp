// Kalman's filter over a log, for 32 parameter vectors at once.
#pragma once

#include "hjb/backend/cpu/lane_program.hpp"
#include "hjb/identify/prediction_error.hpp"

namespace hjb {

/// An estimate as one vector: the weights, then the noise levels in the order of their fields.
Vector flattened(const Estimate& estimate);
/// The reverse, in the shape of `like`.
Estimate unflattened(const Vector& parameters, Estimate like);

class KalmanLanes {
 public:
  static constexpr Index kLanes = cpu::kLanes;
  using Lanes = Eigen::Array<double, kLanes, 1>;
  /// A row a lane.
  using Outputs = Eigen::Map<const Eigen::Array<double, kLanes, Eigen::Dynamic>>;

  /// A parameter vector for each lane, and its gains from the start of a run until they hardly change.
  struct Batch {
    cpu::Buffer slots, gains;
    Lanes log_spread;  // the mean, over all readings, of the logarithm of the innovation's predicted spread
  };

  /// `stretches` are the runs that the filter will start afresh in.
  KalmanLanes(const Family& family, const Records& records, const std::vector<Run>& stretches, Index loads,
              bool with_shifts);

  /// `parameters` has a column for each of at most kLanes lanes; the last fills the others.
  Batch prepare(const Matrix& parameters) const;

  /// Calls `visit(row, outputs)` for each row of a stretch after its first. The outputs are the filtered states and
  /// loads, each sensor's innovation, and then each over its predicted spread.
  void run(const Batch& batch, cpu::Buffer& slots, Run stretch, const std::function<void(Index, Outputs)>& visit) const;

  /// (states and loads, drives, parameters) -> the next states and loads, with no reading.
  const Program& prediction() const { return prediction_; }
  Index size() const { return size_; }

 private:
  const Records& records_;
  Index size_, sensors_, gain_count_;
  bool with_shifts_;
  Matrix readings_at_;  // how many there are at each row of the gains' schedule, and of each sensor
  Program prediction_;
  std::optional<cpu::LaneProgram> filter_, covariance_;
  cpu::Buffer filter_slots_, covariance_slots_;
};

}  // namespace hjb
