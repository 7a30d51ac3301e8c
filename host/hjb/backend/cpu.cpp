#include "hjb/backend/cpu.hpp"

#include <omp.h>
#include <sys/resource.h>

#include <fstream>

#include "hjb/backend/cpu/huge_pages.hpp"
#include "hjb/backend/cpu/operations.hpp"
#include "hjb/backend/cpu/rows.hpp"
#include "hjb/base/linalg.hpp"
#include "hjb/base/text.hpp"

namespace hjb {
namespace {

using namespace cpu;

/// The number after `label` in one of the kernel's files, or infinity.
double kernel_figure(const char* file, std::string_view label = {}) {
  std::ifstream stream(file);
  for (std::string word; word != label && stream >> word;) {
  }
  double value = 0;
  return stream >> value ? value : kInfinity;
}

class CpuBackend : public Backend {
 public:
  CpuBackend(int threads, const Simd& simd) : threads_(threads > 0 ? threads : omp_get_max_threads()), simd_(simd) {}

  std::string name() const override { return "cpu"; }
  std::string description() const override { return text("{}, {}", counted(threads_, "thread"), simd_.name); }
  double slice_work() const override { return 2e10; }
  /// Making a sample again adds only about a third to its row and products, so a huge table would buy little.
  double table_budget() const override { return std::min(2e9, Backend::table_budget()); }

  /// The least that the machine, a container and `ulimit -v` allow.
  double free_bytes() const override {
    rlimit limit{};
    getrlimit(RLIMIT_AS, &limit);
    const char* status = "/proc/self/status";
    return std::min({1024 * kernel_figure("/proc/meminfo", "MemAvailable:"),
                     kernel_figure("/sys/fs/cgroup/memory.max") - 1024 * kernel_figure(status, "VmRSS:"),
                     static_cast<double>(limit.rlim_cur) - 1024 * kernel_figure(status, "VmSize:")});
  }

  double peak_bytes() const override { return 1024 * kernel_figure("/proc/self/status", "VmHWM:"); }

  Stored store(Matrix table) override { return std::make_shared<HostTable>(std::move(table)); }

  Stored generate(const Program& program, Draws draws, Index count) override {
    LaneProgram lanes(program, simd_);
    const Source source = draws;
    std::vector<RowMaker> makers(threads_, RowMaker(lanes, lanes.bind({}), source));
    std::vector<Buffer> blocks(threads_, Buffer(lanes.width() * kLanes));
    Matrix table(count, lanes.width());
    ask_for_huge_pages(table);
#pragma omp parallel for schedule(static) num_threads(threads_)
    for (Index first = 0; first < count; first += kLanes) {
      const Index rows = std::min(kLanes, count - first);
      double* block = blocks[omp_get_thread_num()].data();
      makers[omp_get_thread_num()].make({first, rows}, block);
      table.middleRows(first, rows) = Matrix::Map(block, kLanes, lanes.width()).topRows(rows);
    }
    return store(std::move(table));
  }

  std::unique_ptr<Gram> gram(const Program& row) override { return make_gram(row, simd_, threads_); }

  std::unique_ptr<Rollouts> rollouts(const Recurrence& recurrence) override {
    return make_rollouts(recurrence, simd_, threads_);
  }

  std::optional<Vector> solve(const Matrix& a, const Vector& b, bool definite) override {
    if (definite) return solve_by_cholesky(a, b, simd_, threads_);
    const std::optional<Matrix> x = solve_general(a, b);
    return x ? std::optional<Vector>(x->col(0)) : std::nullopt;
  }

 private:
  int threads_;
  const Simd& simd_;
};

}  // namespace

std::vector<const Simd*> cpu::supported_simd() {
  std::vector<const Simd*> levels;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) levels.push_back(&kAvx512);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) levels.push_back(&kAvx2);
#endif
  levels.push_back(&kPortable);
  return levels;
}

std::vector<std::string> simd_levels() {
  std::vector<std::string> names;
  for (const Simd* simd : supported_simd()) names.emplace_back(simd->name);
  return names;
}

std::unique_ptr<Backend> make_cpu_backend(int threads, int simd_level) {
  return std::make_unique<CpuBackend>(threads, *supported_simd().at(simd_level));
}

}  // namespace hjb
