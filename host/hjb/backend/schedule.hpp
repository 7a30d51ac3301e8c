// A Program as the coarser steps from which the CPU and the GPU make code, with a place for each value.
#pragma once

#include <vector>

#include "hjb/expression/program.hpp"

namespace hjb::lowered {

inline constexpr int kNoValue = -1;

/// The value `a`, times the value `b` if there is one. Where only one of them is a scalar, it is `b`.
struct Term {
  int a;
  int b = kNoValue;
  bool negative = false;
};

struct Step {
  enum class Kind {
    operation,  // `op` of the `a` of each term
    sum,        // of the terms
    matrix,     // a sum for each result, one after another, all of the same values `a` and with scalars for `b`
  };

  Kind kind;
  Op op;
  std::vector<int> results;
  std::vector<Term> terms;
};

struct Place {
  enum class Kind { slot, output, scalar };

  Kind kind = Kind::slot;
  int number = -1;
};

struct Schedule {
  std::vector<Step> steps;
  std::vector<Place> places;  // by value. A step may write a slot that it is the last to read.
  std::vector<Node> scalars;  // what depends on no input, as the nodes of a program
  int inputs = 0;
  int slots = 0;  // the inputs come first
};

// The passes that make a schedule, in order. Only the first and the last are needed.

/// A step for each tree of sums and products, and for each other operation.
Schedule fuse(const Program& program);

/// Turns sums that weigh the same values into matrix products, which load each value once for 2 to `most_rows` sums.
void find_matrices(Schedule& schedule, size_t most_rows);

/// Puts the steps for which `is_compiled` holds next to each other, where their operands allow it.
void gather_compiled_steps(Schedule& schedule, bool (*is_compiled)(const Step&));

void assign_slots(Schedule& schedule);

/// Calls `visit` with each value that `step` reads, once a reading.
void for_each_operand(const Step& step, auto visit) {
  for (const Term& term : step.terms) {
    visit(term.a);
    if (term.b != kNoValue) visit(term.b);
  }
}

}  // namespace hjb::lowered
