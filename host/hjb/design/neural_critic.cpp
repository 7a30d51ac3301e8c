#include "hjb/design/neural_critic.hpp"

#include "hjb/base/statistics.hpp"
#include "hjb/design/improvement.hpp"
#include "hjb/design/network_fit.hpp"

namespace hjb {
namespace {

constexpr int kIterations = 40;
constexpr Index kStarts = 256, kVisits = 1700;  // of each iteration
constexpr double kLength = 0.5;                 // of the Gauss-Newton step
constexpr double kLargestGain = 0.02;           // of a step, in the mean squared relative error
constexpr double kSmallValue = 0.05;            // of the usual one: below it, errors count as absolute, not relative

/// On the actor's factors of the states, with a network that gives `usual` everywhere.
Expansion first_critic(const RegulatedPlant& plant, const Expansion& actor, double usual, std::uint64_t seed) {
  Problem regulated = plant.problem;
  for (State& state : regulated.states) state.track.reset();
  for (Input& input : regulated.inputs) input.rate_limit.reset();
  Basis basis{actor_basis(regulated, 1).factors, monomials(plant.state_count(), 2)};

  const Vector weights = quadratic_weights(basis, plant.lqr.p, factor_slopes(regulated));
  const Index factors = std::ssize(basis.factors);
  Network network{actor.network.region.leftCols(factors), random_layers(factors, 1, seed)};
  network.layers.back().rightCols(1).setConstant(usual);
  return {std::move(basis), weights.transpose(), std::move(network)};
}

/// The inputs are a state, its cost to go and the weight of the error there.
Program critic_row(const Problem& problem, const Expansion& critic) {
  Graph graph;
  const Exprs x = graph.inputs(problem.states.size());
  const Expr cost_to_go = graph.inputs(1)[0];
  const Expr weight = graph.inputs(1)[0];
  const Exprs coefficients = graph.parameters(critic.coefficients().size());
  const Expr value = graph.parameters(1)[0] * critic(symbols(problem, x), coefficients)[0];
  return graph.compile(gauss_newton_row(value, std::span(coefficients).subspan(critic.weights.size()),
                                        weight * (cost_to_go - value), weight));
}

}  // namespace

Expansion fit_neural_critic(const Context& context, const RegulatedPlant& plant, const Expansion& actor,
                            std::uint64_t seed) {
  TrainingLoop loop(context, plant, actor);
  const auto visits_of = [&](int iteration) {
    return loop.run(actor, {global_starts(plant, {seed, iteration * kStarts}, kStarts).x}, {kVisits}).visits;
  };
  const Vector first_values = visits_of(0).value;
  const double usual = first_values.size() > 0 ? quantile(first_values, 0.5) : 1;
  Expansion critic = first_critic(plant, actor, usual, seed);
  NetworkFit fit(context, critic_row(plant.problem, critic), critic.network, Vector::Constant(1, usual));

  for (int iteration = 0; iteration < kIterations; ++iteration) {
    const Visits visits = visits_of(iteration);
    const Vector weights = (visits.value.array() + kSmallValue * usual).square().inverse();
    Matrix table(visits.x.rows(), visits.x.cols() + 2);
    table << visits.x, visits.value, weights;
    fit.improve(critic.network, table, critic.coefficients(), {kLength, kLargestGain * kVisits}, [] { return true; });
  }
  return critic;
}

}  // namespace hjb
