// The controller in single precision.
#pragma once

#include "hjb/control/policy.hpp"

namespace hjb {

/// `guarded_controller` for float arithmetic, with its limits rounded inwards. Throws Refusal if that arithmetic
/// would change the control by more than 1% of its swing within the states' ranges.
Program float32_controller(const Policy& policy);

}  // namespace hjb
