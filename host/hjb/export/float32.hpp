// The controller in single precision. All of these throw Refusal where float32 is too coarse.
#pragma once

#include "hjb/control/controller.hpp"

namespace hjb {

/// With the inputs' limits rounded inwards.
Precision float32_precision(const Problem& problem);

/// The same controller, with very large or small factors brought near 1 by exact powers of two. In raw units, their
/// products and weights can leave float's range.
Policy rescaled_for_float32(Policy policy);

/// Float arithmetic must not change an input by more than 1% of its swing: for the law, within the states' ranges, and
/// for the step, along closed-loop runs.
void require_accurate_law(const Policy& policy, const Program& law);
void require_accurate_step(const Policy& policy, const Program& step);

}  // namespace hjb
