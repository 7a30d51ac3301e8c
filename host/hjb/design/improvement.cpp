#include "hjb/design/improvement.hpp"

#include <algorithm>

#include "hjb/base/text.hpp"
#include "hjb/control/actor.hpp"
#include "hjb/system/rest.hpp"

namespace hjb {

Vector factor_slopes(const Problem& problem) {
  return Vector::NullaryExpr(problem.state_count(),
                             [&](Index i) { return goes_round(problem.states[i]) ? problem.states[i].box() : 1; });
}

Basis actor_basis(const Problem& problem, int degree) {
  Basis basis{.tempered = degree > 1};
  std::vector<std::string> cosines;
  for (const State& state : problem.states) {
    const std::string offset = offset_formula(state.name, state.setpoint);
    basis.factors.push_back(goes_round(state) ? text("sin({})", offset)
                                              : offset_formula(state.name, state.setpoint, state.box()));
    if (goes_round(state)) cosines.push_back(text("1 - cos({})", offset));
  }
  std::ranges::move(cosines, std::back_inserter(basis.factors));
  for (const Input& input : problem.inputs)
    if (input.rate_limit)
      basis.factors.push_back(
          offset_formula(input.name, *input.trim, input_scales(problem)[&input - problem.inputs.data()]));

  // The set points only shape the law: a term of them alone would not vanish at rest.
  const auto moving = static_cast<int>(basis.factors.size());
  for (const int i : problem.tracked())
    basis.factors.push_back(
        offset_formula(setpoint_name(problem, i), problem.states[i].setpoint, problem.states[i].box()));
  for (int order = 1; order <= degree; ++order)
    for (Term& term : monomials(static_cast<int>(basis.factors.size()), order))
      if (term.front() < moving) basis.terms.push_back(std::move(term));
  return basis;
}

// The Hamiltonian H = costate . f(x, u) + Q + W(u), with u = trim + phi(v), has dH/dv = 2 r phi'(v) (v - v*), where
// v* = -G' costate / 2r is the improved policy of (14). So the descent -dH/dv / 2r is phi' e, with e = v* - v. Near v*
// the curvature of H / 2r is phi'. Far from it H is nearly linear, as the input saturates, and a longer e must not
// mean a longer step, so the curvature grows by sqrt(1 + (e / room)^2). A sampled input also moves the state that its
// own costate belongs to, which adds B' P B / period to r.
Improvement improvement_at(const RegulatedPlant& plant, const Visit& visit) {
  constexpr double kLeastCurvature = 0.01;  // keeps a saturated input's step finite
  const Problem& problem = plant.problem;
  Vector stiffening = Vector::Ones(plant.input_count());
  if (plant.period > 0) {
    const Matrix b = plant.sampled(plant.period).b;
    stiffening += (b.transpose() * plant.lqr.p * b).diagonal().cwiseQuotient(plant.period * problem.input_weights());
  }
  Improvement improvement;
  for (int j = 0; j < problem.input_count(); ++j) {
    const Input& input = problem.inputs[j];
    const Expr descent = -visit.slope[j] / (2 * input.weight);
    const Expr slope = saturate(problem, j, visit.v[j], visit.trim[j]).slope;
    const Expr per_room =
        select(less(visit.v[j], 0), 1 / (input.range.low - visit.trim[j]), 1 / (input.range.high - visit.trim[j]));
    improvement.descent.push_back(descent);
    improvement.curvature.push_back(sqrt(square(stiffening[j] * slope) + square(descent * per_room)) + kLeastCurvature);
  }
  return improvement;
}

Vector quadratic_weights(const Basis& basis, const Matrix& p, const Vector& slopes) {
  return Vector::NullaryExpr(basis.size(), [&](Index k) {
    if (basis.terms[k].size() != 2) return 0.0;
    const int i = basis.terms[k].front();
    const int j = basis.terms[k].back();
    return (i == j ? 1 : 2) * p(i, j) / (slopes[i] * slopes[j]);
  });
}

}  // namespace hjb
