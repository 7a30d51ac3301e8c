// The CPU's inner loops. simd.cc is compiled once for each instruction set, so only plain data crosses this interface.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hjb/expression/op.hpp"

namespace hjb::cpu {

/// Each value of a program is a slot of this many samples: enough to hide the cost of interpreting an instruction.
inline constexpr std::ptrdiff_t kLanes = 32;

/// A summand: the slot at `a` times the slot at `b`, or times `scale`. Places are offsets in doubles.
struct Summand {
  int a, b;
  double scale;
};

struct Instruction {
  Op op;           // `add` is a whole sum, which stays in registers
  bool is_output;  // `result` is then a place among the outputs, not the slots
  int result;
  int a, b, c;  // operands; for a sum, how many summands are products added, products subtracted, and scaled slots
};

/// The corner of a tile of R'R.
struct Tile {
  int row, column;
};

struct Simd {
  const char* name;
  int tile_rows, tile_columns;
  int tile_size;     // doubles: a row-major tile, padded to whole vectors
  int panel_blocks;  // that repay folding a tile's sums, while a panel of 100 columns stays in L2

  void (*run)(const Instruction* first, const Instruction* last, const Summand* summands, double* slots,
              double* outputs);
  /// Fills `fields` slots from columns that are `stride` apart, and asks the cache for the samples that follow.
  void (*load)(const double* columns, std::ptrdiff_t stride, int fields, double* slots);
  /// Fills `fields` slots, rounded up to a multiple of 4, with the draws of consecutive samples.
  void (*draw)(std::uint64_t seed, std::uint64_t first, int fields, double* slots);
  /// sums += weights * values, for `count` slots and one slot of weights.
  void (*add_weighted)(const double* weights, const double* values, int count, double* sums);
  /// Adds each tile of R'R to `sums`. R is `blocks` blocks, `stride` apart, of one slot a column.
  void (*multiply)(const double* r, int blocks, std::ptrdiff_t stride, const Tile* first, const Tile* last,
                   double* sums);
};

extern const Simd kPortable, kAvx2, kAvx512;

}  // namespace hjb::cpu
