// The online learner (docs/online.md): give it the state at every step, and apply the input that it returns.
#pragma once

#include "hjb/base/files.hpp"
#include "hjb/online/gradient_laws.hpp"
#include "hjb/online/newton_critic.hpp"

namespace hjb::online {

enum class Method {
  automatic,  // exact KKT solves, an identified model and Newton steps
  paper,      // Lee and Choi's gradient laws
  td,         // their baseline
  optimum,    // no learning: the best input for the problem's `optimal_value`
};

/// In the order of Method.
inline const std::vector<std::string> kMethodNames{"auto", "paper", "td", "optimum"};
inline const std::string& name_of(Method method) { return kMethodNames[static_cast<int>(method)]; }
/// Throws InputError for an unknown name.
Method method_named(std::string_view name);

struct LearnerOptions {
  Method method = Method::automatic;
  std::optional<Policy> warm_start;  // gives the first value function and model
  Vector start;                      // optional: a typical first state, which sizes any absent range
};

enum class StepStatus {
  ok,
  infeasible,    // no input keeps every limit: this one is within the ranges and breaks the rest least
  bad_state,     // the state, or a formula at it, is not finite: the input is the safe one, and nothing was learned
  laws_blew_up,  // the weights or multipliers no longer give a finite input: it is the safe one
};

/// Whether the paper's laws and TD, which break limits, are held within them. The other methods always are.
enum class Limits { enforced, as_printed };

/// Throws InputError unless `x` is a finite number for each state.
void check_start(const Problem& problem, const Vector& x);

class Learner {
 public:
  /// Throws InputError if the problem does not suit the learner.
  explicit Learner(const Problem& problem, const LearnerOptions& options = {});

  /// Learns from the step that led to `x`, and returns the input to hold for the next `online.step` seconds. The result
  /// is valid until the next call. Allocates nothing; throws only if `x` has the wrong size.
  std::span<const double> step(std::span<const double> x, Limits limits = Limits::enforced);

  /// Says that the next state does not follow from the last input: a new episode, or a lost reading. What was learned
  /// stays. Returns the safe input: the trim, moved within the limits of the last good state.
  std::span<const double> restart();

  /// All that it has learned, its method and its warm start, as versioned JSON. `save` writes atomically.
  std::string state_text() const;
  void save(const Path& path) const;
  /// A learner that continues exactly as the saved one would have. `problem` must have the same states, inputs, set
  /// point, step, bases and limits; its plant and cost may differ. Throws InputError. `source` names the text.
  static Learner from_state_text(const Problem& problem, std::string_view content, std::string_view source = "state");
  static Learner resume(const Problem& problem, const Path& path);

  Method method() const { return method_; }
  /// Its problem has every range and trim.
  const Task& task() const { return task_; }
  const Identifier& model() const { return model_; }
  std::uint64_t steps() const { return steps_; }
  /// Of the terms of `task().critic_basis`.
  const Vector& weights() const { return weights_; }

  // These describe the last step.
  StepStatus status() const { return status_; }
  double value() const { return last_.terms.dot(weights_); }
  /// The state's distance from the set point, in boxes, along the farthest axis.
  double distance() const { return last_.offset.cwiseQuotient(task_.box).lpNorm<Eigen::Infinity>(); }
  /// Equation (10) for the paper's laws and TD; otherwise r + (change of V) / step, which is 0 at the optimum.
  double bellman_error() const { return bellman_error_; }
  /// The paper's first multiplier; 0 for the other methods.
  double bellman_multiplier() const { return laws_.bellman_multiplier(); }
  /// One for each of `task().limits`.
  const Vector& multipliers() const { return follows_paper() ? laws_.multipliers() : projection_.multipliers(); }

  void keys(auto& key) {
    key("steps", steps_), key("weights", weights_), key("continues", continues_), key("state", x_), key("offset", d_);
    key("probe", probe_), key("limit_values", limits_.values), key("limit_normals", limits_.normals);
    key("model", model_), key("critic", critic_), key("laws", laws_);
  }

 private:
  bool follows_paper() const { return method_ == Method::paper || method_ == Method::td; }
  Vector first_weights();
  void learn();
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
