// A long program as several short ones. A compiler's time grows faster than the length of a function, so these compile
// sooner than the whole.
#pragma once

#include "hjb/expression/program.hpp"

namespace hjb::gpu {

/// Values pass from piece to piece through an array of slots.
struct Piece {
  struct Target {
    bool is_slot;  // else an output of the whole
    int number;
  };

  Program program;              // its input k is slot k; it never writes a slot that it reads
  std::vector<Target> targets;  // of its outputs
};

struct Pieces {
  std::vector<Piece> list;
  int slots = 0;  // the first ones start as the inputs of the whole
};

/// Each piece does the work of `length` consecutive nodes.
Pieces cut(const Program& whole, int length);

}  // namespace hjb::gpu
