#include "hjb/online/learner.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"

namespace hjb::online {
namespace {

constexpr double kFarthest = 1e9;        // in boxes: a reading beyond it is a fault
constexpr double kBarrierMargin = 1e-3;  // in boxes

Task make_task(Problem problem, const LearnerOptions& options) {
  if (options.start.size() > 0) check_start(problem, options.start);
  if (options.method == Method::optimum) {
    if (problem.online.optimal_value.empty())
      throw InputError("the method 'optimum' needs the optimal value function: give `optimal_value` under [online]");
    problem.basis.critic = {{}, {problem.online.optimal_value}};
    problem.online.initial_weights = {1};
  }
  return {complete_problem(std::move(problem), options.warm_start, options.start), options.warm_start};
}

/// The warm start's value function at the task's samples.
Vector warm_values(const Task& task) {
  Evaluator value(value_function(*task.warm_start));
  return Vector::NullaryExpr(std::ssize(task.samples),
                             [&](Index k) { return value(as_span(task.setpoint + task.samples[k].offset))[0]; });
}

}  // namespace

Method method_named(std::string_view name) {
  const auto found = std::ranges::find(kMethodNames, name);
  if (found == kMethodNames.end())
    throw InputError(text("'{}' is not an online method; {}", name, suggestion(name, kMethodNames)));
  return static_cast<Method>(found - kMethodNames.begin());
}

void check_start(const Problem& problem, const Vector& x) {
  if (x.size() != problem.state_count() || !x.allFinite())
    throw InputError(
        text("the start (--x0) must be {} finite numbers: {}", problem.state_count(), join(problem.state_names())));
}

Learner::Learner(const Problem& problem, const LearnerOptions& options)
    : method_(options.method),
      task_(make_task(problem, options)),
      model_(task_),
      critic_(task_),
      laws_(task_),
      projection_(task_, LimitKind::state),
      last_(task_.origin),
      limits_(last_.limits),
      next_(task_.origin) {
  x_ = reading_ = slope_ = drift_ = task_.setpoint;
  d_ = probe_ = target_ = u_ = Vector::Zero(task_.trim.size());
  weights_ = first_weights();
  set_limits();
}

Vector Learner::first_weights() {
  Vector given = to_vector(task_.problem.online.initial_weights);
  if (given.size() > 0 && given.size() != task_.critic_basis.size())
    throw InputError(text("online.initial_weights: the critic has {} terms, but there are {} weights",
                          task_.critic_basis.size(), given.size()));
  if (task_.warm_start && method_ != Method::optimum) given = fit_weights(task_, warm_values(task_));
  if (method_ == Method::automatic) return critic_.start(task_, model_, given);
  return given.size() > 0 ? given : paper_weights(task_);
}

std::span<const double> Learner::step(std::span<const double> x, Limits limits) {
  if (std::ssize(x) != x_.size()) throw InputError(text("a state is {} numbers, not {}", x_.size(), x.size()));
  std::ranges::copy(x, reading_.begin());
  if (!task_.evaluate(reading_, next_) || next_.offset.cwiseQuotient(task_.box).norm() > kFarthest) {
    restart();
    status_ = StepStatus::bad_state;
    return as_span(u_);
  }
  ++steps_;
  bellman_error_ = 0;
  if (continues_) learn();
  x_.swap(reading_), std::swap(last_, next_);
  continues_ = true;
  set_limits();
  aim();
  act(limits);
  if (!std::isfinite(d_.sum())) {
    restart();
    status_ = StepStatus::laws_blew_up;
  }
  return as_span(u_);
}

std::span<const double> Learner::restart() {
  continues_ = false;
  model_.restart();
  target_.setZero(), probe_.setZero();
  limits_ = last_.limits;  // without the barriers, which would push on blindly
  act(Limits::enforced);
  return as_span(u_);
}

/// Learns from the step from `last_` to `next_`.
void Learner::learn() {
  if (!model_.observe(last_, next_, d_, probe_)) return;
  const double cost = last_.cost + d_.cwiseAbs2().dot(task_.input_weights);
  const double change = weights_.dot(next_.terms - last_.terms);
  bellman_error_ = cost + (follows_paper() ? change : change / task_.problem.online.step);
  const Transition transition{last_, next_, limits_, d_, bellman_error_};
  switch (method_) {
    case Method::automatic: return critic_.advance(task_, model_, weights_);
    case Method::paper: return laws_.primal_dual_update(transition, weights_);
    case Method::td: return laws_.temporal_difference_update(transition, weights_);
    case Method::optimum: return;
  }
}

/// A state limit c(x) <= 0 becomes the barrier dc/dt + rate (c + margin) <= 0, which is affine in the input.
void Learner::set_limits() {
  if (task_.limits.empty()) return;
  limits_ = last_.limits;
  if (last_.limit_slopes.cols() == 0) return;
  const double rate = task_.problem.online.barrier_rate.value_or(10 * task_.pace);
  model_.present_drift(last_, drift_);
  for (Index row = task_.limits_up_to(LimitKind::input); const auto& slope : last_.limit_slopes.colwise()) {
    const double margin = (kBarrierMargin + 3 * model_.noise()) * slope.cwiseProduct(task_.box).norm();
    limits_.values[row] = slope.dot(drift_) + rate * (limits_.values[row] + margin);
    limits_.normals.col(row++) = model_.gain_factors().cwiseProduct(last_.gain.transpose().lazyProduct(slope));
  }
}

/// Sets `target_`, the input offset before the limits.
void Learner::aim() {
  slope_ = last_.term_slopes.lazyProduct(weights_);
  if (method_ == Method::automatic) return aim_within_reach();
  greedy_input(task_, last_, slope_, model_.gain_factors(), target_);
  if (method_ == Method::paper) laws_.push_from_limits(task_, limits_, target_);
}

/// The default trusts its critic only over the ranges, asks for no more than one step can do, and adds the dither.
void Learner::aim_within_reach() {
  if (const double beyond = distance(); beyond > 1) {
    reading_ = task_.setpoint + last_.offset / beyond;
    if (task_.evaluate(reading_, next_)) slope_ = beyond * next_.term_slopes.lazyProduct(weights_);
  }
  greedy_input(task_, last_, slope_, model_.gain_factors(), target_);
  const double overshoot = task_.problem.online.step * critic_.loop_rate(task_, last_, model_.gain_factors(), weights_);
  if (overshoot > 1) target_ /= overshoot;
  for (Index j = 0; j < target_.size(); ++j) probe_[j] = model_.dither(j) * target_[j];
  target_ += probe_;
}

void Learner::act(Limits limits) {
  status_ = StepStatus::ok;
  if (task_.limits.empty() || (limits == Limits::as_printed && follows_paper())) {
    d_ = target_;
    u_ = task_.trim + d_;
    return;
  }
  if (!projection_.solve(target_, limits_)) status_ = StepStatus::infeasible;
  if (projection_.is_limited()) probe_.setZero();
  for (Index j = 0; const Input& input : task_.problem.inputs) {
    u_[j] = std::clamp(task_.trim[j] + projection_.result()[j], input.range.low, input.range.high);
    d_[j] = u_[j] - task_.trim[j];
    ++j;
  }
}

}  // namespace hjb::online
