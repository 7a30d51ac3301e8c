#include "hjb/logs/units.hpp"

#include <map>
#include <set>

#include "hjb/logs/headings.hpp"

namespace hjb::logs {

std::string time_unit_named(std::string_view spelling) {
  static const std::map<std::string, std::vector<std::string>> spellings{
      {"ns", {"nsec", "nanos", "nanosecond", "nanoseconds"}},
      {"us", {"\u00B5s", "\u03BCs", "\xB5s", "usec", "micros", "microsecond", "microseconds"}},
      {"ms", {"msec", "msecs", "millis", "millisecond", "milliseconds"}},
      {"s", {"sec", "secs", "second", "seconds"}},
      {"min", {"mins", "minute", "minutes"}},
      {"h", {"hr", "hrs", "hour", "hours"}}};
  const std::string word = lower_case(strip(spelling, "[()]. "));
  for (const auto& [unit, others] : spellings)
    if (word == unit || std::ranges::count(others, word) > 0) return unit;
  return "";
}

std::string stated_time_unit(const Label& column) {
  std::string stated = column.unit.substr(0, column.unit.find(" since"));
  if (const size_t in = stated.rfind(" in "); in != std::string::npos) stated.erase(0, in + 4);
  if (std::string unit = time_unit_named(stated); !unit.empty()) return unit;
  if (column.heading.size() == 1 || column.heading.ends_with(']') || column.heading.ends_with(')')) return "";
  std::string unit = time_unit_named(column.heading.substr(column.heading.find_last_of("_ /") + 1));
  const std::vector<std::string> words = words_of(column.heading);  // as in TimeUS
  return unit.empty() && words.size() == 2 && words[0] == "time" ? time_unit_named(words[1]) : unit;
}

bool states_other_time_unit(const Label& column) {
  static const std::set<std::string> counts{"d", "day", "tick", "sample", "count", "cycle", "step", "frame"};
  static const std::set<std::string> descriptions{"time", "date", "rate", "interval", "period", "yyyy", "yy", "mm"};
  const std::vector<std::string> words = words_of(column.unit);
  const auto describes = [](const std::string& word) { return descriptions.contains(word); };
  const auto is_unit = [](const std::string& word) {
    return !time_unit_named(word).empty() || counts.contains(word.substr(0, word.size() - word.ends_with('s')));
  };
  return stated_time_unit(column).empty() && std::ranges::none_of(words, describes) &&
         std::ranges::any_of(words, is_unit);
}

AngleUnit stated_angle_unit(const Label& column) {
  using enum AngleUnit;
  static const std::map<std::string, AngleUnit> units{
      {"rad", radians},  {"rads", radians},   {"radian", radians},  {"radians", radians},     {"deg", degrees},
      {"degs", degrees}, {"degree", degrees}, {"degrees", degrees}, {"dps", degrees},         {"rev", turns},
      {"revs", turns},   {"turns", turns},    {"rps", turns},       {"rpm", turns_per_minute}};
  if (column.unit.find('\xB0') != std::string::npos) return degrees;  // the last byte of the degree sign
  for (const std::string& word : words_of(column.unit + ' ' + column.heading))
    if (const auto found = units.find(word); found != units.end()) return found->second;
  return unstated;
}

}  // namespace hjb::logs
