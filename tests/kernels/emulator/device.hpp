// The emulated GPU's memory and trace. Whatever breaks one of CUDA's rules throws std::logic_error.
//
// The environment sets the emulator up:
//   HJB_EMULATED_CAPABILITY  such as 75; 90 by default
//   HJB_EMULATED_TRACE       a file that gets a line for each launch and product, and what ptxas says of each kernel
//   HJB_EMULATED_FAULT       the name of a kernel whose stores are wrong in the fifth digit
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#define REQUIRE(rule) ((rule) ? void() : ::hjb::emulator::fail(std::string(__func__) + " requires " #rule))

namespace hjb::emulator {

[[noreturn]] inline void fail(const std::string& what) { throw std::logic_error("emulated GPU: " + what); }

/// Empty if it is not set.
std::string setting(const char* variable);
void trace(const std::string& line);

/// Device memory is host memory that is on record. It starts as NaN.
void* allocate(size_t bytes);
void release(void* memory);
/// Whether these bytes lie within one allocation.
bool is_on_device(const void* first, size_t bytes);

}  // namespace hjb::emulator
