#include "hjb/backend/choose.hpp"

#include <dlfcn.h>
#include <omp.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <thread>

#include "hjb/backend/automatic.hpp"
#include "hjb/backend/cpu.hpp"
#include "hjb/backend/cuda.hpp"
#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"

namespace hjb {
namespace {

constexpr int kMostThreads = 1024;
constexpr double kLongJobSeconds = 2;

/// Asked first, because loading the plugin and its libraries takes time and memory.
bool has_driver() { return dlopen("libcuda.so.1", RTLD_LAZY) != nullptr; }

void print_warning(const std::string& message) { std::cerr << text("hjb: {}\n", message); }

/// That a process may run on; 0 is this one.
int allowed_cores(pid_t process) {
  cpu_set_t cores;
  return sched_getaffinity(process, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 0;
}

/// Open MPI binds each of two ranks to one core, unless it is told not to. Its launcher keeps all the job's cores.
void warn_of_idle_cores(const Hardware& hardware) {
  const int own = allowed_cores(0), available = allowed_cores(getppid());
  if (std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr && 2 * own * hardware.team->local_size < available)
    hardware.warn(
        text("each rank is bound to {} of this machine's {} cores: give mpirun --bind-to none", own, available));
}

std::unique_ptr<Backend> local_backend(const Hardware& hardware, double work) {
  const int rank = hardware.team ? hardware.team->local_rank : 0;
  const int neighbours = hardware.team ? hardware.team->local_size : 1;
  const auto start_gpu = [=] { return make_cuda_backend(rank, neighbours); };
  if (hardware.backend == "cuda") return start_gpu();

  if (hardware.team && hardware.team->rank == 0 && hardware.threads == 0) warn_of_idle_cores(hardware);
  const int own_cores =
      std::clamp(static_cast<int>(std::thread::hardware_concurrency()) / neighbours, 1, omp_get_max_threads());
  const Speeds speeds{hardware.threads > 0 ? hardware.threads : own_cores};
  if (hardware.backend == "cpu" || !has_driver()) return make_cpu_backend(speeds.threads);
  const double own_work = work / (hardware.team ? hardware.team->size : 1);
  return make_automatic_backend(
      {speeds, start_gpu, hardware.warn, own_work > kLongJobSeconds * speeds.core * speeds.threads});
}

}  // namespace

std::unique_ptr<Backend> choose_backend(const Hardware& hardware, double work) {
  if (std::ranges::count(kBackendNames, hardware.backend) == 0)
    throw InputError(text("unknown back end '{}'; {}", hardware.backend, suggestion(hardware.backend, kBackendNames)));
  if (hardware.threads < 0 || hardware.threads > kMostThreads)
    throw InputError(text("the number of threads must lie between 1 and {}", kMostThreads));
  Hardware complete = hardware;
  if (!complete.warn) complete.warn = print_warning;
  std::unique_ptr<Backend> backend = local_backend(complete, work);
  if (!hardware.team) return backend;
  // A GPU's back end counts only this rank's part of its card.
  return share_work(std::move(backend), *hardware.team, hardware.backend == "cuda" ? 1 : hardware.team->local_size);
}

}  // namespace hjb
