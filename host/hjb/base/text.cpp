#define FMT_HEADER_ONLY
#include "hjb/base/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

namespace hjb {
namespace {

/// Levenshtein's distance, ignoring letter case.
size_t edit_distance(std::string_view a, std::string_view b) {
  const auto lower = [](unsigned char c) { return std::tolower(c); };
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replace = diagonal + (lower(letter) == lower(b[j - 1]) ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replace, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string vtext(fmt::string_view pattern, fmt::format_args arguments) { return fmt::vformat(pattern, arguments); }

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

std::string suggestion(std::string_view word, const std::vector<std::string>& known) {
  constexpr size_t kLongestWord = 64, kLongestList = 24;
  if (known.empty()) return "none is defined here";
  word = word.substr(0, kLongestWord);
  const auto distance = [&](const std::string& other) { return edit_distance(word, other); };
  const std::string& nearest = *std::ranges::min_element(known, {}, distance);
  if (distance(nearest) <= (word.size() + 1) / 3) return text("did you mean '{}'?", nearest);
  const size_t listed = std::min(known.size(), kLongestList);
  return text("the choices are {}{}", join({known.begin(), known.begin() + listed}),
              listed < known.size() ? ", ..." : "");
}

std::string bytes_in_words(double bytes) {
  return bytes < 1e9 ? text("{:.1f} MB", bytes / 1e6) : text("{:.1f} GB", bytes / 1e9);
}

std::string counted(std::int64_t count, std::string_view noun) {
  return text("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace hjb
