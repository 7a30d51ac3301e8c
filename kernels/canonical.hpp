// An order for a schedule that depends on its structure alone. Two logs of one plant give models with the same terms
// in different orders, and this lets them share their kernels.
#pragma once

#include "hjb/backend/schedule.hpp"

namespace hjb::gpu {

/// Sorts the terms of each sum, then the steps depth first from the outputs, and numbers the values in that order.
/// The schedule is fresh from `fuse`.
void make_canonical(lowered::Schedule& schedule);

}  // namespace hjb::gpu
