// The CUDA back end, and the plugin's entry point.
#include <algorithm>

#include "hjb/base/text.hpp"
#include "operations.hpp"
#include "rows.hpp"
#include "solve.hpp"

namespace hjb::gpu {
namespace {

class CudaBackend : public GpuBackend {
 public:
  CudaBackend(int local_rank, int local_size) : device_(local_rank, local_size) {}

  std::string name() const override { return "cuda"; }

  std::string description() const override {
    const cudaDeviceProp& card = device_.properties;
    return text("{}, {}, compute capability {}.{}", card.name, bytes_in_words(card.totalGlobalMem), card.major,
                card.minor);
  }

  /// Less what the workspaces and the libraries may yet take.
  double free_bytes() const override {
    constexpr double kChunksHeldBack = 3;
    const double free = device_.free_bytes();
    const double held_back = kChunksHeldBack * sizeof(double) * device_.chunk_size();
    return free - std::min(held_back, free / 2.0);
  }

  double peak_bytes() const override { return peak_buffer_bytes(); }
  double compile_seconds() const override { return device_.compile_seconds(); }

  /// Errs on the long side, because each slice ends with a download.
  double slice_work() const override {
    constexpr double kCycles = 5e8;
    const auto [multiprocessors, lanes] = shape();
    return multiprocessors * lanes * kCycles;
  }

  GpuShape shape() const override { return device_.shape(); }

  Stored store(Matrix table) override {
    device_.select();
    return std::make_shared<DeviceTable>(device_, table);
  }

  Stored generate(const Program& program, Draws draws, Index count) override {
    device_.select();
    return std::make_shared<DeviceTable>(device_, program, draws, count);
  }

  std::unique_ptr<GpuGram> gpu_gram(const Program& row) override { return make_gram(device_, row); }

  std::unique_ptr<GpuRollouts> gpu_rollouts(const Recurrence& recurrence) override {
    return make_rollouts(device_, recurrence);
  }

  std::optional<Vector> solve(const Matrix& a, const Vector& b, bool definite) override {
    return solver_.solve(a, b, definite);
  }

 private:
  Device device_;
  Solver solver_{device_};
};

}  // namespace
}  // namespace hjb::gpu

/// The caller owns the result.
extern "C" [[gnu::visibility("default")]] hjb::GpuBackend* hjb_make_cuda_backend(int local_rank, int local_size) {
  return new hjb::gpu::CudaBackend(local_rank, local_size);
}
