#include "compile_queue.hpp"

#include <algorithm>
#include <memory>
#include <thread>

namespace hjb::gpu {

// Half the cores are left to the work that the CPU does meanwhile.
CompileQueue::CompileQueue(Compiler compiler)
    : compiler_(std::move(compiler)), free_cores_(std::clamp(std::thread::hardware_concurrency() / 2, 2U, 8U)) {}

CompileQueue::~CompileQueue() {
  is_cancelled_ = true;
  for (const auto& job : jobs_) job.wait();
}

std::shared_future<std::string> CompileQueue::add(std::string source) {
  return jobs_.emplace_back(std::async(std::launch::async, [this, source = std::move(source)] {
    free_cores_.acquire();
    const auto release = [](std::counting_semaphore<>* cores) { cores->release(); };
    const std::unique_ptr<std::counting_semaphore<>, decltype(release)> core(&free_cores_);
    return compiler_.compile(source, is_cancelled_);
  }));
}

}  // namespace hjb::gpu
