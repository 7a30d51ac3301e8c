// Text from files and file names, which may be any bytes.
#pragma once

#include <string>
#include <string_view>

namespace hjb {

bool is_utf8(std::string_view bytes);

/// Stops at the first number that is no character.
std::string to_utf8(std::u32string_view characters);

std::string latin1_to_utf8(std::string_view bytes);

/// Safe for a terminal: each control character that is not `spared`, and each byte that is not UTF-8, becomes '?'.
std::string without_controls(std::string_view bytes, std::string_view spared = {});

}  // namespace hjb
