// The text of a cell as a number.
#pragma once

#include <charconv>
#include <string>
#include <string_view>

namespace hjb::logs {

/// Reads the cells of one file. Either a point or a comma may be its decimal mark, so this keeps the evidence.
class CellParser {
 public:
  /// Returns false for text, and gives NaN for a missing value such as an empty cell or NA. (Returning an optional
  /// costs a fifth of the time to read a file.)
  bool read_number(std::string_view cell, double& value) {
    const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
    if (error != std::errc() || end != cell.data() + cell.size()) return read_unusual_number(cell, value);
    if (with_point_.empty() && cell.find('.') != std::string_view::npos) with_point_ = cell;
    return true;
  }

  /// Why the numbers so far could mean something else in a file with this separator; empty if they cannot.
  std::string ambiguity(char separator) const;

 private:
  bool read_unusual_number(std::string_view cell, double& value);

  std::string with_point_, with_comma_;  // the first such cells
  bool comma_is_decimal_ = false;        // some cell cannot be read as having a thousands separator
};

bool means_missing(std::string_view cell);

}  // namespace hjb::logs
