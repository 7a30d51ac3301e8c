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
HJB_VECTOR sinh(double) noexcept, cosh(double) noexcept;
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
using FloatPack [[gnu::vector_size(sizeof(Pack)), gnu::may_alias]] = float;
using HalfPack [[gnu::vector_size(sizeof(Pack) / 2), gnu::may_alias]] = float;
constexpr std::ptrdiff_t kPacks = kLanes / kWidth;  // of a slot
constexpr int kGroupPacks = kLaneGroup / kWidth;
constexpr std::ptrdiff_t kTilePacks = (kRows * kColumns + kWidth - 1) / kWidth;

const Pack* packs(const double* values) { return reinterpret_cast<const Pack*>(values); }
Pack* packs(double* values) { return reinterpret_cast<Pack*>(values); }

template <int kCount>
void sum_packs(const Instruction& counts, const Summand* next, const double* slots, double* result) {
  Pack total[kCount] = {};
  for (const Summand* end = next + counts.a; next != end; ++next)
    for (int p = 0; p < kCount; ++p) total[p] += packs(slots + next->a)[p] * packs(slots + next->b)[p];
  for (const Summand* end = next + counts.b; next != end; ++next)
    for (int p = 0; p < kCount; ++p) total[p] -= packs(slots + next->a)[p] * packs(slots + next->b)[p];
  for (const Summand* end = next + counts.c; next != end; ++next)
    for (int p = 0; p < kCount; ++p) total[p] += packs(slots + next->a)[p] * next->scale;
  for (int p = 0; p < kCount; ++p) packs(result)[p] = total[p];
}

void sum(const Instruction& counts, const Summand* summands, const double* slots, double* result,
         std::ptrdiff_t lanes) {
  switch (lanes / kLaneGroup) {
    case 1: return sum_packs<kGroupPacks>(counts, summands, slots, result);
    case 2: return sum_packs<2 * kGroupPacks>(counts, summands, slots, result);
    case 3: return sum_packs<3 * kGroupPacks>(counts, summands, slots, result);
    default: return sum_packs<kPacks>(counts, summands, slots, result);
  }
}

/// A column takes kCount loads of its slot and kHeight of its weights, for kCount * kHeight multiply-adds.
template <int kHeight, int kCount>
void matrix_packs(int columns, const int* places, const double* weights, double* slots) {
  Pack total[kHeight][kCount] = {};
  for (int column = 0; column < columns; ++column, weights += kHeight) {
    const Pack* values = packs(slots + places[kHeight + column]);
#pragma GCC unroll 8
    for (int row = 0; row < kHeight; ++row) {
#pragma GCC unroll 8
      for (int p = 0; p < kCount; ++p) total[row][p] += values[p] * weights[row];
    }
  }
#pragma GCC unroll 8
  for (int row = 0; row < kHeight; ++row) {
#pragma GCC unroll 8
    for (int p = 0; p < kCount; ++p) packs(slots + places[row])[p] = total[row][p];
  }
}

/// Takes as many packs at a time as leave their sums in registers, but leaves no single pack for last.
template <int kHeight, int kCount = (kRows * kColumns / kHeight < 4 ? kRows * kColumns / kHeight : 4)>
void matrix_rows(int columns, const int* places, const double* weights, double* slots, std::ptrdiff_t count) {
  for (; count >= kCount && (count != kCount + 1 || kCount <= 2); count -= kCount) {
    matrix_packs<kHeight, kCount>(columns, places, weights, slots);
    slots += std::ptrdiff_t{kCount} * kWidth;
  }
  if constexpr (kCount > 1) matrix_rows<kHeight, kCount - 1>(columns, places, weights, slots, count);
}

template <int kHeight = kMostMatrixRows>
void matrix(const Instruction& shape, const int* places, const double* weights, double* slots, std::ptrdiff_t lanes) {
  if constexpr (kHeight > 2)
    if (shape.a < kHeight) return matrix<kHeight - 1>(shape, places, weights, slots, lanes);
  matrix_rows<kHeight>(shape.b, places, weights, slots, lanes / kWidth);
}

template <class Operation>
void for_lanes(const Instruction& in, const double* slots, double* result, std::ptrdiff_t lanes, Operation operation) {
  const double *a = slots + in.a, *b = slots + in.b, *c = slots + in.c;
  for (std::ptrdiff_t first = 0; first < lanes; first += kLaneGroup) {
#pragma omp simd
    for (int k = 0; k < kLaneGroup; ++k) result[first + k] = operation(a[first + k], b[first + k], c[first + k]);
  }
}

/// tanh |x| = t / (t + 2), where t = expm1(2 |x|) = 2^k expm1(r) + (2^k - 1) and |r| <= ln(2) / 2. It is good to 4
/// units in the last place. Controllers are full of tanh, and glibc's vector form, which reads a table, is slower.
Pack tanh_pack(Pack x) {
  using Bits [[gnu::vector_size(sizeof(Pack))]] = std::uint64_t;
  constexpr double kSaturated = 20;
  // NOLINTNEXTLINE(modernize-use-std-numbers): k times the first part is exact
  constexpr double kLn2High = 0x1.62e42feep-1, kLn2Low = 0x1.a39ef35793c76p-33;
  constexpr double kRounder = 0x1.8p52 + 1023;  // adding it leaves the exponent of 2^k in the lowest bits
  const Bits sign = reinterpret_cast<Bits>(x) & std::uint64_t{1} << 63;
  const Pack size = reinterpret_cast<Pack>(reinterpret_cast<Bits>(x) ^ sign);
  const Pack twice = 2 * (size > kSaturated ? Pack{} + kSaturated : size);
  const Pack rounded = twice * (1 / (kLn2High + kLn2Low)) + kRounder;
  const Pack k = rounded - kRounder;
  const Pack r = twice - k * kLn2High - k * kLn2Low;

  // (expm1(r) - r) / r^2 by Taylor's series, with its even and odd powers as two short chains.
  const Pack r2 = r * r;
  Pack even = {}, odd = {};
  double factorial = 6'227'020'800;  // of 13
#pragma GCC unroll 6
  for (int n = 13; n > 1; n -= 2) {
    odd = n == 13 ? Pack{} + 1 / factorial : odd * r2 + 1 / factorial;
    even = n == 13 ? Pack{} + n / factorial : even * r2 + n / factorial;
    factorial /= n * (n - 1);
  }
  const Pack power = reinterpret_cast<Pack>(reinterpret_cast<Bits>(rounded) << 52);
  const Pack t = power * (r + r2 * (even + r * odd)) + (power - 1);
  return reinterpret_cast<Pack>(reinterpret_cast<Bits>(t / (t + 2)) | sign);
}

void operate(const Instruction& in, const double* slots, double* result, std::ptrdiff_t lanes) {
  if (in.op == Op::tanh) {
    for (std::ptrdiff_t p = 0; p < lanes / kWidth; ++p) packs(result)[p] = tanh_pack(packs(slots + in.a)[p]);
    return;
  }
  switch (in.op) {
#define HJB_CASE(name, arity, value)                                                                           \
  case Op::name:                                                                                               \
    for_lanes(in, slots, result, lanes,                                                                        \
              [](double a, [[maybe_unused]] double b, [[maybe_unused]] double c) -> double { return value; }); \
    break;
    HJB_OPERATIONS(HJB_CASE)
#undef HJB_CASE
    default: break;
  }
}

[[gnu::flatten]] void run(const Code& code, double* slots, double* outputs, std::ptrdiff_t lanes) {
  Code next = code;
  for (const Instruction* in = code.first; in != code.last; ++in) {
    double* const result = (in->is_output ? outputs : slots) + in->result;
    switch (in->kind) {
      case Instruction::Kind::operation: operate(*in, slots, result, lanes); break;
      case Instruction::Kind::sum:
        sum(*in, next.summands, slots, result, lanes);
        next.summands += in->a + in->b + in->c;
        break;
      case Instruction::Kind::matrix:
        matrix(*in, next.matrix_places, next.weights, slots, lanes);
        next.matrix_places += in->a + in->b;
        next.weights += std::ptrdiff_t{in->a} * in->b;
        break;
      case Instruction::Kind::routine: (*next.routines++)(slots, outputs, code.routine_scalars, lanes); break;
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

void narrow(const double* slots, int count, double* halves) {
  for (int slot = 0; slot < count; ++slot, slots += kLanes, halves += kLanes)
    for (int p = 0; p < kPacks; ++p)
      reinterpret_cast<HalfPack*>(halves)[p] = __builtin_convertvector(packs(slots)[p], HalfPack);
}

/// Adds the halves of a pack of floats.
template <int... kLane>
Pack as_doubles(FloatPack floats, std::integer_sequence<int, kLane...>) {
  return Pack{floats[kLane] + floats[kWidth + kLane]...};
}
Pack as_doubles(Pack doubles, auto) { return doubles; }

/// The pack in which the lanes k, k + kCount, ... add up to the sum of the lanes of values[k].
template <int kCount, class Lanes, int... kLane>
Lanes fold(const Lanes* values, std::integer_sequence<int, kLane...> lanes) {
  if constexpr (kCount == 1) {
    return values[0];
  } else {
    const Lanes low = fold<kCount / 2>(values, lanes), high = fold<kCount / 2>(values + kCount / 2, lanes);
    // Stretches of kCount / 2 lanes come by turns from each pack, which takes the cheapest shuffles.
    constexpr int kHalf = kCount / 2, kSkip = sizeof...(kLane) - kHalf;
    return __builtin_shufflevector(low, high, (kLane / kHalf % 2 * kSkip + kLane)...) +
           __builtin_shufflevector(low, high, (kLane / kHalf % 2 * kSkip + kLane + kHalf)...);
  }
}

// Samples run along the lanes, as the interpreter leaves them, so nothing is transposed. A step loads kRows packs from
// L1 and kColumns from L2 for kRows * kColumns multiply-adds.
template <class Lanes>
[[gnu::flatten]] void multiply(const double* r, int blocks, std::ptrdiff_t stride, const Tile* first, const Tile* last,
                               double* sums) {
  constexpr auto kAllLanes = std::make_integer_sequence<int, sizeof(Lanes) / sizeof(Lanes{}[0])>();
  for (const Tile* tile = first; tile != last; ++tile, sums += kTilePacks * kWidth) {
    Lanes total[kTilePacks * kWidth] = {};
    for (int block = 0; block < blocks; ++block) {
      const auto* rows = reinterpret_cast<const Lanes*>(r + block * stride + tile->row * kLanes);
      const auto* columns = reinterpret_cast<const Lanes*>(r + block * stride + tile->column * kLanes);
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
      packs(sums)[k] +=
          as_doubles(fold<kWidth>(total + k * kWidth, kAllLanes), std::make_integer_sequence<int, kWidth>());
  }
}

}  // namespace

const Simd HJB_SIMD{.name = kName,
                    .has_avx2 = kWidth >= 4,
                    .tile_rows = kRows,
                    .tile_columns = kColumns,
                    .tile_size = kTilePacks * kWidth,
                    .panel_blocks = 2 * kWidth,
                    .run = run,
                    .load = load,
                    .draw = draw,
                    .add_weighted = add_weighted,
                    .narrow = narrow,
                    .multiply = multiply<Pack>,
                    .multiply_floats = multiply<FloatPack>};

}  // namespace hjb::cpu
