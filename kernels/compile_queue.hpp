// Kernels that compile side by side, in the background.
#pragma once

#include <atomic>
#include <future>
#include <semaphore>
#include <vector>

#include "compiler.hpp"

namespace hjb::gpu {

class CompileQueue {
 public:
  explicit CompileQueue(Compiler compiler);
  /// Gives up the kernels that are not finished.
  ~CompileQueue();

  /// What Compiler::compile gives or throws.
  std::shared_future<std::string> add(std::string source);

 private:
  Compiler compiler_;
  std::counting_semaphore<> free_cores_;
  std::atomic<bool> is_cancelled_ = false;
  std::vector<std::shared_future<std::string>> jobs_;
};

}  // namespace hjb::gpu
