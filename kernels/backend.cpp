// The CUDA back end, and the plugin's entry point.
#include <algorithm>

#include "hjb/base/text.hpp"
#include "operations.hpp"
#include "rows.hpp"
#include "solve.hpp"

namespace hjb::gpu {
namespace {

class CudaBackend : public Backend {
 public:
  explicit CudaBackend(int device) : device_(device) {}

  std::string name() const override { return "cuda"; }

  std::string description() const override {
    const cudaDeviceProp& card = device_.properties;
    return text("{}, {}, compute capability {}.{}", card.name, bytes_in_words(card.totalGlobalMem), card.major,
                card.minor);
  }

  /// Less what the workspaces and the libraries may yet take.
  double free_bytes() const override {
    constexpr double kChunksHeldBack = 3;
    device_.select();
    size_t free = 0, total = 0;
    HJB_CHECK(cudaMemGetInfo(&free, &total));
    const double held_back = kChunksHeldBack * sizeof(double) * device_.chunk_size();
    return free - std::min(held_back, free / 2.0);
  }

  double peak_bytes() const override { return peak_buffer_bytes(); }
  double compile_seconds() const override { return device_.compile_seconds(); }

  /// Errs on the long side, because each slice ends with a download.
  double slice_work() const override {
    constexpr double kSingleLanes = 128, kCycles = 3e8;  // of a typical multiprocessor, in a slice
    int slowdown = 1;                                    // of FP64 against FP32
    HJB_CHECK(cudaDeviceGetAttribute(&slowdown, cudaDevAttrSingleToDoublePrecisionPerfRatio, device_.number));
    const double lanes = slowdown <= 2 ? kSingleLanes : kSingleLanes / slowdown;  // tensor cores make up a factor of 2
    return device_.properties.multiProcessorCount * lanes * kCycles;
  }

  Stored store(Matrix table) override {
    device_.select();
    return std::make_shared<DeviceTable>(device_, table);
  }

  Stored generate(const Program& program, Draws draws, Index count) override {
    device_.select();
    return std::make_shared<DeviceTable>(device_, program, draws, count);
  }

  std::unique_ptr<Gram> gram(const Program& row) override { return make_gram(device_, row); }

  std::unique_ptr<Rollouts> rollouts(const Recurrence& recurrence) override {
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
extern "C" [[gnu::visibility("default")]] hjb::Backend* hjb_make_cuda_backend(int device) {
  return new hjb::gpu::CudaBackend(device);
}
