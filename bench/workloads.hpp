// What `hjb bench` times. docs/performance.md describes each workload.
#pragma once

#include <map>

#include "hjb/backend/normal_equations.hpp"
#include "hjb/base/files.hpp"
#include "hjb/online/step_timing.hpp"

namespace hjb::bench {

/// One workload, at one size, on one back end. Compiling is left out of every other time. NaN does not apply.
struct Measurement {
  static constexpr double kNone = std::numeric_limits<double>::quiet_NaN();

  std::string workload, backend, hardware;
  Index samples = 0, unknowns = 0;
  double startup_ms = 0, compile_ms = 0;
  double sampling_ms = 0;
  bool streamed = false;  // the samples are made again in each iteration, and that time is in `assembly_ms`
  double assembly_ms = kNone, linear_solve_ms = kNone, iteration_ms = kNone;
  double solve_ms = kNone;  // from samples in memory to converged weights
  int iterations = 0;
  double tflops = kNone;  // of the assembly, counted on the entries that it needs
  double peak_bytes = 0;
  Vector linear_gain;  // of the first input, at the set point
  Vector answer;       // what back ends must agree on
};

struct Workload {
  std::vector<double> default_samples;
  /// `saved` is a file of samples from bench/baseline.py, or empty.
  Measurement (*measure)(const Context& context, Index samples, const Path& saved);
};

extern const std::map<std::string, Workload> kWorkloads;

/// The number of samples in a file that bench/baseline.py saved. Throws InputError.
Index saved_count(const Path& saved);

/// The online learner on the plant of Lee and Choi.
online::StepTiming time_online_steps();

}  // namespace hjb::bench
