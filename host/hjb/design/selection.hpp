// Training actors by each method, and selecting among them.
#pragma once

#include "hjb/design/trained_actor.hpp"
#include "hjb/design/training_loop.hpp"
#include "hjb/identify/sparse_fit.hpp"

namespace hjb {

struct TrainingOptions {
  /// "paper" is Algorithm 1 as printed, "direct" its robust form, and "rollout" and "neural" the model-based
  /// iteration on a polynomial and on a network. "auto" selects among LQR, direct, rollout and, where needed, neural.
  std::string method = "auto";
  int degree = 0;     // the critic's, and one more than the actor's; 0 lets each method choose
  Index samples = 0;  // simulated, when there are no logs; 0 chooses
  std::uint64_t seed = 1;

  /// Whether the method is equation (37), which needs every state and takes its samples straight from the logs.
  bool is_off_policy() const { return method == "paper" || method == "direct"; }
};

struct Selection {
  std::vector<TrainedActor> candidates;  // the regulator, then from simple to complex; all run from the same starts
  size_t winner = 0;                     // a more complex one must be clearly better than the best before it
  double step = 0;                       // of Runge-Kutta, that is short enough for the winner's runs

  const TrainedActor& best() const { return candidates[winner]; }
};

/// `fit` is null unless the plant is its model.
Selection train_actors(const Context& context, const RegulatedPlant& plant, const SparseFit* fit,
                       const TrainingOptions& options);

/// The step of Runge-Kutta that is short enough for the regulator's runs.
double integration_step(const Context& context, const RegulatedPlant& plant, std::uint64_t seed);

/// "LQR", "neural network", or a method with the degree of its critic, which is one more than its actor's.
std::string label(const TrainedActor& candidate);
int degree_of(const TrainedActor& candidate);

/// Roughly the multiply-adds of the simulated samples that these options ask for. Throws InputError if the bases are
/// past the limits.
double sample_work(const Problem& problem, const TrainingOptions& options);

}  // namespace hjb
