// Runs a recurrence, a thread a run. The generated source defines kY, the size of y, and the program `step`.
#pragma once

namespace hjb::gpu {

extern "C" __global__ void run_forward(Runs runs, Trail trail) {
  const Long run = Long{blockIdx.x} * blockDim.x + threadIdx.x;
  if (run >= runs.count) return;
  Long point = trail.points ? trail.offsets[run] : 0;
  const Long end_point = trail.points ? trail.offsets[run + 1] : 0;

  double y[kY + 1] = {};  // the outcome comes last
  for (int i = 0; i < kY; ++i) y[i] = runs.starts[run * kY + i];
  int steps = 0;
  for (;; ++steps) {
    if (point < end_point && steps % trail.every == 0) {
      for (int i = 0; i < kY; ++i) trail.points[point * kY + i] = y[i];
      ++point;
    }
    if (y[kY] != 0 || steps == runs.max_steps) break;
    double next[kY + 1];
    step([&](int i) { return y[i]; }, [&](int i, double value) { next[i] = value; });
    for (int i = 0; i <= kY; ++i) y[i] = next[i];
  }
  for (int i = 0; i <= kY; ++i) runs.ends[run * (kY + 1) + i] = y[i];
  runs.steps[run] = steps;
}

}  // namespace hjb::gpu
