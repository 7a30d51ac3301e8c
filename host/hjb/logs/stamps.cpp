#include "hjb/logs/stamps.hpp"

#include <date/date.h>

#include <sstream>

#include "hjb/base/text.hpp"
#include "hjb/logs/headings.hpp"
#include "hjb/logs/units.hpp"

namespace hjb::logs {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr size_t kLongestStamp = 80;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(unsigned char c) { return std::isalpha(c) != 0; }

/// Takes a whole number from the front of `rest`.
bool take_whole(std::string_view& rest, std::uint64_t& value) {
  const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), value);
  rest.remove_prefix(end - rest.data());
  return error == std::errc();
}

/// Takes one of `marks` and the digits after it, if they come next.
std::optional<long double> take_fraction(std::string_view& rest, std::string_view marks) {
  if (rest.size() < 2 || marks.find(rest[0]) == std::string_view::npos || !is_digit(rest[1])) return {};
  long double digits = 0;
  long double unit = 1;
  for (rest.remove_prefix(1); !rest.empty() && is_digit(rest[0]); rest.remove_prefix(1)) {
    digits = 10 * digits + (rest[0] - '0');
    unit *= 10;
  }
  return digits / unit;
}

/// A plain decimal, to more digits than a double holds.
std::optional<long double> exact_decimal(std::string_view cell) {
  std::uint64_t whole = 0;
  if (cell.size() > kLongestStamp || !take_whole(cell, whole)) return {};
  const long double value = whole + take_fraction(cell, ".,").value_or(0);
  return cell.empty() ? std::optional(value) : std::nullopt;
}

/// Whether the whole text has this format of the date library.
bool parses(const std::string& words, const char* format, auto& value) {
  std::istringstream stream(words);
  stream.imbue(std::locale::classic());
  return (stream >> date::parse(format, value)) && stream.peek() == EOF;
}

std::optional<int> days_of(const std::string& words, std::initializer_list<const char*> formats) {
  for (const char* format : formats)
    if (date::year_month_day day{}; parses(words, format, day) && day.ok())
      return date::sys_days(day).time_since_epoch().count();
  return {};
}

Date in_any_order(std::optional<int> days) { return {days, days, days}; }

Date parse_date(std::string_view written) {
  const std::vector<std::string> parts = words_of(written);
  const std::string words = join(parts, "/");
  if (parts.size() == 2 && parts[1].starts_with("day") && parts[0].size() < 7 && is_digit(written[0]))  // pandas
    return in_any_order(std::stoi(parts[0]));
  if (parts.size() == 1 && words.size() == 8) return in_any_order(days_of(words, {"%Y%m%d"}));
  if (parts.size() < 3 || parts.size() > 4) return {};
  if (parts[0].size() == 4 && is_digit(words[0])) return in_any_order(days_of(words, {"%Y/%m/%d", "%Y/%b/%d"}));
  if (std::ranges::any_of(words, is_letter))
    return in_any_order(days_of(words, {"%d/%b/%y", "%d/%b/%Y", "%b/%d/%Y", "%a/%d/%b/%Y", "%a/%b/%d/%Y"}));
  return {days_of(words, {"%d/%m/%y", "%d/%m/%Y"}), days_of(words, {"%m/%d/%y", "%m/%d/%Y"}),
          days_of(words, {"%y/%m/%d"})};
}

/// ISO 8601's 20240330T193000, with colons.
std::string expanded(std::string_view compact) {
  std::string words(compact);
  if (words.size() > 14 && is_digit(words[13])) words.insert(13, ":");
  return words.insert(11, ":");
}

}  // namespace

bool StampParser::read(std::string_view cell, CellParser& numbers) {
  constexpr double kLosesDigits = 1e5;
  double count = 0;
  if (form_ != Form::number && read_text(cell, numbers)) return true;  // most likely, and saves a failed attempt
  if (!numbers.read_number(cell, count)) return read_text(cell, numbers);
  stamp_ = count > kLosesDigits ? exact_decimal(cell).value_or(count) : count;
  form_ = Form::number;
  return true;
}

bool StampParser::read_text(std::string_view cell, CellParser& numbers) {
  if (cell.size() > kLongestStamp || std::ranges::none_of(cell, is_digit)) return false;
  if (cell.size() > 12 && cell[8] == 'T' && cell.find_first_not_of(kDigits) == 8 &&
      cell.find_first_not_of(kDigits, 9) > 12)
    return read_text(expanded(cell), numbers);

  if (const size_t colon = cell.find(':'); colon != std::string_view::npos) {
    const size_t start = cell.find_last_of(" Tt_", colon) + 1;
    const std::string_view day = strip(cell.substr(0, start - (start > 0)), " ,");
    if (!read_time_of_day(cell.substr(start), !day.empty())) return false;
    if (day.empty() || !read_date(day)) return day.empty() || std::ranges::any_of(day, is_letter);  // such as 2. März
    form_ = Form::dated;
    return true;
  }

  const size_t length = cell.find_last_of(kDigits) + 1;
  const std::string unit = time_unit_named(cell.substr(length));
  if (double count = 0; !unit.empty() && numbers.read_number(cell.substr(0, length), count)) {
    stamp_ = count * kSecondsPerUnit.at(unit);
    form_ = Form::seconds;
    return true;
  }
  if (cell.find_first_not_of(kDigits) == std::string_view::npos || !read_date(cell)) return false;
  stamp_ = 0;
  form_ = Form::dated;
  return true;
}

/// The first field has no upper end, since it may count from the start of the log.
bool StampParser::read_time_of_day(std::string_view time, bool follows_date) {
  std::array<std::uint64_t, 3> fields{};
  if (!take_whole(time, fields[0])) return false;
  size_t count = 1;
  for (; count < fields.size() && time.starts_with(':'); ++count) {
    time.remove_prefix(1);
    if (!take_whole(time, fields[count]) || fields[count] > 60) return false;
  }
  const std::optional<long double> fraction = take_fraction(time, time.size() == 4 ? ".,:" : ".,");
  if (count == 1 || !read_suffix(strip(time, " "))) return false;

  if (suffix_.half_day) fields[0] = fields[0] % 12 + 12ULL * *suffix_.half_day;
  stamp_ = 60.0L * fields[0] + fields[1];
  if (count == 2 && !follows_date && suffix_.text.empty()) {
    stamp_ += fraction.value_or(0);
    form_ = fraction ? Form::minutes_and_seconds : Form::sixtieths;
    return true;
  }
  stamp_ = 60 * stamp_ + fields[2] + fraction.value_or(0) * (count == 2 ? 60 : 1) - suffix_.offset_seconds;
  form_ = Form::time_of_day;
  return true;
}

bool StampParser::read_suffix(std::string_view words) {
  if (words == suffix_.text) return true;
  Suffix suffix{std::string(words)};
  const std::string lower = lower_case(words);
  if (lower == "am" || lower == "pm") {
    suffix.half_day = lower == "pm";
  } else if (words.starts_with('+') || words.starts_with('-')) {
    if (words.size() < 3 || !is_digit(words[1]) || !is_digit(words[2])) return false;  // the library would overflow
    const std::string stamp = "1970-01-01 00:00" + suffix.text;
    date::sys_time<std::chrono::minutes> instant;
    if (!parses(stamp, "%F %R%z", instant) && !parses(stamp, "%F %R%Ez", instant)) return false;
    suffix.offset_seconds = -60 * static_cast<int>(instant.time_since_epoch().count());
  } else if (words.size() > 4 || !std::ranges::all_of(words, is_letter)) {  // else the name of a zone
    return false;
  }
  suffix_ = std::move(suffix);
  return true;
}

bool StampParser::read_date(std::string_view words) {
  if (words != date_text_) {
    date_ = parse_date(words);
    date_text_ = words;
  }
  return date_ != Date();
}

void StampParser::describe_text(Clock& clock) const {
  if (form_ == Form::sixtieths) {
    clock.is_sixtieths = true;
    return;
  }
  if (clock.unit != "s") clock.unit = std::string("s");
  if (form_ == Form::time_of_day) clock.cycle = 86'400;
  if (form_ == Form::minutes_and_seconds) clock.cycle = std::max(clock.cycle, 3600.0);
  if (form_ == Form::dated && (clock.days.empty() || clock.days.back().date != date_))
    clock.days.push_back({clock.values.size() - 1, date_});
}

bool is_text(std::string_view cell) {
  CellParser numbers;
  return !StampParser().read(cell, numbers);
}

bool is_number(std::string_view cell) { return !means_missing(cell) && !is_text(cell); }

}  // namespace hjb::logs
