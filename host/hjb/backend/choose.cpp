#include "hjb/backend/choose.hpp"

#include <dlfcn.h>
#include <omp.h>

#include <algorithm>
#include <thread>

#include "hjb/backend/cpu.hpp"
#include "hjb/backend/cuda.hpp"
#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"

namespace hjb {
namespace {

constexpr int kMostThreads = 1024;
constexpr double kCoreSpeed = 2e10;     // multiply-adds a second
constexpr double kGpuStartSeconds = 2;  // a context, the libraries and compiling the kernels

/// Asked first, because loading the plugin and its libraries takes time and memory.
bool has_driver() { return dlopen("libcuda.so.1", RTLD_LAZY) != nullptr; }

std::unique_ptr<Backend> local_backend(const Hardware& hardware, double work) {
  const int neighbours = hardware.team ? hardware.team->local_size : 1,
            device = hardware.team ? hardware.team->local_rank : 0;
  const int own_cores =
      std::clamp(static_cast<int>(std::thread::hardware_concurrency()) / neighbours, 1, omp_get_max_threads());
  const int threads = hardware.threads > 0 ? hardware.threads : own_cores;
  if (hardware.backend == "cuda") return make_cuda_backend(device);
  if (hardware.backend == "auto" &&
      work / (hardware.team ? hardware.team->size : 1) > kGpuStartSeconds * kCoreSpeed * threads && has_driver()) {
    try {
      return make_cuda_backend(device);
    } catch (const MachineError&) {
      return make_cpu_backend(threads);
    }
  }
  return make_cpu_backend(threads);
}

}  // namespace

std::unique_ptr<Backend> choose_backend(const Hardware& hardware, double work) {
  const std::vector<std::string> names{"auto", "cpu", "cuda"};
  if (std::ranges::count(names, hardware.backend) == 0)
    throw InputError(text("unknown back end '{}'; {}", hardware.backend, suggestion(hardware.backend, names)));
  if (hardware.threads < 0 || hardware.threads > kMostThreads)
    throw InputError(text("the number of threads must lie between 1 and {}", kMostThreads));
  std::unique_ptr<Backend> backend = local_backend(hardware, work);
  return hardware.team ? share_work(std::move(backend), *hardware.team) : std::move(backend);
}

}  // namespace hjb
