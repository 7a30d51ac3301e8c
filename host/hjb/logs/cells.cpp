#include "hjb/logs/cells.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <optional>

#include "hjb/base/text.hpp"
#include "hjb/logs/headings.hpp"
#include "hjb/problem/problem.hpp"

namespace hjb::logs {
namespace {

constexpr std::string_view kDigits = "0123456789";

bool means_missing(std::string_view cell) {
  constexpr std::string_view kWords[] = {"",  "na", "n/a", "n.a.", "<na>",    "nat",     "null",  "none",
                                         "-", "--", "?",   "#n/a", "missing", "#div/0!", "#num!", "#value!"};
  return std::ranges::count(kWords, lower_case(cell)) > 0;
}

/// Whether "1,234" could be a whole number.
bool could_be_grouped(std::string_view digits, size_t comma) {
  return comma >= 1 && comma <= 3 && digits[0] != '0' && digits.size() == comma + 4 &&
         digits.find_first_not_of(kDigits, comma + 1) == std::string_view::npos;
}

/// Takes the parts of a time from the front of its text.
struct Scanner {
  std::string_view rest;

  bool skip(std::string_view any_of) {
    if (rest.empty() || any_of.find(rest[0]) == std::string_view::npos) return false;
    rest.remove_prefix(1);
    return true;
  }

  bool digits(std::int64_t& value, size_t fewest, size_t most) {
    size_t count = 0;
    for (value = 0; count < std::min(most, rest.size()) && rest[count] >= '0' && rest[count] <= '9'; ++count)
      value = 10 * value + (rest[count] - '0');
    rest.remove_prefix(count);
    return count >= fewest;
  }

  /// A decimal mark and its digits, if they come next.
  long double fraction() {
    if (!skip(".,")) return 0;
    long double value = 0, unit = 1;
    for (std::int64_t digit = 0; digits(digit, 1, 1);) value += digit * (unit *= 0.1L);
    return value;
  }
};

/// A plain decimal, to more digits than a double holds.
std::optional<long double> exact_decimal(std::string_view cell) {
  Scanner in{cell};
  std::int64_t high = 0, last = 0;
  if (!in.digits(high, 1, 18)) return {};
  const long double whole = in.digits(last, 1, 1) ? high * 10.0L + last : high, value = whole + in.fraction();
  return in.rest.empty() ? std::optional(value) : std::nullopt;
}

/// hh:mm:ss.f, then perhaps AM or PM, and a zone. `compact` allows ISO 8601's hhmmss and hh:mm.
std::optional<long double> time_of_day(Scanner in, bool compact) {
  std::int64_t hour = 0, minute = 0, second = 0, zone_hours = 0, zone_minutes = 0;
  const auto colon = [&] { return in.skip(":") || compact; };
  if (!in.digits(hour, 1, 2) || !colon() || !in.digits(minute, 2, 2) || !colon() ||
      !in.digits(second, compact ? 0 : 2, 2) || minute > 59 || second > 60)
    return {};
  const long double fraction = in.fraction();
  in.skip(" ");
  if (const std::string half = lower_case(in.rest); half == "am" || half == "pm") {
    hour = hour % 12 + (half == "pm" ? 12 : 0);
  } else if (const int sign = in.rest.starts_with('-') ? -1 : 1; in.skip("+-")) {
    if (!in.digits(zone_hours, 2, 2)) return {};
    in.skip(":");
    if (!in.digits(zone_minutes, 0, 2) || !in.rest.empty()) return {};
    hour -= sign * zone_hours, minute -= sign * zone_minutes;
  } else if (!half.empty() && half != "z" && half != "utc" && half != "gmt") {
    return {};
  }
  return (hour * 60 + minute) * 60 + second + fraction;
}

std::optional<long double> iso_8601(std::string_view cell) {
  Scanner in{cell};
  std::int64_t year = 0, month = 0, day = 0;
  const auto next = [&](std::int64_t& part) { return in.skip("-/"), in.digits(part, 2, 2); };
  if (!in.digits(year, 4, 4) || !next(month) || !next(day)) return {};
  const auto date = std::chrono::year(year) / static_cast<int>(month) / static_cast<int>(day);
  if (!date.ok()) return {};
  const long double midnight = std::chrono::sys_days(date).time_since_epoch().count() * 86400.0L;
  if (in.rest.empty()) return midnight;
  if (!in.skip("Tt ")) return {};
  if (const std::optional<long double> clock = time_of_day(in, true)) return midnight + *clock;
  return {};
}

/// A time of day after a date in any other form. Only differences matter, so the date can be left unread, and the
/// order of its day and month need no guess. Midnight then starts a new run.
std::optional<long double> clock_after_date(std::string_view cell) {
  const size_t colon = cell.find(':');
  if (colon == std::string_view::npos) return {};
  return time_of_day({cell.substr(cell.rfind(' ', colon) + 1)}, false);
}

}  // namespace

bool CellParser::read_unusual_number(std::string_view cell, double& value) {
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
  value = kMissing;  // and so it stays beyond the range of a double
  const char* end = std::from_chars(copy.data(), copy.data() + length, value).ptr;
  if (length == 0 || digits[0] == '-' || end != copy.data() + length || length < digits.size())
    return means_missing(whole);

  if (has_comma && with_comma_.empty()) with_comma_ = cell;
  if (has_comma && !comma_is_decimal_) comma_is_decimal_ = !could_be_grouped(digits, comma);
  if (!has_comma && with_point_.empty() && digits.find('.') != std::string_view::npos) with_point_ = cell;
  if (negative) value = -value;
  return true;
}

bool CellParser::read_time(std::string_view cell, long double& value) {
  constexpr double kLosesDigits = 1e5;
  double count = 0;
  if (read_number(cell, count)) {
    value = count > kLosesDigits ? exact_decimal(cell).value_or(count) : count;
    return true;
  }
  std::optional<long double> seconds = iso_8601(cell);
  if (!seconds) seconds = clock_after_date(cell);
  if (const size_t length = cell.find_last_of(kDigits) + 1; !seconds && length > 0) {
    const std::string unit = time_unit_named(cell.substr(length));
    if (!unit.empty() && read_number(cell.substr(0, length), count)) seconds = count * kSecondsPerUnit.at(unit);
  }
  if (!seconds) return false;
  value = *seconds;
  return saw_seconds_ = true;
}

std::string CellParser::doubt(char separator) const {
  if (with_comma_.empty()) return "";
  if (!with_point_.empty())
    return text("it has both '{}' and '{}', so one mark may separate thousands", printable(with_point_), with_comma_);
  if (!comma_is_decimal_ && separator != ';')
    return text("the comma in '{}' could be a decimal mark or separate thousands", with_comma_);
  return "";
}

bool is_text(std::string_view cell) {
  long double ignored = 0;
  return !CellParser().read_time(cell, ignored);
}

bool is_number(std::string_view cell) { return !means_missing(cell) && !is_text(cell); }

}  // namespace hjb::logs
