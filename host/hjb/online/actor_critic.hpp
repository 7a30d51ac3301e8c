// The learner for a plant whose every state is read: a critic, a model of the drift, and the best input for them.
#pragma once

#include "hjb/online/gradient_laws.hpp"
#include "hjb/online/method.hpp"
#include "hjb/online/newton_critic.hpp"

namespace hjb::online {

class ActorCritic {
 public:
  /// `initial_state` may be empty. Throws InputError if the problem does not suit the learner.
  ActorCritic(const Problem& problem, Method method, const std::optional<Policy>& warm_start,
              const Vector& initial_state, const Progress& progress);

  /// As Learner::step, which checks the sizes. Allocates nothing.
  std::span<const double> step(std::span<const double> x, std::span<const double> applied, Limits limits);

  /// Says that the next state does not follow from the last input. Returns the trim, moved within the limits of the
  /// last good state.
  std::span<const double> restart();

  Method method() const { return method_; }
  /// Its problem has every range and trim.
  const Task& task() const { return task_; }
  const Identifier& model() const { return model_; }
  std::uint64_t steps() const { return steps_; }
  /// Of the terms of `task().critic_basis`.
  const Vector& weights() const { return weights_; }
  /// A term of the drift whose weight is still mostly the first guess; empty if there is none.
  std::string unknown_drift_term() const;

  // These describe the last step.
  StepStatus status() const { return status_; }
  double value() const { return last_.terms.dot(weights_); }
  /// The state's distance from the set point, in scales, along the farthest axis.
  double distance() const { return last_.offset.cwiseQuotient(task_.scales).lpNorm<Eigen::Infinity>(); }
  /// Equation (10) for the paper's laws and TD; otherwise r + (change of V) / step, which is 0 at the optimum.
  double bellman_error() const { return bellman_error_; }
  /// The paper's first multiplier; 0 for the other methods.
  double bellman_multiplier() const { return laws_.bellman_multiplier(); }
  /// One for each of `task().limits`.
  const Vector& multipliers() const { return follows_paper() ? laws_.multipliers() : projection_.multipliers(); }

  void keys(auto& key) {
    key("steps", steps_);
    key("weights", weights_);
    key("continues", continues_);
    key("state", x_);
    key("offset", d_);
    key("probe", probe_);
    key("limit_values", limits_.values);
    key("limit_normals", limits_.normals);
    key("model", model_);
    key("critic", critic_);
    key("laws", laws_);
  }
  /// Finds the formulas at the last state again. Call it after `keys` has read that. Throws InputError.
  void rebuild();

 private:
  bool follows_paper() const { return method_ == Method::paper || method_ == Method::td; }
  Vector first_weights(const Progress& progress);
  void learn();
  double discount() const;
  void set_limits();
  void aim();
  void aim_within_reach();
  void act(Limits limits);

  Method method_;
  Task task_;
  Identifier model_;
  NewtonCritic critic_;
  GradientLaws laws_;
  Projection projection_;

  std::uint64_t steps_ = 0;
  Vector weights_;
  bool continues_ = false;  // whether the next state follows from x_ and d_
  Vector x_, d_, probe_;    // the last good state, the input offset at it, and the dither in that
  Point last_;              // at x_
  Inequalities limits_;     // at x_, with the barriers
  StepStatus status_ = StepStatus::ok;
  double bellman_error_ = 0;

  Point next_;  // it and the rest are workspace
  Vector reading_, slope_, drift_, target_, u_;
};

}  // namespace hjb::online
