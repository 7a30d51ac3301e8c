// Compiled once for each instruction set, with HJB_SIMD naming the table that it defines. It must call no inline
// function that other files share: the linker could keep this file's copy, with instructions that the CPU lacks.
#include "hjb/backend/cpu/simd.hpp"

#include <cmath>
#include <utility>

#include "hjb/base/philox.hpp"

// glibc has vector forms of these, but declares them only under -ffast-math, which would break NaN and infinity.
#if defined(__AVX2__) && !defined(__clang__) && __GLIBC_PREREQ(2, 35)
#define HJB_VECTOR extern "C" [[gnu::simd("notinbranch")]] double
HJB_VECTOR exp(double) noexcept, expm1(double) noexcept, log(double) noexcept, log1p(double) noexcept;
HJB_VECTOR sin(double) noexcept, cos(double) noexcept, tan(double) noexcept;
HJB_VECTOR asin(double) noexcept, acos(double) noexcept, atan(double) noexcept;
HJB_VECTOR sinh(double) noexcept, cosh(double) noexcept, tanh(double) noexcept;
HJB_VECTOR pow(double, double) noexcept, atan2(double, double) noexcept;
#endif

namespace hjb::cpu {
namespace {

// A tile's sums, one operand of each of its rows and one of a column fill the vector registers.
#if defined(__AVX512F__)
constexpr int kWidth = 8, kRows = 5, kColumns = 5;
constexpr const char* kName = "AVX-512";
#elif defined(__AVX2__)
constexpr int kWidth = 4, kRows = 4, kColumns = 3;
constexpr const char* kName = "AVX2";
#else
constexpr int kWidth = 2, kRows = 3, kColumns = 4;
constexpr const char* kName = "portable SIMD";
#endif

using Pack [[gnu::vector_size(kWidth * sizeof(double)), gnu::may_alias]] = double;
constexpr std::ptrdiff_t kPacks = kLanes / kWidth;  // of a slot
constexpr std::ptrdiff_t kTilePacks = (kRows * kColumns + kWidth - 1) / kWidth;

const Pack* packs(const double* values) { return reinterpret_cast<const Pack*>(values); }
Pack* packs(double* values) { return reinterpret_cast<Pack*>(values); }

const Summand* sum(const Instruction& counts, const Summand* next, const double* slots, double* result) {
  Pack total[kPacks] = {};
  for (const Summand* end = next + counts.a; next != end; ++next)
    for (int p = 0; p < kPacks; ++p) total[p] += packs(slots + next->a)[p] * packs(slots + next->b)[p];
  for (const Summand* end = next + counts.b; next != end; ++next)
    for (int p = 0; p < kPacks; ++p) total[p] -= packs(slots + next->a)[p] * packs(slots + next->b)[p];
  for (const Summand* end = next + counts.c; next != end; ++next)
    for (int p = 0; p < kPacks; ++p) total[p] += packs(slots + next->a)[p] * next->scale;
  for (int p = 0; p < kPacks; ++p) packs(result)[p] = total[p];
  return next;
}

template <class Operation>
void for_lanes(const Instruction& in, const double* slots, double* result, Operation operation) {
  const double *a = slots + in.a, *b = slots + in.b, *c = slots + in.c;
#pragma omp simd
  for (int lane = 0; lane < kLanes; ++lane) result[lane] = operation(a[lane], b[lane], c[lane]);
}

[[gnu::flatten]] void run(const Instruction* first, const Instruction* last, const Summand* summands, double* slots,
                          double* outputs) {
  for (const Instruction* in = first; in != last; ++in) {
    double* const result = (in->is_output ? outputs : slots) + in->result;
    if (in->op == Op::add) {
      summands = sum(*in, summands, slots, result);
      continue;
    }
    switch (in->op) {
#define HJB_CASE(name, arity, value)                                                                           \
  case Op::name:                                                                                               \
    for_lanes(*in, slots, result,                                                                              \
              [](double a, [[maybe_unused]] double b, [[maybe_unused]] double c) -> double { return value; }); \
    break;
      HJB_OPERATIONS(HJB_CASE)
#undef HJB_CASE
      default: break;
    }
  }
}

void load(const double* columns, std::ptrdiff_t stride, int fields, double* slots) {
  for (int field = 0; field < fields; ++field, columns += stride, slots += kLanes)
    for (std::ptrdiff_t p = 0; p < kPacks; ++p) {
      __builtin_prefetch(columns + p * kWidth + 2 * kLanes, 0, 2);
      __builtin_memcpy(packs(slots) + p, columns + p * kWidth, sizeof(Pack));
    }
}

[[gnu::flatten]] void draw(std::uint64_t seed, std::uint64_t first, int fields, double* slots) {
  for (unsigned group = 0; 4 * group < static_cast<unsigned>(fields); ++group, slots += 4 * kLanes)
    for (int lane = 0; lane < kLanes; ++lane)
      for (unsigned k = 0; k < 4; ++k) slots[k * kLanes + lane] = uniform(seed, first + lane, group << 2 | k);
}

void add_weighted(const double* weights, const double* values, int count, double* sums) {
  for (std::ptrdiff_t slot = 0; slot < count * kPacks; slot += kPacks)
    for (int p = 0; p < kPacks; ++p) packs(sums)[slot + p] += packs(weights)[p] * packs(values)[slot + p];
}

/// With kCount = kWidth: the pack whose lane k is the sum of the lanes of values[k].
template <int kCount, int... kLane>
Pack fold(const Pack* values, std::integer_sequence<int, kLane...> lanes) {
  if constexpr (kCount == 1) {
    return values[0];
  } else {
    const Pack low = fold<kCount / 2>(values, lanes), high = fold<kCount / 2>(values + kCount / 2, lanes);
    return __builtin_shufflevector(low, high, (2 * kLane)...) + __builtin_shufflevector(low, high, (2 * kLane + 1)...);
  }
}

// Samples run along the lanes, as the interpreter leaves them, so nothing is transposed. A step loads kRows packs from
// L1 and kColumns from L2 for kRows * kColumns multiply-adds.
[[gnu::flatten]] void multiply(const double* r, int blocks, std::ptrdiff_t stride, const Tile* first, const Tile* last,
                               double* sums) {
  for (const Tile* tile = first; tile != last; ++tile, sums += kTilePacks * kWidth) {
    Pack total[kTilePacks * kWidth] = {};
    for (int block = 0; block < blocks; ++block) {
      const Pack* rows = packs(r + block * stride + tile->row * kLanes);
      const Pack* columns = packs(r + block * stride + tile->column * kLanes);
#pragma GCC unroll 1
      for (int p = 0; p < kPacks; ++p) {
#pragma GCC unroll 8
        for (int j = 0; j < kColumns; ++j) {
#pragma GCC unroll 8
          for (int i = 0; i < kRows; ++i) total[i * kColumns + j] += rows[i * kPacks + p] * columns[j * kPacks + p];
        }
      }
    }
#pragma GCC unroll 8
    for (std::ptrdiff_t k = 0; k < kTilePacks; ++k)
      packs(sums)[k] += fold<kWidth>(total + k * kWidth, std::make_integer_sequence<int, kWidth>());
  }
}

}  // namespace

const Simd HJB_SIMD{kName, kRows, kColumns, kTilePacks * kWidth, 2 * kWidth, run, load, draw, add_weighted, multiply};

}  // namespace hjb::cpu
