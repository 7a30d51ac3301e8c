#include "hjb/design/bellman.hpp"

#include <utility>

#include "hjb/base/finding.hpp"
#include "hjb/base/philox.hpp"
#include "hjb/base/text.hpp"

namespace hjb {
namespace {

constexpr double kLargestCondition = 1e14;

// An error in the matrix only slows the iteration, since the residual is of the present weights. In a large job FP32's
// errors average out to below 1e-8, so a step is still good to a few digits up to this condition number.
constexpr double kLargestFp32Condition = 1e6;
constexpr double kFp32Range = 1e20;  // of a column's mean square, each way
constexpr double kLargeJob = 1e9;    // samples times unknowns squared

void add(Exprs& sums, Index first, const Exprs& terms) {
  for (const Expr term : terms) sums[first++] += term;
}

/// A sample's row [Z, eta - Z theta] of (31), after its row of W if that differs. The parameters are theta, then 1 to
/// add the initial policy or 0 to leave it out.
Program bellman_row(const Problem& problem, const Approximation& approximation, const Samples& samples,
                    Weighting weighting) {
  Graph graph;
  std::vector<SampleNode> nodes = samples.nodes(graph);
  const Exprs theta = graph.parameters(approximation.unknowns(problem));
  const Expr initial = graph.parameters(1)[0];
  if (weighting == Weighting::relative) {
    const Exprs z = scaled_state(problem, nodes[nodes.size() / 2].x);
    const Expr scale = relative_weight(dot(z, z) * 3 / problem.state_count());
    for (SampleNode& node : nodes) {
      node.difference = node.difference * scale;
      node.duration = node.duration * scale;
    }
  }

  const Index critic_size = approximation.critic.size();
  Exprs row(approximation.unknowns(problem) + 1), critic_integrals(critic_size);
  for (const auto& [x, u, difference, duration] : nodes) {
    const Symbols names = symbols(problem, x);
    const Features psi(approximation.critic, names), phi(approximation.actor, names);
    add(row, 0, psi.times(difference));
    if (weighting == Weighting::galerkin) add(critic_integrals, 0, psi.times(duration));
    const Exprs initial_v = approximation.initial_policy(x);
    Expr cost = state_cost(problem, x);
    Expr explained = difference * psi.dot(theta);  // Z theta, from sums that are at hand
    for (int j = 0; const Input& input : problem.inputs) {
      const Index first = critic_size + j * approximation.actor.size();
      const Expr v = phi.dot(std::span(theta).subspan(first));
      const Action action = saturate(problem, j, v + initial * initial_v[j]);
      const Expr off_policy = 2 * input.weight * duration * (action.offset - (u[j] - *input.trim));
      add(row, first, phi.times(off_policy));
      explained += off_policy * v;
      cost += action.cost;
      ++j;
    }
    row.back() += duration * cost - explained;
  }
  if (weighting != Weighting::galerkin) return graph.compile(row);
  Exprs weighting_vector = row;
  std::ranges::copy(critic_integrals, weighting_vector.begin());
  return graph.compile(joined(weighting_vector, row));
}

}  // namespace

BellmanSystem::BellmanSystem(const Context& context, const Problem& problem, const Approximation& approximation,
                             Samples samples, Weighting weighting)
    : context_(context),
      samples_(std::move(samples)),
      weighting_(weighting),
      critic_size_(approximation.critic.size()),
      unknowns_(approximation.unknowns(problem)),
      equations_(context, bellman_row(problem, approximation, samples_, weighting)) {}

Vector BellmanSystem::parameters(const Vector& theta) const {
  Vector all = Vector::Unit(unknowns_ + 1, unknowns_);
  if (theta.size() > 0) all << theta, 0;
  return all;
}

bool BellmanSystem::is_large(Index count) const {
  return weighting_ != Weighting::even_odd && static_cast<double>(count) * unknowns_ * unknowns_ > kLargeJob;
}

Matrix BellmanSystem::form(const Vector& theta, Index count) {
  const Span all{0, count};
  if (weighting_ == Weighting::galerkin)
    return equations_.cross(samples_.source, all, parameters(theta)).topRows(unknowns_);
  if (weighting_ == Weighting::even_odd) {
    const Matrix sums = equations_.cross(samples_.source, all, parameters(theta));
    return (sums + sums.transpose()).topRows(unknowns_);
  }
  if (std::exchange(cached_count_, count) != count) critic_block_ = {};
  const bool suits_fp32 = is_large(count) && condition_ < kLargestFp32Condition && is_in_fp32_range_;
  const Matrix sums = equations_.square(samples_.source, all, parameters(theta), critic_block_,
                                        suits_fp32 ? Arithmetic::fp32 : Arithmetic::fp64);
  critic_block_ = sums.topLeftCorner(critic_size_, critic_size_);
  const Vector mean_squares = sums.diagonal() / static_cast<double>(count);
  is_in_fp32_range_ = mean_squares.head(unknowns_).minCoeff() > 1 / kFp32Range && mean_squares.maxCoeff() < kFp32Range;
  return sums.topRows(unknowns_);
}

Vector BellmanSystem::residual(const Vector& theta, Index count) {
  return equations_.last_column(samples_.source, {0, count}, parameters(theta)).head(unknowns_);
}

Vector BellmanSystem::solve(const Matrix& system) {
  if (!system.allFinite())
    throw FailedCheck({Cause::singular_system, "",
                       "policy iteration diverged, or a formula is not finite within the ranges",
                       "Narrow the ranges, or lower the degree"});
  const bool definite = weighting_ == Weighting::least_squares || weighting_ == Weighting::relative;
  const Matrix a = system.leftCols(unknowns_);
  const std::optional<Vector> step = solve_scaled(context_.backend, a, system.col(unknowns_), definite);
  if (step && std::isinf(condition_)) {
    // Rounding can let a singular matrix factorise, but then a random right-hand side gives a huge answer.
    const Vector scale = a.diagonal().cwiseAbs().cwiseSqrt();
    const Vector probe = Vector::NullaryExpr(unknowns_, [](Index k) { return uniform(0, k, 0); });
    if (const std::optional<Vector> answer = solve_scaled(context_.backend, a, scale.cwiseProduct(probe), definite))
      condition_ = scale.cwiseProduct(*answer).norm();
  }
  if (!step || !(condition_ < kLargestCondition))
    throw FailedCheck(
        {Cause::singular_system, "",
         text("the system of {} unknowns is singular on these {} samples: some basis terms repeat each other there",
              unknowns_, samples_.count),
         "Remove repeated terms, lower the degree, or record more varied data"});
  return *step;
}

}  // namespace hjb
