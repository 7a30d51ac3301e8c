// AVX2 code for the arithmetic steps of a Schedule, made at run time with Xbyak. It keeps values in registers from step
// to step, where the interpreter stores and loads each one.
#pragma once

#include <memory>
#include <span>

#include "hjb/backend/cpu/simd.hpp"
#include "hjb/backend/schedule.hpp"

namespace hjb::cpu {

/// False on other processors, in a build without Xbyak, and where the system forbids executable memory.
bool can_make_machine_code();

/// Library functions, matrix products and long sums are as fast in the interpreter.
bool suits_machine_code(const lowered::Step& step);

struct MachineCode {
  /// Routines read scalar k as this many copies, from `scalars + k * kCopies` on.
  static constexpr std::ptrdiff_t kCopies = 4;

  std::shared_ptr<const void> memory;
  std::vector<Routine> routines;
};

/// A routine for each of `stretches`, which hold, in order, all the steps of `schedule` that suit machine code.
MachineCode make_machine_code(const lowered::Schedule& schedule,
                              const std::vector<std::span<const lowered::Step>>& stretches);

}  // namespace hjb::cpu
