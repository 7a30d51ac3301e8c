// A Program, lowered for the SIMD interpreter, which evaluates it for kLanes samples at a time.
#pragma once

#include <vector>

#include "hjb/backend/cpu/simd.hpp"
#include "hjb/base/matrix.hpp"
#include "hjb/expression/program.hpp"

namespace hjb::cpu {

/// Zeroed doubles, aligned for any vector instruction.
class Buffer {
 public:
  explicit Buffer(Index size = 0) : lines_(size / 8 + 1) {}

  double* data() { return lines_.front().values; }
  const double* data() const { return lines_.front().values; }

 private:
  struct alignas(64) Line {
    double values[8];
  };
  std::vector<Line> lines_;
};

class LaneProgram {
 public:
  LaneProgram(const Program& program, const Simd& simd);

  int inputs() const { return inputs_; }
  int width() const { return width_; }
  const Simd& simd() const { return simd_; }

  /// Takes the parameters, and returns the slots for a thread to copy. Input k belongs at k * kLanes.
  Buffer bind(const Vector& parameters);

  /// Leaves output k at outputs + k * kLanes, and the inputs as they were.
  void run(Buffer& slots, double* outputs) const {
    simd_.run(code_.data(), code_.data() + code_.size(), summands_.data(), slots.data(), outputs);
  }

 private:
  friend class Lowering;

  /// A constant or a parameter, times `sign`, that belongs in a slot or in a summand's scale.
  struct Scalar {
    Node node;
    double sign;
    int place;
  };

  const Simd& simd_;
  int inputs_, width_;
  int slot_count_ = 0;
  std::vector<Instruction> code_;
  std::vector<Summand> summands_;
  std::vector<Scalar> broadcasts_, scales_;
};

}  // namespace hjb::cpu
