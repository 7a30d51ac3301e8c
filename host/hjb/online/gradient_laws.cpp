#include "hjb/online/gradient_laws.hpp"

namespace hjb::online {

Vector paper_weights(const Task& task) { return 1.5 * task.quadratic_terms(); }

GradientLaws::GradientLaws(const Task& task)
    : critic_rate_(task.problem.online.critic_rate.value_or(1e-5)),
      bellman_rate_(task.problem.online.bellman_rate.value_or(1e-4)),
      constraint_rate_(task.problem.online.constraint_rate.value_or(0.6)),
      td_rate_(task.problem.online.td_rate.value_or(1e-6)),
      multipliers_(Vector::Zero(std::ssize(task.limits))) {}

void GradientLaws::primal_dual_update(const Transition& step, Vector& weights) {
  weights -= critic_rate_ * (step.to.terms + bellman_multiplier_ * (step.to.terms - step.from.terms));
  bellman_multiplier_ += bellman_rate_ * step.error;
  const auto violations = step.limits.values + step.limits.normals.transpose().lazyProduct(step.d);
  multipliers_ = (multipliers_ + constraint_rate_ * violations).cwiseMax(0);
}

void GradientLaws::temporal_difference_update(const Transition& step, Vector& weights) const {
  weights += td_rate_ * step.error * step.from.terms;
}

void GradientLaws::push_from_limits(const Task& task, const Inequalities& limits, Vector& d) const {
  d -= limits.normals.lazyProduct(multipliers_).cwiseQuotient(2 * (1 + bellman_multiplier_) * task.input_weights);
}

}  // namespace hjb::online
