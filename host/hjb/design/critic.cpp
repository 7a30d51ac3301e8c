#include "hjb/design/critic.hpp"

#include "hjb/base/philox.hpp"
#include "hjb/design/improvement.hpp"
#include "hjb/design/neural_critic.hpp"

namespace hjb {
namespace {

constexpr int kDegree = 4;
constexpr Index kStarts = 512, kLeastVisits = 4000;
constexpr double kNudge = 1e-4;  // in scales

/// The weights of `basis` for the actor's value near the set point.
Vector quadratic_value(const RegulatedPlant& plant, const Expansion& actor, const Basis& basis) {
  const Matrix p =
      plant.period > 0 ? plant.lqr.p : cost_of_gain(plant, linear_gain(plant.problem, actor)).value_or(plant.lqr.p);
  return quadratic_weights(basis, p, plant.problem.box());
}

/// Values and gradients alike are differences of the critic: from the set point to a visit, and across a visit.
/// A row holds the two states, the difference, and a weight that makes its error relative.
Matrix differences(const Problem& problem, const Visits& visits, std::uint64_t seed) {
  const Vector box = problem.box(), setpoint = problem.setpoint();
  const Index n = box.size();
  Matrix table(2 * visits.x.rows(), 2 * n + 2);
  for (Index k = 0; k < visits.x.rows(); ++k) {
    const Vector x = visits.x.row(k);
    const Vector nudge = Vector::NullaryExpr(n, [&](Index i) { return kNudge * box[i] * uniform(seed + 1, k, i); });
    const double value = visits.value[k], distance = (x - setpoint).cwiseQuotient(box).norm();
    table.row(2 * k) << x.transpose(), setpoint.transpose(), value, 1 / value;
    table.row(2 * k + 1) << (x + nudge).transpose(), (x - nudge).transpose(), 2 * visits.costate.row(k).dot(nudge),
        distance / (2 * kNudge * value * std::sqrt(n));
  }
  return table;
}

Program difference_row(const Problem& problem, const Basis& basis) {
  Graph graph;
  const Exprs to = graph.inputs(problem.states.size()), from = graph.inputs(to.size());
  const Expr difference = graph.inputs(1)[0], weight = graph.inputs(1)[0];
  Exprs row = Features(basis, symbols(problem, to)).times(weight);
  const Exprs subtracted = Features(basis, symbols(problem, from)).times(weight);
  for (size_t k = 0; k < row.size(); ++k) row[k] = row[k] - subtracted[k];
  row.push_back(difference * weight);
  return graph.compile(row);
}

}  // namespace

Expansion fit_critic(const Context& context, const RegulatedPlant& plant, const Expansion& actor, std::uint64_t seed,
                     int degree) {
  Problem problem = plant.problem;
  problem.states.resize(plant.own_states);
  const Index n = problem.state_count();
  if (!actor.network.empty() && n == plant.state_count()) return fit_neural_critic(context, plant, actor, seed);
  if (degree == 0) degree = std::max(2, affordable_degree(problem.state_count(), kDegree));
  const Basis basis = make_basis(problem, degrees_from(2, n < plant.state_count() ? 2 : degree));

  // The quadratic part is known exactly, and the rest is fitted to what it leaves.
  Vector weights = quadratic_value(plant, actor, basis);
  const Index quadratic = n * (n + 1) / 2, rest = basis.size() - quadratic;
  if (rest == 0) return {basis, weights.transpose()};

  Starts starts{draw_states(problem, {seed, 0}, kStarts)};
  starts.x.topRows(kStarts / 4) = draw_states(problem, {seed, 0}, kStarts / 4, 0.5);
  TrainingLoop loop(context, plant, actor);
  loop.calibrate(actor, starts);
  const Visits visits = loop.run(actor, starts, {std::max(kLeastVisits, 3 * basis.size())}).visits;
  const Stored stored = context.backend.store(differences(problem, visits, seed));
  const Matrix sums = NormalEquations(context, difference_row(problem, basis))
                          .square(stored, {0, stored->rows()})
                          .middleRows(quadratic, rest);
  Matrix normal = sums.middleCols(quadratic, rest);
  normal.diagonal() *= 1 + 1e-10;
  const Vector left = sums.col(basis.size()) - sums.leftCols(basis.size()) * weights;
  weights.tail(rest) = solve_scaled(context.backend, normal, left, true).value_or(Vector::Zero(rest));
  return {basis, weights.transpose()};
}

}  // namespace hjb
