// The entry point of a libFuzzer target. A reader may refuse its input; any other way to fail is a fault.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "hjb/base/error.hpp"

namespace hjb::fuzz {

/// Each target defines this.
void read(std::string_view bytes);

inline void require(bool holds) {
  if (!holds) std::abort();
}

}  // namespace hjb::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
  try {
    hjb::fuzz::read({reinterpret_cast<const char*>(data), size});
  } catch (const hjb::InputError& error) {
    hjb::fuzz::require(*error.what() != '\0');
  }
  return 0;
}
