// The classical fourth-order Runge-Kutta step, on the graph: differentiating it gives exact costates.
#pragma once

#include "hjb/expression/expr.hpp"

namespace hjb {

/// x after a time `step` of dx/dt = rate(x), where `rate` maps Exprs to Exprs.
template <class Rate>
Exprs runge_kutta(const Rate& rate, const Exprs& x, Expr step) {
  const auto along = [&](const Exprs& slope, Expr time) {
    Exprs moved = x;
    for (size_t i = 0; i < x.size(); ++i) moved[i] += time * slope[i];
    return moved;
  };
  const Exprs k1 = rate(x), k2 = rate(along(k1, step / 2)), k3 = rate(along(k2, step / 2)), k4 = rate(along(k3, step));
  Exprs slope(x.size());
  for (size_t i = 0; i < x.size(); ++i) slope[i] = k1[i] + 2 * k2[i] + 2 * k3[i] + k4[i];
  return along(slope, step / 6);
}

}  // namespace hjb
