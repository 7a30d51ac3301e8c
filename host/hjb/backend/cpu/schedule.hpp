// A Program as the coarser steps that suit a CPU, with a place for each value.
#pragma once

#include <vector>

#include "hjb/expression/program.hpp"

namespace hjb::cpu {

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
  int slots = 0;              // the inputs come first
};

/// Steps for which `is_compiled` holds are put next to each other where their operands allow it.
Schedule make_schedule(const Program& program, bool (*is_compiled)(const Step&));

/// Calls `visit` with each value that `step` reads, once a reading.
void for_each_operand(const Step& step, auto visit) {
  for (const Term& term : step.terms) {
    visit(term.a);
    if (term.b != kNoValue) visit(term.b);
  }
}

}  // namespace hjb::cpu
