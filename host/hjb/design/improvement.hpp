// What the polynomial and the neural actor share: their factors, and the policy improvement (14) at one point.
#pragma once

#include "hjb/design/training_loop.hpp"

namespace hjb {

/// Monomials of z, tempered so that the actor grows only linearly outside the data. An angle whose range is a whole
/// turn enters by its sine and cosine. The last value of a rate-limited input, and each tracked set point, are factors
/// too.
Basis actor_basis(const Problem& problem, int degree);

/// The slope of each of those first factors with respect to its z.
Vector factor_slopes(const Problem& problem);

/// A parabola in each input's v that stands for the Hamiltonian over twice the input's weight. Its lowest point is
/// descent / curvature from the present v.
struct Improvement {
  Exprs descent, curvature;
};

Improvement improvement_at(const RegulatedPlant& plant, const Visit& visit);

/// The weights of `basis` for z' P z, where factor i is `slopes[i]` times z[i].
Vector quadratic_weights(const Basis& basis, const Matrix& p, const Vector& slopes);

}  // namespace hjb
