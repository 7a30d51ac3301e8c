// The way to the CUDA back end. It is a plugin, loaded when it is wanted, so that hjb starts fast and runs without
// CUDA.
#pragma once

#include "hjb/backend/backend.hpp"

namespace hjb {

// `prepare` starts compiling, in the background, the kernels that such a call would need. It returns whether they are
// ready; if not, the call itself would wait for them.

class GpuGram : public Gram {
 public:
  /// Only the kind of the source matters.
  virtual bool prepare(const Source& source, Block block) = 0;
};

class GpuRollouts : public Rollouts {
 public:
  virtual bool prepare(FlightPlan plan) = 0;
};

/// What decides the speed of a card.
struct GpuShape {
  int multiprocessors;
  double fp64_lanes;  // of each: its multiply-adds a cycle
};

/// The first time that a kernel runs on a card, a slice of its work is compared with the CPU's. If they differ, the
/// operation throws MachineError that names the kernel.
class GpuBackend : public Backend {
 public:
  virtual GpuShape shape() const = 0;

  virtual std::unique_ptr<GpuGram> gpu_gram(const Program& row) = 0;
  virtual std::unique_ptr<GpuRollouts> gpu_rollouts(const Recurrence& recurrence) = 0;

  std::unique_ptr<Gram> gram(const Program& row) final { return gpu_gram(row); }
  std::unique_ptr<Rollouts> rollouts(const Recurrence& recurrence) final { return gpu_rollouts(recurrence); }
};

/// For one of `local_size` ranks on this machine. They take the GPUs in turn, and those that share one divide its
/// memory. Throws MachineError that says why there is no usable GPU.
std::unique_ptr<GpuBackend> make_cuda_backend(int local_rank = 0, int local_size = 1);

}  // namespace hjb
