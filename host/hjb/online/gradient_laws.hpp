// The update laws of Lee and Choi, equations (12) to (15), and the TD baseline that they compare them with.
#pragma once

#include "hjb/online/task.hpp"

namespace hjb::online {

/// The paper's first weights: 1.5 on each quadratic term, and here 0 on any other.
Vector paper_weights(const Task& task);

/// `error` is equation (10), and `limits` held at `from`, where the input offset was `d`.
struct Transition {
  const Point &from, &to;
  const Inequalities& limits;
  const Vector& d;
  double error;
};

class GradientLaws {
 public:
  explicit GradientLaws(const Task& task);

  /// Equations (12), (13) and (14).
  void primal_dual_update(const Transition& step, Vector& weights);
  void temporal_difference_update(const Transition& step, Vector& weights) const;

  /// Adds the multipliers' term of equation (15) to the greedy input.
  void push_from_limits(const Task& task, const Inequalities& limits, Vector& d) const;

  double bellman_multiplier() const { return bellman_multiplier_; }
  const Vector& multipliers() const { return multipliers_; }

  void keys(auto& key) {
    key("bellman_multiplier", bellman_multiplier_);
    key("multipliers", multipliers_);
  }

 private:
  double critic_rate_, bellman_rate_, constraint_rate_, td_rate_;
  double bellman_multiplier_ = 0;
  Vector multipliers_;
};

}  // namespace hjb::online
