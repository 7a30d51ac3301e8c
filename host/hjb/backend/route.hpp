// Whether an operation is worth a GPU. The times are rough estimates, which a Route corrects by those that it sees.
#pragma once

#include "hjb/backend/cuda.hpp"

namespace hjb {

/// Of one call, in seconds.
struct Times {
  double cpu, gpu;
  double compile;     // of its kernels, if they are not in the cache
  double upload = 0;  // of a table that is not yet on the GPU
};

/// The two processors.
struct Speeds {
  int threads = 1;
  double core = 1.5e10;   // multiply-adds, or nodes of a program, a second
  GpuShape gpu{132, 64};  // the best case, an H100, until the card is known
};

/// `entries` sums of products over `samples` rows, each made by `nodes` nodes from a program of `program_nodes`.
struct GramWork {
  double samples, entries, nodes, program_nodes;
};

struct RolloutWork {
  double runs, mean_steps, most_steps;
  double forward_nodes, back_nodes;  // of a step; no nodes back without costates
  double kept_numbers;
};

/// Between the host and a GPU.
double copy_seconds(double numbers);

Times estimate(const GramWork& work, const Speeds& speeds);
Times estimate(const RolloutWork& work, const Speeds& speeds);
Times estimate_solve(double unknowns, const Speeds& speeds);

/// The choice for the calls of one operation. As in renting skis, it pays for setting the GPU up once the calls on the
/// CPU have lost as much as that costs.
class Route {
 public:
  enum class Choice {
    cpu,
    gpu_when_ready,  // compile in the background, and use the CPU until then
    gpu,             // this call alone repays the wait
  };

  /// What the GPU would save, which may be negative.
  double saving(const Times& times) const { return cpu_factor_ * times.cpu - gpu_factor_ * times.gpu; }
  Choice choose(const Times& times);

  void record_cpu(const Times& times, double seconds);
  void record_gpu(const Times& times, double seconds);

 private:
  double cpu_factor_ = 1, gpu_factor_ = 1;  // of the times seen over their estimates
  double lost_seconds_ = 0;
  bool has_used_gpu_ = false;
};

}  // namespace hjb
