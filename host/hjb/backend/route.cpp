#include "hjb/backend/route.hpp"

#include <algorithm>
#include <cmath>

#include "hjb/backend/cpu/simd.hpp"

namespace hjb {
namespace {

constexpr double kGpuHertz = 1.5e9;
constexpr double kCallSeconds = 1e-4;  // a launch, and its small copies
constexpr double kWarp = 32;
constexpr double kNodesPerInstruction = 2;     // a product and a sum make one multiply-add
constexpr double kInstructionCycles = 6;       // of a warp that has no other to hide its latency
constexpr double kLeastLoss = 0.03;            // in seconds, before a kernel is worth asking for
constexpr double kShortestTellingCall = 1e-3;  // in seconds

double compile_seconds(double nodes) { return 0.3 + 1.5e-4 * nodes; }

/// About half the peak.
double multiply_adds_a_second(GpuShape gpu) { return gpu.multiprocessors * gpu.fp64_lanes * kGpuHertz / 2; }

/// Moves a factor halfway, on a logarithmic scale, to what a call showed.
void correct(double& factor, double estimated, double seen) {
  if (estimated > 0 && seen > 0) factor = std::sqrt(factor * seen / estimated);
}

}  // namespace

double copy_seconds(double numbers) { return numbers * sizeof(double) / 7e9; }

Times estimate(const GramWork& work, const Speeds& speeds) {
  const double multiply_adds = work.samples * (work.entries + work.nodes);
  return {multiply_adds / (speeds.core * speeds.threads),
          kCallSeconds + multiply_adds / multiply_adds_a_second(speeds.gpu) + copy_seconds(work.entries),
          compile_seconds(work.program_nodes)};
}

// On the GPU a thread is a run, so a batch takes as long as its longest run, however few runs there are.
Times estimate(const RolloutWork& work, const Speeds& speeds) {
  const double threads = std::clamp<double>(std::ceil(work.runs / cpu::kLaneGroup), 1, speeds.threads);
  const double nodes = work.forward_nodes + work.back_nodes;
  const double cpu = (work.runs * work.mean_steps * nodes + 30 * work.kept_numbers) / (speeds.core * threads);

  const double warps_in_turn = std::ceil(work.runs / kWarp / speeds.gpu.multiprocessors);
  const double cycles = std::max(kInstructionCycles, warps_in_turn * kWarp / speeds.gpu.fp64_lanes);
  const double gpu_nodes = nodes + (work.kept_numbers > 0 ? work.forward_nodes : 0);  // paths take a second pass
  const double kernels = work.most_steps * gpu_nodes / kNodesPerInstruction * cycles / kGpuHertz;
  return {cpu, kCallSeconds + kernels + 3 * copy_seconds(work.kept_numbers), compile_seconds(nodes)};
}

Times estimate_solve(double unknowns, const Speeds& speeds) {
  constexpr double kSolverStartSeconds = 0.2, kColumnSeconds = 2e-6;
  const double multiply_adds = unknowns * unknowns * unknowns / 6;
  return {multiply_adds / (speeds.core * speeds.threads),
          kCallSeconds + kColumnSeconds * unknowns + 2 * multiply_adds / multiply_adds_a_second(speeds.gpu) +
              copy_seconds(unknowns * unknowns),
          0, kSolverStartSeconds};
}

Route::Choice Route::choose(const Times& times) {
  const double saved = saving(times);
  if (saved <= 0) return Choice::cpu;
  if (saved > kLeastLoss + times.compile + times.upload) return Choice::gpu;
  lost_seconds_ += saved;
  return has_used_gpu_ || lost_seconds_ > kLeastLoss + times.upload ? Choice::gpu_when_ready : Choice::cpu;
}

// A tiny call is all overhead. Its factor would send larger calls to the GPU, where nothing would correct it.
void Route::record_cpu(const Times& times, double seconds) {
  if (times.cpu > kShortestTellingCall) correct(cpu_factor_, times.cpu, seconds);
}

// The first call also compiles, uploads and checks.
void Route::record_gpu(const Times& times, double seconds) {
  if (has_used_gpu_) correct(gpu_factor_, times.gpu, seconds);
  has_used_gpu_ = true;
}

}  // namespace hjb
