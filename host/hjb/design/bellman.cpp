#include "hjb/design/bellman.hpp"

#include <utility>

#include "hjb/base/finding.hpp"
#include "hjb/base/philox.hpp"
#include "hjb/base/text.hpp"

namespace hjb {
namespace {

constexpr double kLargestCondition = 1e14;

void add(Exprs& sums, Index first, const Exprs& terms) {
  for (const Expr term : terms) sums[first++] += term;
}

/// A sample's row [Z eta] of (31), after its row [W 0] if that differs. The parameters are the actor's weights, then 1
/// to add the initial policy or 0 to leave it out. As a residual it is [W, eta - Z theta], and theta's critic weights
/// follow.
Program bellman_row(const Problem& problem, const Approximation& approximation, const Samples& samples,
                    Weighting weighting, bool as_residual) {
  Graph graph;
  std::vector<SampleNode> nodes = samples.nodes(graph);
  std::vector<Exprs> weights(problem.inputs.size());
  for (Exprs& row : weights) row = graph.parameters(approximation.actor.size());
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
    for (int j = 0; const Input& input : problem.inputs) {
      const Action action = saturate(problem, j, phi.dot(weights[j]) + initial * initial_v[j]);
      add(row, critic_size + j * approximation.actor.size(),
          phi.times(2 * input.weight * duration * (action.offset - (u[j] - *input.trim))));
      cost += action.cost;
      ++j;
    }
    row.back() += duration * cost;
  }
  Exprs outputs = row;
  if (weighting == Weighting::galerkin) std::ranges::copy(critic_integrals, outputs.begin());
  if (as_residual) {
    Exprs theta = graph.parameters(critic_size);
    for (const Exprs& of_input : weights) append(theta, of_input);
    outputs.back() = row.back() - dot(theta, std::span(row).first(theta.size()));
  } else if (weighting == Weighting::galerkin) {
    append(outputs, row);
  }
  return graph.compile(outputs);
}

}  // namespace

BellmanSystem::BellmanSystem(const Context& context, const Problem& problem, const Approximation& approximation,
                             Samples samples, Weighting weighting)
    : context_(context),
      samples_(std::move(samples)),
      weighting_(weighting),
      critic_size_(approximation.critic.size()),
      unknowns_(approximation.unknowns(problem)),
      row_([=, samples = samples_](bool as_residual) {
        return bellman_row(problem, approximation, samples, weighting, as_residual);
      }),
      equations_(context, row_(false)) {}

Matrix BellmanSystem::form(const Vector& theta, Index count) {
  const Index actor_size = unknowns_ - critic_size_;
  Vector parameters = Vector::Unit(actor_size + 1, actor_size);
  if (theta.size() > 0) parameters << theta.tail(actor_size), 0;
  const Span all{0, count};
  if (weighting_ == Weighting::galerkin) return equations_.cross(samples_.source, all, parameters).topRows(unknowns_);
  if (weighting_ == Weighting::even_odd) {
    const Matrix sums = equations_.cross(samples_.source, all, parameters);
    return (sums + sums.transpose()).topRows(unknowns_);
  }
  if (std::exchange(cached_count_, count) != count) critic_block_ = {};
  const Matrix sums = equations_.square(samples_.source, all, parameters, critic_block_);
  critic_block_ = sums.topLeftCorner(critic_size_, critic_size_);
  return sums.topRows(unknowns_);
}

Vector BellmanSystem::residual(const Vector& theta, Index count) {
  if (!residuals_) residuals_.emplace(context_, row_(true));
  Vector parameters(unknowns_ + 1);
  parameters << theta.tail(unknowns_ - critic_size_), 0, theta.head(critic_size_);
  return residuals_->last_column(samples_.source, {0, count}, parameters);
}

Vector BellmanSystem::solve(const Matrix& system) {
  if (!system.allFinite())
    throw FailedCheck({Cause::singular_system, "",
                       "policy iteration diverged, or a formula is not finite within the ranges",
                       "Narrow the ranges, or lower the degree"});
  const bool definite = weighting_ == Weighting::least_squares || weighting_ == Weighting::relative;
  const Matrix a = system.leftCols(unknowns_);
  const std::optional<Vector> theta = solve_scaled(context_.backend, a, system.col(unknowns_), definite);
  bool regular = theta.has_value();
  if (regular && !std::exchange(rank_checked_, true)) {
    // Rounding can let a singular matrix factorise, but then a random right-hand side gives a huge answer.
    const Vector scale = a.diagonal().cwiseAbs().cwiseSqrt(),
                 probe = Vector::NullaryExpr(unknowns_, [](Index k) { return uniform(0, k, 0); });
    const std::optional<Vector> answer = solve_scaled(context_.backend, a, scale.cwiseProduct(probe), definite);
    regular = answer && scale.cwiseProduct(*answer).norm() < kLargestCondition;
  }
  if (!regular)
    throw FailedCheck(
        {Cause::singular_system, "",
         text("the system of {} unknowns is singular on these {} samples: some basis terms repeat each other there",
              unknowns_, samples_.count),
         "Remove repeated terms, lower the degree, or record more varied data"});
  return *theta;
}

}  // namespace hjb
