// Choosing where a job runs.
#pragma once

#include "hjb/backend/team.hpp"

namespace hjb {

struct Hardware {
  std::string backend = "auto";  // or "cpu" or "cuda"
  int threads = 0;               // of the CPU; 0 uses every core
  Team* team = nullptr;          // shares the job among ranks, one GPU a rank
};

/// "auto" takes a GPU only if there is one and `work` multiply-adds would repay its start-up. "cuda" without a usable
/// GPU throws MachineError.
std::unique_ptr<Backend> choose_backend(const Hardware& hardware, double work);

}  // namespace hjb
