// Takes the place of kernels/device/intrinsics.cuh, so that a host compiler can build a generated kernel and the CPU
// can run it. Each thread is a fibre. A warp runs as far as it can before the next one starts, which exposes a missing
// barrier, and shared memory starts as NaN. A kernel that breaks one of CUDA's rules aborts.
#pragma once

#include <ucontext.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

#define __global__
#define __device__
#define __constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)

// <cmath> would triple the time to compile.
extern "C" {
double rint(double), fabs(double), sqrt(double), exp(double), expm1(double), log(double), log1p(double);
double sin(double), cos(double), tan(double), asin(double), acos(double), atan(double);
double sinh(double), cosh(double), tanh(double), pow(double, double), atan2(double, double);
double fma(double, double, double);
}

struct alignas(16) double2 {
  double x, y;
};

static struct {
  unsigned x;
} threadIdx, blockIdx, blockDim, gridDim;

namespace shim {

constexpr unsigned kWarp = 32, kMostThreads = 1024, kStackBytes = 1 << 22;

enum class Wait { warp, block, done };

struct Thread {
  ucontext_t context;
  char* stack;
  Wait wait;
  unsigned exchanges;
  double offered[2][6];  // two sets, because a lane goes on to its next exchange before the others have read
};

static Thread threads[kMostThreads];
static ucontext_t scheduler;
static double* shared;
static void (*body)();
static void** arguments;

static void require(bool condition, const char* rule) {
  if (!condition) std::fprintf(stderr, "kernel broke a rule: %s\n", rule), std::abort();
}

static void yield(Wait wait) {
  threads[threadIdx.x].wait = wait;
  swapcontext(&threads[threadIdx.x].context, &scheduler);
}

/// Offers operands to the warp. Returns a function that gives operand number `k` of any `lane`.
static auto exchange(auto... operands) {
  Thread& own = threads[threadIdx.x];
  const unsigned set = own.exchanges++ % 2, first = threadIdx.x / kWarp * kWarp;
  int count = 0;
  ((own.offered[set][count++] = operands), ...);
  yield(Wait::warp);
  return [=](unsigned lane, unsigned k) { return threads[first + lane].offered[set][k]; };
}

/// Until its lanes reach a barrier or end.
static Wait run_warp(unsigned first) {
  do {
    for (threadIdx.x = first; threadIdx.x < first + kWarp; ++threadIdx.x) {
      swapcontext(&scheduler, &threads[threadIdx.x].context);
      require(threads[threadIdx.x].wait == threads[first].wait, "a warp's lanes wait together");
    }
  } while (threads[first].wait == Wait::warp);
  return threads[first].wait;
}

static void run_block() {
  for (unsigned number = 0; number < blockDim.x; ++number) {
    Thread& thread = threads[number];
    if (!thread.stack) thread.stack = static_cast<char*>(std::malloc(kStackBytes));
    getcontext(&thread.context);
    thread.context.uc_stack = {thread.stack, 0, kStackBytes};
    thread.exchanges = 0;
    makecontext(&thread.context, [] { body(), yield(Wait::done); }, 0);
  }
  do {
    for (unsigned first = 0; first < blockDim.x; first += kWarp)
      require(run_warp(first) == threads[0].wait, "all of a block's threads reach each barrier");
  } while (threads[0].wait == Wait::block);
}

static void run_grid(unsigned blocks, unsigned block_threads, unsigned shared_bytes) {
  require(blocks > 0 && block_threads % kWarp == 0 && block_threads <= kMostThreads, "a grid has whole warps");
  constexpr unsigned kFence = 4096;
  const unsigned size = shared_bytes / sizeof(double);
  shared = new double[size + kFence];
  gridDim.x = blocks, blockDim.x = block_threads;
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    for (unsigned k = 0; k < size + kFence; ++k) shared[k] = __builtin_nan("");
    run_block();
    for (unsigned k = size; k < size + kFence; ++k) require(shared[k] != shared[k], "shared memory has an end");
  }
  delete[] shared;
}

template <class... Parameters>
static void call(void (*kernel)(Parameters...)) {
  [&]<size_t... K>(std::index_sequence<K...>) {
    kernel(*static_cast<Parameters*>(arguments[K])...);
  }(std::index_sequence_for<Parameters...>());
}

}  // namespace shim

/// Exports a kernel as `launch`, which takes its arguments as cudaLaunchKernel does.
#define SHIM_EXPORT(kernel)                                                                            \
  extern "C" void launch(unsigned blocks, unsigned threads, void** arguments, unsigned shared_bytes) { \
    shim::body = [] { shim::call(kernel); };                                                           \
    shim::arguments = arguments;                                                                       \
    shim::run_grid(blocks, threads, shared_bytes);                                                     \
  }

static void __syncthreads() { shim::yield(shim::Wait::block); }

namespace hjb::gpu {

static double* shared_memory() { return shim::shared; }

// The fragments are those of the PTX manual's sections on mma with .f64, where lane 4 g + t has groupID g and
// threadID_in_group t.

/// A lane holds a_i = A(g + 8 (i % 2), t + 4 (i / 2)), b_i = B(t + 4 i, g) and d_i = D(g + 8 (i / 2), 2 t + i % 2).
static void mma_m16n8k8(double (&d)[4], double a0, double a1, double a2, double a3, double b0, double b1) {
  const auto operand = shim::exchange(a0, a1, a2, a3, b0, b1);
  const auto a = [&](unsigned row, unsigned k) { return operand(4 * (row % 8) + k % 4, row / 8 + 2 * (k / 4)); };
  const auto b = [&](unsigned k, unsigned column) { return operand(4 * column + k % 4, 4 + k / 4); };
  const unsigned g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
  for (unsigned i = 0; i < 4; ++i)
    for (unsigned k = 0; k < 8; ++k) d[i] += a(g + 8 * (i / 2), k) * b(k, 2 * t + i % 2);
}

/// A lane holds a = A(g, t), b = B(t, g) and d_i = D(g, 2 t + i).
static void mma_m8n8k4(double& d0, double& d1, double a, double b) {
  const auto operand = shim::exchange(a, b);
  const unsigned g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
  for (unsigned k = 0; k < 4; ++k) {
    d0 += operand(4 * g + k, 0) * operand(4 * (2 * t) + k, 1);
    d1 += operand(4 * g + k, 0) * operand(4 * (2 * t + 1) + k, 1);
  }
}

}  // namespace hjb::gpu
