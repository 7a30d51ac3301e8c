// The text of a cell as a number or a time.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>

namespace hjb::logs {

/// Reads the cells of one file. Either a point or a comma may be its decimal mark, so this keeps the evidence.
class CellParser {
 public:
  /// NaN for a missing value, such as an empty cell or NA; nothing for other text.
  std::optional<double> number(std::string_view cell) {
    double value = 0;
    const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
    if (error != std::errc() || end != cell.data() + cell.size()) return unusual_number(cell);
    if (with_point_.empty() && cell.find('.') != std::string_view::npos) with_point_ = cell;
    return value;
  }

  /// A number, with all the digits of an epoch time; or in seconds: "0.5 sec", ISO 8601, or a time of day.
  std::optional<long double> time(std::string_view cell);

  /// Whether a time carried its own unit, and so is in seconds.
  bool saw_seconds() const { return saw_seconds_; }

  /// Why the numbers so far could mean something else in a file with this separator; empty if they cannot.
  std::string doubt(char separator) const;

 private:
  std::optional<double> unusual_number(std::string_view cell);

  std::string with_point_, with_comma_;  // the first such cells
  bool comma_is_decimal_ = false;        // some cell cannot be read as having a thousands separator
  bool saw_seconds_ = false;
};

}  // namespace hjb::logs
