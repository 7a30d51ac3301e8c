// From generated source to code that a card can load, through NVRTC. It needs no GPU.
#pragma once

#include <atomic>
#include <string>

#include "cache.hpp"

namespace hjb::gpu {

class Compiler {
 public:
  /// For a card of compute `capability`, such as 75 for 7.5.
  Compiler(int capability, Cache cache);

  /// A cubin or, for a card newer than NVRTC, PTX that its driver will finish. Throws MachineError with NVRTC's log.
  /// It also throws soon after `is_cancelled` is set. Any number of threads may call it.
  std::string compile(const std::string& source, const std::atomic<bool>& is_cancelled = false) const;

 private:
  std::string run_nvrtc(const std::string& source, const std::atomic<bool>& is_cancelled) const;

  Cache cache_;
  bool makes_cubin_;
  std::string target_;   // NVRTC's option
  std::string setting_;  // all but the source that decides the code
};

}  // namespace hjb::gpu
