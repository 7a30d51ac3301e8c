// The state of a recurrence in kLanes lanes. Entries that a step merely copies cost nothing: a delay line is a ring,
// and an entry that is held stays where it is.
#pragma once

#include "hjb/backend/cpu/lane_program.hpp"

namespace hjb::cpu {

/// What a step does to each entry of its state, and the program for the rest of it.
struct LaneStep {
  /// Entries of which the first is computed, and each other takes the value of the one before it.
  using DelayLine = std::vector<int>;

  /// The state is the `size` inputs from `first_input` on, and its next value is the first `size` outputs.
  LaneStep(const Program& step, int first_input, int size, const Simd& simd);

  int first_input, size;
  std::vector<DelayLine> lines;  // most are of one entry; an entry that is in none is held
  std::vector<bool> is_read;     // by input, of `program`
  LaneProgram program;           // gives the first entry of each line, then the step's outputs after the state
};

/// One thread's lanes.
class LaneState {
 public:
  /// `slots` come from `step.program.bind`.
  LaneState(const LaneStep& step, Buffer slots);

  /// The lanes of an entry of the state, until the next step.
  double* entry(int number) {
    const Location& at = locations_[number];
    if (at.ring < 0) return input(step_.first_input + number);
    const Ring& ring = rings_[at.ring];
    const int row = ring.head + at.lag;
    return ring_rows_.data() + (ring.first_row + (row < ring.length ? row : row - ring.length)) * kLanes;
  }

  /// The lanes of an input that is not part of the state.
  double* input(int number) { return slots_.data() + number * kLanes; }
  /// The lanes of the last step's first output after the state.
  const double* outcomes() const { return outputs_.data() + std::ssize(step_.lines) * kLanes; }

  void set_lane(Index lane, const auto& values) {
    for (int number = 0; number < step_.size; ++number) entry(number)[lane] = values(number);
  }

  /// Takes a step in the first `lanes` lanes. The others are left undefined.
  void advance(Index lanes);

 private:
  struct Ring {
    int first_row, length;
    int head = 0;  // the row, from the first, of the line's first entry
  };
  struct Location {
    int ring = -1;  // or none: the entry then lies in its input's slot
    int lag = 0;
  };

  const LaneStep& step_;
  Buffer slots_, outputs_, ring_rows_;
  std::vector<Ring> rings_;
  std::vector<Location> locations_;
  std::vector<int> taps_;  // the entries in rings that the program reads
};

}  // namespace hjb::cpu
