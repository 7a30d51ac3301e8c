// Choosing where a job runs.
#pragma once

#include <functional>

#include "hjb/backend/team.hpp"

namespace hjb {

inline const std::vector<std::string> kBackendNames{"auto", "cpu", "cuda"};

struct Hardware {
  std::string backend = "auto";  // one of kBackendNames
  int threads = 0;               // of the CPU; 0 uses every core
  Team* team = nullptr;          // shares the job among ranks, one GPU a rank
  /// Told if "auto" gives up a GPU, or ranks leave cores idle. By default this goes to standard error.
  std::function<void(const std::string&)> warn{};
};

/// "auto" sends each operation to the CPU or to a GPU, by its size. `work` is only a hint: if that many multiply-adds
/// would keep the CPU busy for seconds, the GPU starts at once. "cuda" without a usable GPU throws MachineError.
std::unique_ptr<Backend> choose_backend(const Hardware& hardware, double work = 0);

}  // namespace hjb
