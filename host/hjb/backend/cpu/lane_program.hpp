// A Program, lowered for the CPU, which evaluates it for kLanes samples at a time.
#pragma once

#include <memory>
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

  /// Leaves output k at outputs + k * kLanes, and the inputs as they were. `outputs` is aligned as a Buffer is.
  /// Only the first `lanes`, rounded up to a multiple of kLaneGroup, are evaluated; a lane's result is the same.
  void run(Buffer& slots, double* outputs, Index lanes = kLanes) const {
    const Code code{instructions_.data(),   instructions_.data() + instructions_.size(),
                    summands_.data(),       matrix_places_.data(),
                    weights_.data(),        routines_.data(),
                    routine_scalars_.data()};
    simd_.run(code, slots.data(), outputs, (lanes + kLaneGroup - 1) / kLaneGroup * kLaneGroup);
  }

 private:
  friend class Lowering;

  /// Where `bind` puts a scalar, times `sign`.
  struct Binding {
    int scalar;
    int place;
    double sign = 1;
  };

  const Simd& simd_;
  int inputs_, width_;
  int slot_count_ = 0;

  // The arrays of a Code.
  std::vector<Instruction> instructions_;
  std::vector<Summand> summands_;
  std::vector<int> matrix_places_;
  std::vector<double> weights_;
  std::vector<Routine> routines_;
  Buffer routine_scalars_;
  std::shared_ptr<const void> machine_code_;

  std::vector<Node> scalars_;
  std::vector<Binding> to_slots_, to_summands_, to_weights_;
};

}  // namespace hjb::cpu
