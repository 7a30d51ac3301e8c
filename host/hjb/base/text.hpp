// Making messages.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hjb {

std::string vtext(fmt::string_view pattern, fmt::format_args arguments);

/// `fmt::format`, with fmt's implementation compiled once and no shared library to load.
template <class... Arguments>
std::string text(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
  return vtext(pattern, fmt::make_format_args(arguments...));
}

std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");

/// For an unknown `word`: "did you mean 'x'?" if one of `known` is near it, else a list of them.
std::string suggestion(std::string_view word, const std::vector<std::string>& known);

/// A size such as "3.2 GB".
std::string bytes_in_words(double bytes);

/// Such as "1 row" or "2 rows".
std::string counted(std::int64_t count, std::string_view noun);

}  // namespace hjb
