// The linear system of one off-policy iteration: equations (29) to (37) of Luo et al.
#pragma once

#include "hjb/backend/normal_equations.hpp"
#include "hjb/identify/samples.hpp"
#include "hjb/system/basis.hpp"

namespace hjb {

/// The weighting vectors W of (33).
enum class Weighting {
  least_squares,  // W = Z
  relative,       // the same, with each sample scaled down by its distance from the set point
  galerkin,       // the critic's part of W is its own basis
  even_odd,       // the rows from the even and from the odd nodes of a window are each other's W
};

/// What is learned, and where the iteration starts. The unknowns are the critic's weights, then each input's.
struct Approximation {
  Basis critic, actor;
  std::function<Exprs(const Exprs&)> initial_policy;  // v(x)

  Index unknowns(const Problem& problem) const { return critic.size() + problem.input_count() * actor.size(); }
};

class BellmanSystem {
 public:
  BellmanSystem(const Context& context, const Problem& problem, const Approximation& approximation, Samples samples,
                Weighting weighting);

  /// [W'Z  W'eta] on the first `count` samples, for the policy of the weights `theta`, or for the initial policy if
  /// `theta` is empty.
  Matrix form(const Vector& theta, Index count);

  /// W'(eta - Z theta) for the policy of `theta`, which takes far less work than `form`. Not for even and odd
  /// weighting.
  Vector residual(const Vector& theta, Index count);

  /// Equation (37). Throws Refusal if the system is singular.
  Vector solve(const Matrix& system);

 private:
  const Context& context_;
  Samples samples_;
  Weighting weighting_;
  Index critic_size_, unknowns_;
  std::function<Program(bool)> row_;
  NormalEquations equations_;
  std::optional<NormalEquations> residuals_;
  Matrix critic_block_;  // which no policy changes
  Index cached_count_ = 0;
  bool rank_checked_ = false;
};

}  // namespace hjb
