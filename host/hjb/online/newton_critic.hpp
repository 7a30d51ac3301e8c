// The default critic: damped Newton steps on the Bellman equality, over the whole range of the states.
#pragma once

#include <cstdint>

#include "hjb/base/progress.hpp"
#include "hjb/online/identifier.hpp"
#include "hjb/online/projection.hpp"

namespace hjb::online {

/// The input offset that minimises d'Rd + slope' g diag(gain_factors) d, with no limits.
inline void greedy_input(const Task& task, const Point& at, const Vector& slope, const Vector& gain_factors,
                         Vector& d) {
  for (Index j = 0; j < d.size(); ++j)
    d[j] = -gain_factors[j] * at.gain.col(j).dot(slope) / (2 * task.input_weights[j]);
}

/// The weights whose value function is nearest to `values`, given at the task's samples, in relative terms.
Vector fit_weights(const Task& task, const Vector& values);

/// Sweeps the task's samples, a few at each step. At each, the Bellman error of the best input on the identified model
/// is e = r + dV/dt - discount V. A sweep ends with the least-squares solution of
/// ((damping + discount) phi - dphi/dt)' change = e. That is an implicit Euler step, of length 1 / damping, along
/// dV/d(time to go) = e with the input fixed: policy iteration when the damping is 0, and a short step of value
/// iteration, which needs no stable policy, when it is large.
class NewtonCritic {
 public:
  explicit NewtonCritic(const Task& task);

  /// Weights to start from: `weights` if they make V positive, or else the optimum for the model.
  Vector start(const Task& task, const Identifier& model, const Vector& weights, const Progress& progress);

  /// Visits the next few samples, and changes `weights` if that ends a sweep. Costs are discounted at the rate
  /// `discount`, in 1/s.
  void advance(const Task& task, const Identifier& model, double discount, Vector& weights);

  /// How fast, in 1/s, the greedy input at `at` answers a change of state, by V's curvature at the set point.
  double loop_rate(const Task& task, const Point& at, const Vector& gain_factors, const Vector& weights);

  void keys(auto& key) {
    key("in_use", in_use_);
    key("visited", visited_);
    key("damping", damping_);
    key("caution", caution_);
    key("growth", growth_);
    key("total_cost", total_cost_);
    key("total_value", total_value_);
    key("gram", gram_);
    key("moment", moment_);
  }

 private:
  void visit(const Task& task, const Identifier& model, double discount, const Vector& weights, Index sample);
  void choose_input(const Task& task, const Point& at, double discounted);
  void finish_sweep(Vector& weights);
  void escape(Vector& weights);
  bool solve_for_change();
  double safe_share(const Vector& weights);
  void find_hessian(const Vector& weights);
  bool is_positive(const Vector& weights);
  bool is_bowl(const Vector& weights);

  Matrix terms_;       // phi at the samples, a column each
  Vector importance_;  // of each sample
  Matrix curvatures_;
  Vector bowl_;                   // the weights of a multiple of the squared distance
  Vector is_quadratic_, in_use_;  // 1 or 0 for each term
  bool is_cold_;

  std::uint64_t visited_ = 0;
  double damping_, caution_ = 1;
  double growth_ = 0, total_cost_ = 0, total_value_ = 0;  // over this sweep; growth is the largest (dV/dt) / V
  Matrix gram_;
  Vector moment_;

  Projection projection_;  // it and the rest are workspace
  Vector slope_, rate_, target_, d_, row_, trial_;
  Matrix hessian_;
};

}  // namespace hjb::online
