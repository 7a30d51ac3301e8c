// The back end `auto` on a machine with a GPU: it sends each call to the processor that should finish it sooner.
#pragma once

#include <functional>

#include "hjb/backend/route.hpp"

namespace hjb {

struct AutomaticOptions {
  Speeds speeds;
  /// Called at most once, on another thread, when work comes that would repay it. It may throw MachineError.
  std::function<std::unique_ptr<GpuBackend>()> start_gpu;
  /// Told why, if the GPU fails. The CPU then does that call and all later ones.
  std::function<void(const std::string&)> warn;
  bool starts_at_once = false;
};

/// Its tables are the CPU's, and are copied to the GPU when a call there needs them. Its name is "cuda" once the GPU
/// has done some work. Which calls go where depends on timing, so results repeat only to rounding.
std::unique_ptr<Backend> make_automatic_backend(AutomaticOptions options);

}  // namespace hjb
