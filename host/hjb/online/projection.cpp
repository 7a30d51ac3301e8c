#include "hjb/online/projection.hpp"

#include "hjb/base/linalg.hpp"

namespace hjb::online {
namespace {

constexpr double kRounding = 4e-15;  // a smaller relative violation is none
constexpr double kParallel = 1e-12;  // a row with a smaller share of itself outside the active rows depends on them
constexpr double kGive = 1e-8;       // of a row that gives way

}  // namespace

Projection::Projection(const Task& task, LimitKind last)
    : Projection(task.input_weights, task.limits_up_to(LimitKind::range), task.limits_up_to(LimitKind::input),
                 task.limits_up_to(last)) {}

Projection::Projection(const Vector& input_weights, Index ranges, Index inputs, Index count)
    : compliance_(0.5 * input_weights.cwiseInverse()),
      ranges_(ranges),
      inputs_(inputs),
      count_(count),
      d_(Vector::Zero(input_weights.size())),
      multipliers_(Vector::Zero(count)),
      give_(count),
      active_(count),
      factor_(count, count),
      shift_(count) {}

bool Projection::solve(const Vector& target, const Inequalities& limits) {
  if (attempt(target, limits, count_)) return true;
  if (inputs_ == count_ || !attempt(target, limits, inputs_)) attempt(target, limits, ranges_);
  return false;
}

/// Keeps the first `hard` rows and penalises the violation of the rest. False if it cannot.
bool Projection::attempt(const Vector& target, const Inequalities& limits, Index hard) {
  d_ = target;
  active_size_ = 0;
  for (Index row = 0; row < count_; ++row) {
    multipliers_[row] = 0;
    give_[row] = row < hard ? 0 : kGive * coupling(row, row, limits);
  }
  for (Index round = 0; round <= 4 * count_; ++round) {
    Index worst = -1;
    double largest = 0;
    for (Index row = 0; row < count_; ++row) {
      const double violation = excess(row, limits);
      const bool is_beyond_help = row >= hard && give_[row] == 0;
      if (violation <= largest || is_beyond_help || multipliers_[row] > 0) continue;
      if (violation > kRounding * limits.normals.col(row).cwiseProduct(d_).lpNorm<1>()) {
        worst = row;
        largest = violation;
      }
    }
    if (worst < 0) return true;
    if (!activate(worst, limits)) return false;
  }
  return false;
}

/// Raises a violated row's multiplier until the row holds, releasing each active row whose multiplier reaches 0.
///
/// At the optimum d = target - C N m, where C = R^-1 / 2, N has the normals and m the multipliers. So a unit of
/// multiplier b lowers row a by their coupling K(a, b) = n_a' C n_b. The active rows A stay equalities if their
/// multipliers fall by shift = K(A, A)^-1 K(A, row), and the row then falls by freedom = K(row, row) - K(row, A) shift.
bool Projection::activate(Index row, const Inequalities& limits) {
  const double own = coupling(row, row, limits) + give_[row];
  while (true) {
    double freedom = own;
    double step = kInfinity;
    Index released = -1;
    for (Index a = 0; a < active_size_; ++a) shift_[a] = coupling(active_[a], row, limits);
    solve_in_place(factor_, active_size_, shift_);
    for (Index a = 0; a < active_size_; ++a) {
      freedom -= shift_[a] * coupling(active_[a], row, limits);
      if (shift_[a] > 0 && multipliers_[active_[a]] < step * shift_[a]) {
        step = multipliers_[active_[a]] / shift_[a];
        released = a;
      }
    }
    if (freedom > kParallel * own && excess(row, limits) <= step * freedom) {
      step = excess(row, limits) / freedom;
      released = -1;
    }
    if (!std::isfinite(step)) return false;

    raise(row, step, limits);
    for (Index a = 0; a < active_size_; ++a) raise(active_[a], -step * shift_[a], limits);
    if (released < 0) {
      active_[active_size_++] = row;
    } else {
      multipliers_[active_[released]] = 0;
      active_[released] = active_[--active_size_];
    }
    if (!refactorise(limits)) return false;
    if (released < 0) return true;
  }
}

/// Also takes one step of iterative refinement, so that the active rows hold to rounding however far the target is.
bool Projection::refactorise(const Inequalities& limits) {
  for (Index a = 0; a < active_size_; ++a) {
    for (Index b = 0; b <= a; ++b) factor_(b, a) = coupling(active_[a], active_[b], limits);
    factor_(a, a) += give_[active_[a]];
    shift_[a] = excess(active_[a], limits);
  }
  if (!factorise_in_place(factor_, active_size_)) return false;
  solve_in_place(factor_, active_size_, shift_);
  for (Index a = 0; a < active_size_; ++a) raise(active_[a], shift_[a], limits);
  return true;
}

void Projection::raise(Index row, double amount, const Inequalities& limits) {
  multipliers_[row] += amount;
  d_ -= amount * compliance_.cwiseProduct(limits.normals.col(row));
}

double Projection::excess(Index row, const Inequalities& limits) const {
  return limits.values[row] + limits.normals.col(row).dot(d_) - give_[row] * multipliers_[row];
}

double Projection::coupling(Index a, Index b, const Inequalities& limits) const {
  return limits.normals.col(a).cwiseProduct(compliance_).dot(limits.normals.col(b));
}

}  // namespace hjb::online
