// Runs the second recurrence back along a path, a thread a run.
// The generated source defines kY and kP, the sizes of y and p, and the programs `last_back` and `step_back`.
#pragma once

namespace hjb::gpu {

/// `path` has y at every step. Each point of `kept` gets y, then p.
extern "C" __global__ void run_backward(Long runs, Trail path, Trail kept) {
  const Long run = Long{blockIdx.x} * blockDim.x + threadIdx.x;
  if (run >= runs || path.offsets[run] == path.offsets[run + 1]) return;
  const int steps = path.offsets[run + 1] - path.offsets[run] - 1;
  const double* y = path.points + (path.offsets[run] + steps) * kY;

  double p[kP];
  last_back([y](int i) { return y[i]; }, [&](int i, double value) { p[i] = value; });
  for (int k = steps;; --k) {
    if (k % kept.every == 0) {
      double* const point = kept.points + (kept.offsets[run] + k / kept.every) * (kY + kP);
      for (int i = 0; i < kY; ++i) point[i] = y[i];
      for (int i = 0; i < kP; ++i) point[kY + i] = p[i];
    }
    if (k == 0) break;
    y -= kY;
    double earlier[kP];
    step_back([y, &p](int i) { return i < kY ? y[i] : p[i - kY]; }, [&](int i, double value) { earlier[i] = value; });
    for (int i = 0; i < kP; ++i) p[i] = earlier[i];
  }
}

}  // namespace hjb::gpu
