#include "hjb/logs/cells.hpp"

#include <algorithm>
#include <array>

#include "hjb/base/text.hpp"
#include "hjb/logs/headings.hpp"

namespace hjb::logs {
namespace {

constexpr std::string_view kDigits = "0123456789";

/// Whether "1,234" could be a whole number.
bool could_be_grouped(std::string_view digits, size_t comma) {
  return comma >= 1 && comma <= 3 && digits[0] != '0' && digits.size() == comma + 4 &&
         digits.find_first_not_of(kDigits, comma + 1) == std::string_view::npos;
}

}  // namespace

bool CellParser::read_unusual_number(std::string_view cell, double& value) {
  value = kMissing;  // and so it stays beyond the range of a double
  if (cell.empty()) return true;
  constexpr std::string_view kNoBreakSpace = "\u00A0", kMinus = "\u2212";
  std::string_view digits = cell;
  while (digits.starts_with(kNoBreakSpace)) digits.remove_prefix(kNoBreakSpace.size());
  while (digits.ends_with(kNoBreakSpace)) digits.remove_suffix(kNoBreakSpace.size());
  const std::string_view whole = digits;
  const bool negative = digits.starts_with('-') || digits.starts_with(kMinus);
  if (negative || digits.starts_with('+')) digits.remove_prefix(digits.starts_with(kMinus) ? kMinus.size() : 1);

  std::array<char, 64> copy{};
  const size_t length = digits.copy(copy.data(), copy.size()), comma = digits.find(',');
  const bool has_comma = length > 0 && comma < length - 1;
  if (has_comma) copy[comma] = '.';
  const char* end = std::from_chars(copy.data(), copy.data() + length, value).ptr;
  if (length == 0 || digits[0] == '-' || end != copy.data() + length || length < digits.size()) {
    value = kMissing;
    return means_missing(whole);
  }

  if (has_comma && with_comma_.empty()) with_comma_ = cell;
  if (has_comma && !comma_is_decimal_) comma_is_decimal_ = !could_be_grouped(digits, comma);
  if (!has_comma && with_point_.empty() && digits.find('.') != std::string_view::npos) with_point_ = cell;
  if (negative) value = -value;
  return true;
}

std::string CellParser::ambiguity(char separator) const {
  if (with_comma_.empty()) return "";
  if (!with_point_.empty())
    return text("it has both '{}' and '{}', so one mark may separate thousands", printable(with_point_), with_comma_);
  if (!comma_is_decimal_ && separator != ';')
    return text("the comma in '{}' could be a decimal mark or separate thousands", with_comma_);
  return "";
}

bool means_missing(std::string_view cell) {
  constexpr std::string_view kWords[] = {"", "na", "n/a", "n.a.", "<na>", "nat", "null", "none", "-", "--", "?", "#n/a",
                                         "missing", "#div/0!", "#num!", "#value!",
                                         // as process historians write
                                         "bad", "bad input", "no data", "i/o timeout", "comm fail", "shutdown"};
  return std::ranges::count(kWords, lower_case(cell)) > 0;
}

}  // namespace hjb::logs
