// PTX, as NVRTC writes it, decoded for an interpreter that runs a warp at a time. The meaning of each instruction is
// that of NVIDIA's "Parallel Thread Execution ISA". An instruction that is not known here is an error.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <vector>

#include "device.hpp"

namespace hjb::emulator {

inline constexpr int kWarp = 32;

/// Every register has 64 bits. A reader takes as many of the low bits as its type has.
using Word = std::uint64_t;

struct alignas(64) Register {
  Word lanes[kWarp];
};

/// The first registers of every module.
enum SpecialRegister { kThreadIndex, kBlockIndex, kBlockSize, kGridSize, kSpecialRegisters };

/// Parameters live in local memory, and constants in global memory.
enum class Space { generic, global, shared, local };

/// Where the generic addresses of shared and local memory begin. No host address is so high.
inline constexpr Word kSharedWindow = Word{1} << 60, kLocalWindow = Word{1} << 61;

using Arithmetic = void (*)(const Word* a, const Word* b, const Word* c, const Word* d, Word* result);

/// For an opcode cut at its dots, such as {"mul", "wide", "s32"}.
Arithmetic find_arithmetic(const std::vector<std::string>& opcode);

struct Instruction {
  enum class Kind { arithmetic, load, store, branch, call, end, barrier, mma };

  Kind kind;
  int guard = -1;  // the predicate's register, if there is one
  bool guard_is_negated = false;
  int result = 0;
  std::array<int, 4> operands{};  // of a load, the address; of a store, the address and the value
  Arithmetic arithmetic = nullptr;

  Space space = Space::generic;
  int bytes = 0, alignment = 0;
  bool is_signed = false;
  Word offset = 0;

  int target = 0;  // of a branch, an instruction; of a call or an mma, an index into `calls` or `fragments`
};

struct Variable {
  Word address = 0;  // in its own space
  size_t bytes = 0;
};

struct Function {
  int entry = -1;
  std::vector<Variable> results, parameters;
  unsigned most_threads = 1024;
};

struct Call {
  const Function* callee;
  std::vector<Variable> results, arguments;
};

/// The registers of D = A B + C.
struct Fragments {
  std::vector<int> d, a, b, c;
};

/// No function is recursive, so each has registers and local memory of its own.
struct Module {
  std::vector<Instruction> code;
  std::vector<Call> calls;
  std::vector<Fragments> fragments;
  std::map<std::string, Function> functions;
  std::map<std::string, Variable> globals;
  std::vector<std::shared_ptr<void>> global_memory;
  std::map<Word, int> constants;  // the register of each
  int registers = kSpecialRegisters;
  size_t local_bytes = 0;
};

std::unique_ptr<Module> parse_ptx(const std::string& ptx);

struct Launch {
  unsigned blocks, threads;
  size_t shared_bytes;
  void** arguments;
  bool is_faulty;
};

/// A warp runs as far as it can before the next one starts, which exposes a missing barrier. Shared memory starts as
/// NaN, and every address is checked.
void run_kernel(const Module& module, const Function& kernel, const Launch& launch);

}  // namespace hjb::emulator
