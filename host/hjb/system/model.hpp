// A plant's dynamics as fitted to logs.
#pragma once

#include "hjb/system/basis.hpp"

namespace hjb {

/// dx/dt = smooth(x, u) + friction(x). Both vanish at the set point and trim.
struct Model {
  Expansion smooth;
  Expansion friction;  // steep functions of the rates; controllers are designed without them

  Exprs operator()(const Problem& problem, const Exprs& x, const Exprs& u) const {
    const Symbols names = symbols(problem, x, u);
    Exprs rates = smooth(names);
    const Exprs drag = friction(names);
    for (size_t i = 0; i < drag.size(); ++i) rates[i] += drag[i];
    return rates;
  }
};

}  // namespace hjb
