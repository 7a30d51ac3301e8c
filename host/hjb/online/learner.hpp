// The online learner (docs/online.md): give it the readings at every step, and apply the input that it returns.
//
// Where every state is read, it is an ActorCritic. From a policy that needs its estimator, it is an AdaptivePolicy.
#pragma once

#include <variant>

#include "hjb/base/files.hpp"
#include "hjb/online/actor_critic.hpp"
#include "hjb/online/adaptive_policy.hpp"

namespace hjb::online {

/// Throws InputError for an unknown name.
Method method_named(std::string_view name);

struct LearnerOptions {
  Method method = Method::automatic;
  std::optional<Policy> warm_start;  // gives the first controller and model
  Vector start;                      // optional: a typical initial state, which sizes any absent range
  Progress progress{};               // of the critic's first sweeps, which take seconds if it has hundreds of terms
};

/// Throws InputError unless `x` is a finite number for each state.
void check_initial_state(const Problem& problem, const Vector& x);

class Learner {
 public:
  /// Throws InputError if the problem does not suit the learner.
  explicit Learner(const Problem& problem, const LearnerOptions& options = {});

  /// Learns from the step that led to these readings, and returns the input to hold for the next `period()` seconds.
  /// The arguments are those of RunningController::step, but empty set points stay as they were. The result is valid
  /// until the next call. Throws only if a size is wrong.
  std::span<const double> step(std::span<const double> readings, std::span<const double> setpoints = {},
                               std::span<const double> applied = {}, Limits limits = Limits::enforced);

  /// Says that the next readings do not follow from the last input, as in a new episode. What was learned stays.
  /// Returns the safe input.
  std::span<const double> restart();

  /// All that it has learned, its method and its warm start, as versioned JSON. `save` writes atomically.
  std::string state_text() const;
  void save(const Path& path) const;
  /// A learner that continues exactly as the saved one would have. `problem` must have the same states, inputs, set
  /// point, step, bases and limits; its plant and cost may differ. Throws InputError. `source` names the text.
  static Learner from_state_text(const Problem& problem, std::string_view content, std::string_view source = "state",
                                 const Progress& progress = {});
  static Learner resume(const Problem& problem, const Path& path, const Progress& progress = {});

  /// Exactly one of these is not null.
  const ActorCritic* actor_critic() const { return std::get_if<ActorCritic>(&law_); }
  const AdaptivePolicy* adaptive_policy() const { return std::get_if<AdaptivePolicy>(&law_); }

  Method method() const { return actor_critic() ? actor_critic()->method() : Method::automatic; }
  /// With every range and trim, and the period as its `online.step`.
  const Problem& problem() const;
  double period() const { return problem().online.step; }
  /// Null after a cold start.
  const Policy* warm_start() const;
  std::uint64_t steps() const;
  /// For each input, its effect over the one that the problem or the warm start gave.
  const Vector& gain_factors() const;

  // These describe the last step.
  StepStatus status() const;
  /// Of the readings from their set points, in scales, along the farthest axis.
  double distance() const;
  /// The standard deviation of a reading, in scales.
  double noise() const;

 private:
  std::variant<ActorCritic, AdaptivePolicy> law_;
};

}  // namespace hjb::online
