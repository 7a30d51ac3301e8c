// The actor's problem: the input nearest to a target that keeps the limits, found exactly.
#pragma once

#include "hjb/online/task.hpp"

namespace hjb::online {

/// Minimises (d - target)' R (d - target) subject to inequalities, by the dual active-set method of Goldfarb and
/// Idnani (1983). With the greedy input as the target, this meets the KKT conditions of the paper's problem (9) in u.
class Projection {
 public:
  /// For the task's limits of kind `last` and earlier.
  Projection(const Task& task, LimitKind last);
  /// The first `ranges` inequalities never give way; of the rest, those from `inputs` on give way first.
  Projection(const Vector& input_weights, Index ranges, Index inputs, Index count);

  /// False if no input meets every limit. The result then breaks those that give way as little as it can.
  bool solve(const Vector& target, const Inequalities& limits);

  const Vector& result() const { return d_; }
  /// Of the Lagrangian d'Rd + grad V' g d + multipliers' c.
  const Vector& multipliers() const { return multipliers_; }
  bool is_limited() const { return active_size_ > 0; }

 private:
  bool attempt(const Vector& target, const Inequalities& limits, Index hard);
  bool activate(Index row, const Inequalities& limits);
  bool refactorise(const Inequalities& limits);
  void raise(Index row, double amount, const Inequalities& limits);
  double excess(Index row, const Inequalities& limits) const;
  double coupling(Index a, Index b, const Inequalities& limits) const;

  Vector compliance_;  // 1 / 2R
  Index ranges_, inputs_, count_;
  Vector d_, multipliers_;
  Vector give_;  // for each row, the violation that it allows for a unit of its multiplier
  std::vector<Index> active_;
  Index active_size_ = 0;
  Matrix factor_;  // of the couplings between the active rows
  Vector shift_;
};

}  // namespace hjb::online
