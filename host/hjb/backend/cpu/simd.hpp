// The CPU's inner loops. simd.cc is compiled once for each instruction set, so only plain data crosses this interface.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hjb/expression/op.hpp"

namespace hjb::cpu {

/// Each value of a program is a slot of this many samples: enough to hide the cost of interpreting an instruction.
inline constexpr std::ptrdiff_t kLanes = 32;
/// A program can run in fewer lanes, in multiples of this.
inline constexpr std::ptrdiff_t kLaneGroup = 8;
/// The sums of this many rows of a matrix, in one group of lanes, fit in AVX2's registers.
inline constexpr int kMostMatrixRows = 6;

/// A summand: the slot at `a` times the slot at `b`, or times `scale`. Places are offsets in doubles.
struct Summand {
  int a, b;
  double scale;
};

struct Instruction {
  enum class Kind : std::uint8_t {
    operation,  // `op` of the slots a, b and c
    sum,        // of the next a summands as products, less the next b as products, plus the next c scaled
    matrix,     // the next weights, a >= 2 rows by b columns, times a vector of slots
    routine,    // calls the next routine
  };

  Kind kind;
  Op op = Op::add;
  bool is_output = false;  // `result` is then a place among the outputs, not the slots
  int result = 0;
  int a = 0, b = 0, c = 0;
};

/// Machine code for some steps of a program.
using Routine = void (*)(double* slots, double* outputs, const double* scalars, std::ptrdiff_t lanes);

/// A program's instructions, and the arrays that they read in order.
struct Code {
  const Instruction *first, *last;
  const Summand* summands;
  const int* matrix_places;  // for each matrix: of its results, then of its vector
  const double* weights;     // of each matrix, column-major
  const Routine* routines;
  const double* routine_scalars;
};

/// The corner of a tile of R'R.
struct Tile {
  int row, column;
};

/// Adds each tile of R'R to `sums`. R is `blocks` blocks, `stride` apart, of one slot a column.
using Multiply = void (*)(const double* r, int blocks, std::ptrdiff_t stride, const Tile* first, const Tile* last,
                          double* sums);

struct Simd {
  const char* name;
  bool has_avx2;
  int tile_rows, tile_columns;
  int tile_size;     // doubles: a row-major tile, padded to whole vectors
  int panel_blocks;  // that repay folding a tile's sums, while a panel of 100 columns stays in L2

  void (*run)(const Code& code, double* slots, double* outputs, std::ptrdiff_t lanes);
  /// Fills `fields` slots from columns that are `stride` apart, and asks the cache for the samples that follow.
  void (*load)(const double* columns, std::ptrdiff_t stride, int fields, double* slots);
  /// Fills `fields` slots, rounded up to a multiple of 4, with the draws of consecutive samples.
  void (*draw)(std::uint64_t seed, std::uint64_t first, int fields, double* slots);
  /// sums += weights * values, for `count` slots and one slot of weights.
  void (*add_weighted)(const double* weights, const double* values, int count, double* sums);
  /// Rounds each of `count` slots to floats, which fill half a slot. The slots of `halves` are as far apart.
  void (*narrow)(const double* slots, int count, double* halves);
  /// For slots of doubles, and for slots of twice as many floats.
  Multiply multiply, multiply_floats;
};

extern const Simd kPortable, kAvx2, kAvx512;

}  // namespace hjb::cpu
