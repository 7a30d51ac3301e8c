// A GPU's results for a small slice of work, against the CPU's.
//
// A formula can magnify rounding without limit, so the CPU works twice: the second time on inputs that are moved by a
// few hundred units in the last place, and with its portable instructions. A GPU may differ from the first answer by a
// thousand times as much as the second does, plus 1e-8 of the answer's size.
//
// Each comparison throws MachineError, naming `kernel`, if the results differ. It returns false if it had nothing to go
// by, as when every number was zero or not finite.
#pragma once

#include "hjb/backend/backend.hpp"

namespace hjb::gpu {

/// The inputs of the first `count` samples of a Source, in the host's memory.
struct Slice {
  Index count;
  Matrix table;
  std::optional<Windows> windows;  // of the table, if a sample is not just a row of it
};

Slice slice_of(Draws draws, Index count, int inputs);

bool compare_rows(const std::string& kernel, const Matrix& found, const Program& program, Draws draws);

bool compare_gram(const std::string& kernel, const Matrix& found, const Program& row, const Slice& slice, Block block,
                  const Vector& parameters);

/// The plan keeps every point.
bool compare_rollouts(const std::string& kernel, const Flights& found, const Recurrence& recurrence,
                      const Matrix& starts, const Vector& parameters, FlightPlan plan);

}  // namespace hjb::gpu
