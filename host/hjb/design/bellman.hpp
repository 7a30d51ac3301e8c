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

  /// [W'Z  W'(eta - Z theta)] on the first `count` samples, for the policy of the weights `theta`. An empty `theta`
  /// stands for the initial policy, and weights of 0.
  Matrix form(const Vector& theta, Index count);

  /// The last column of `form` alone, in FP64, which takes far less work. Not for even and odd weighting.
  Vector residual(const Vector& theta, Index count);

  /// Equation (37), as the step from `theta`. Throws FailedCheck if the system is singular.
  Vector solve(const Matrix& system);

  /// Whether forming the matrix on so many samples is costly, and a rough or an earlier one may stand in for it.
  bool is_large(Index count) const;

 private:
  Vector parameters(const Vector& theta) const;

  const Context& context_;
  Samples samples_;
  Weighting weighting_;
  Index critic_size_, unknowns_;
  NormalEquations equations_;
  Matrix critic_block_;  // which no policy changes
  Index cached_count_ = 0;
  double condition_ = kInfinity;   // roughly, of the first matrix, scaled to a unit diagonal
  bool is_in_fp32_range_ = false;  // the last rows
};

}  // namespace hjb
