// A sampled linear rig in plain arithmetic, which owes nothing to the library's own closed loop.
#pragma once

#include <deque>

#include "hjb/base/linalg.hpp"
#include "hjb/base/statistics.hpp"
#include "hjb/logs/log.hpp"
#include "hjb/problem/problem_file.hpp"

namespace hjb::test {

/// dx/dt = A x + B (u + load), where the sensors read the first states. It has one input.
class Rig {
 public:
  Rig(const Matrix& a, const Vector& b, Index sensors, double period)
      : period(period), x(Vector::Zero(a.rows())), late_sensors(sensors) {
    Matrix joint = Matrix::Zero(a.rows() + 1, a.rows() + 1);
    joint.topRows(a.rows()) << a, b;
    held_ = exponential(joint * period).topRows(a.rows());
  }

  Vector read() {
    past_states_.push_front(x);
    Vector y(late_sensors.size());
    for (Index i = 0; i < y.size(); ++i)
      y[i] = past_states_[std::min(late_sensors[i], past_states_.size() - 1)][i] + noise * normal(5, row_, i);
    return y;
  }

  void apply(double u) {
    past_inputs_.push_front(u);
    const double acting = late_input < past_inputs_.size() ? past_inputs_[late_input] : 0;
    x = held_.leftCols(x.size()) * x + held_.rightCols(1) * (gain * acting + load);
    ++row_;
  }

  /// One run with the columns t, y0, y1, ... and u. `law(row, y)` gives the input.
  LogTable record(Index rows, auto law) {
    const auto sensors = static_cast<Index>(late_sensors.size());
    LogTable log{"rig", {"t"}, Matrix(rows, sensors + 2)};
    for (Index i = 0; i < sensors; ++i) log.columns.push_back("y" + std::to_string(i));
    log.columns.emplace_back("u");
    for (Index row = 0; row < rows; ++row) {
      const Vector y = read();
      const double u = law(row, y);
      log.values.row(row) << static_cast<double>(row) * period, y.transpose(), u;
      apply(u);
    }
    return log;
  }

  /// The same in open loop, with a random input within +-1 that is held for `hold` rows.
  LogTable record_steps(Index rows, Index hold) {
    return record(rows, [hold](Index row, const Vector&) { return uniform(3, row / hold, 0); });
  }

  double period;
  Vector x;
  double noise = 0.005, load = 0, gain = 1;
  size_t late_input = 0;
  std::vector<size_t> late_sensors;

 private:
  Matrix held_;
  std::deque<Vector> past_states_;
  std::deque<double> past_inputs_;
  Index row_ = 0;
};

/// Lags of 20 s and 6 s with a gain of 2, read once a second. Only the second lag has a sensor.
inline Rig two_lags(size_t dead_rows = 0) {
  Rig rig(Matrix{{-1.0 / 6, 1.0 / 6}, {0, -1.0 / 20}}, Vector{{0, 0.1}}, 1, 1);
  rig.late_input = dead_rows;
  return rig;
}

inline Problem tracking_problem(const std::string& more_of_input = "") {
  return parse_problem(R"(
    state = [{name = "y0", range = [-1.5, 1.5], track = [-1, 1]}]
    input = [{name = "u", range = [-1, 1], weight = 0.3)" +
                       more_of_input + R"(}]
    cost.state = "y0^2")");
}

}  // namespace hjb::test
