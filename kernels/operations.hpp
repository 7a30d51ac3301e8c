// The back end's operations on a GPU. backend.hpp says what they do.
#pragma once

#include "device.hpp"

namespace hjb::gpu {

std::unique_ptr<GpuGram> make_gram(Device& device, const Program& row);
std::unique_ptr<GpuRollouts> make_rollouts(Device& device, const Recurrence& recurrence);

}  // namespace hjb::gpu
