#include "hjb/online/actor_critic.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"

namespace hjb::online {
namespace {

constexpr double kFarthest = 1e9;        // in scales: a reading beyond it is a fault
constexpr double kBarrierMargin = 1e-3;  // in scales
constexpr double kDiscount = 4;          // times the model's uncertainty

Task make_task(Problem problem, Method method, const std::optional<Policy>& warm_start, const Vector& initial_state) {
  if (method == Method::optimum) {
    if (problem.online.optimal_value.empty())
      throw InputError("the method 'optimum' needs the optimal value function: give `optimal_value` under [online]");
    problem.basis.critic = {{}, {problem.online.optimal_value}};
    problem.online.initial_weights = {1};
  }
  return {complete_problem(std::move(problem), warm_start, initial_state), warm_start};
}

/// The warm start's value function at the task's samples.
Vector warm_values(const Task& task) {
  Evaluator value(value_function(*task.warm_start));
  return Vector::NullaryExpr(std::ssize(task.samples),
                             [&](Index k) { return value(as_span(task.setpoint + task.samples[k].offset))[0]; });
}

}  // namespace

ActorCritic::ActorCritic(const Problem& problem, Method method, const std::optional<Policy>& warm_start,
                         const Vector& initial_state, const Progress& progress)
    : method_(method),
      task_(make_task(problem, method, warm_start, initial_state)),
      model_(task_),
      critic_(task_),
      laws_(task_),
      projection_(task_, LimitKind::state),
      last_(task_.origin),
      limits_(last_.limits),
      next_(task_.origin) {
  x_ = reading_ = slope_ = drift_ = task_.setpoint;
  d_ = probe_ = target_ = u_ = Vector::Zero(task_.trim.size());
  weights_ = first_weights(progress);
  set_limits();
}

Vector ActorCritic::first_weights(const Progress& progress) {
  Vector given = to_vector(task_.problem.online.initial_weights);
  if (given.size() > 0 && given.size() != task_.critic_basis.size())
    throw InputError(text("online.initial_weights: the critic has {} terms, but there are {} weights",
                          task_.critic_basis.size(), given.size()));
  if (task_.warm_start && method_ != Method::optimum) given = fit_weights(task_, warm_values(task_));
  if (method_ == Method::automatic) return critic_.start(task_, model_, given, progress);
  return given.size() > 0 ? given : paper_weights(task_);
}

void ActorCritic::rebuild() {
  model_.rebuild();
  if (!task_.evaluate(x_, last_)) throw InputError("its last state is out of reach");
}

std::string ActorCritic::unknown_drift_term() const {
  const Index term = model_.least_known_term();
  return term < 0 ? "" : task_.drift_basis.name(term);
}

std::span<const double> ActorCritic::step(std::span<const double> x, std::span<const double> applied, Limits limits) {
  for (Index j = 0; j < std::ssize(applied); ++j) {
    if (!std::isfinite(applied[j])) continue;
    const double offset = applied[j] - task_.trim[j];
    if (std::abs(offset - d_[j]) > std::abs(probe_[j])) probe_[j] = 0;  // the dither did not reach the plant
    d_[j] = offset;
  }
  std::ranges::copy(x, reading_.begin());
  if (!task_.evaluate(reading_, next_) || next_.offset.cwiseQuotient(task_.scales).norm() > kFarthest) {
    restart();
    status_ = StepStatus::bad_state;
    return as_span(u_);
  }
  ++steps_;
  bellman_error_ = 0;
  if (continues_) learn();
  x_.swap(reading_);
  std::swap(last_, next_);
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

std::span<const double> ActorCritic::restart() {
  continues_ = false;
  model_.restart();
  target_.setZero();
  probe_.setZero();
  limits_ = last_.limits;  // without the barriers, which would push on blindly
  act(Limits::enforced);
  return as_span(u_);
}

/// Learns from the step from `last_` to `next_`.
void ActorCritic::learn() {
  if (!model_.observe(last_, next_, d_, probe_)) return;
  const double cost = last_.cost + d_.cwiseAbs2().dot(task_.input_weights);
  const double change = weights_.dot(next_.terms - last_.terms);
  bellman_error_ = cost + (follows_paper() ? change : change / task_.problem.online.step);
  const Transition transition{last_, next_, limits_, d_, bellman_error_};
  switch (method_) {
    case Method::automatic: return critic_.advance(task_, model_, discount(), weights_);
    case Method::paper: return laws_.primal_dual_update(transition, weights_);
    case Method::td: return laws_.temporal_difference_update(transition, weights_);
    case Method::optimum: return;
  }
}

/// A young model can show a motion that grows and that the inputs hardly reach, which calls for huge inputs. Under a
/// discount, a motion that grows at less than half its rate has a bounded cost, so the critic does not fight what may
/// be only the model's error. A warm start has a model that was checked.
double ActorCritic::discount() const { return task_.warm_start ? 0 : kDiscount * model_.uncertainty(); }

/// A state limit c(x) <= 0 becomes the barrier dc/dt + rate (c + margin) <= 0. That is affine in the input,
/// since dc/dt = grad c' (f + g d).
void ActorCritic::set_limits() {
  if (task_.limits.empty()) return;
  limits_ = last_.limits;
  if (last_.limit_slopes.cols() == 0) return;
  const double rate = task_.problem.online.barrier_rate.value_or(10 * task_.pace);
  model_.present_drift(last_, drift_);
  for (Index row = task_.limits_up_to(LimitKind::input); const auto& slope : last_.limit_slopes.colwise()) {
    const double margin = (kBarrierMargin + 3 * model_.noise()) * slope.cwiseProduct(task_.scales).norm();
    limits_.values[row] = slope.dot(drift_) + rate * (limits_.values[row] + margin);
    limits_.normals.col(row) = model_.gain_factors().cwiseProduct(last_.gain.transpose().lazyProduct(slope));
    ++row;
  }
}

/// Sets `target_`, the input offset before the limits.
void ActorCritic::aim() {
  slope_ = last_.term_slopes.lazyProduct(weights_);
  if (method_ == Method::automatic) return aim_within_reach();
  greedy_input(task_, last_, slope_, model_.gain_factors(), target_);
  if (method_ == Method::paper) laws_.push_from_limits(task_, limits_, target_);
}

/// The default trusts its critic only over the ranges, asks for no more than one step can do, and adds the dither.
void ActorCritic::aim_within_reach() {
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

void ActorCritic::act(Limits limits) {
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
