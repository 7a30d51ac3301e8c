#include "hjb/logs/headings.hpp"

#include <algorithm>
#include <map>

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"

namespace hjb::logs {
namespace {

std::string_view strip(std::string_view words, std::string_view leading, std::string_view trailing) {
  words.remove_prefix(std::min(words.find_first_not_of(leading), words.size()));
  return words.substr(0, words.find_last_not_of(trailing) + 1);
}

std::string fold(std::string_view heading) { return lower_case(strip(heading, "#%' ", "' ")); }

/// The headings that fit `wanted` best. One that is another column's exact name fits nothing else.
std::vector<int> best_fits(const std::vector<Heading>& headings, const std::string& wanted, const Request& request) {
  const std::vector<std::string> names = wanted.empty() ? std::vector<std::string>{"t", "time"} : std::vector{wanted};
  for (const auto form : {&Heading::text, &Heading::folded, &Heading::bare}) {
    std::vector<int> fits;
    for (const std::string& name : names) {
      const std::string key = form == &Heading::text ? name : fold(name);
      for (int k = 0; k < std::ssize(headings) && !key.empty(); ++k) {
        const Heading& heading = headings[k];
        if (heading.*form != key) continue;
        if (heading.text == wanted || std::ranges::count(request.signals, heading.text, &Wanted::heading) == 0)
          fits.push_back(k);
      }
    }
    if (!fits.empty()) return fits;
  }
  return {};
}

std::string absence(const std::vector<Heading>& headings, const std::string& wanted) {
  std::vector<std::string> known;
  for (const Heading& heading : headings)
    if (!heading.text.empty()) known.push_back(printable(heading.text));
  if (wanted.empty())
    return text("no column is named t or time: under [log], name the time column with `time`, or give the `period`; {}",
                suggestion("time", known));
  return text("there is no column '{}'; {}", wanted, suggestion(wanted, known));
}

}  // namespace

Heading::Heading(std::string_view heading, std::string_view field)
    : text(heading), folded(fold(heading)), bare(field.empty() ? folded : fold(field)) {
  if (!field.empty()) return;
  const size_t open = heading.find_first_of("[("), tail = folded.find_last_of("_ /");
  if (open != std::string_view::npos && (heading.ends_with(']') || heading.ends_with(')'))) {
    unit = strip(heading.substr(open), "[( ", ")] ");
    bare = fold(heading.substr(0, open));
  } else if (const std::string stem = folded.substr(0, tail);
             (stem == "t" || stem == "time") && !time_unit_named(folded.substr(tail + 1)).empty()) {
    bare = stem;
  }
}

size_t count_absent(const std::vector<Heading>& headings, const Request& request) {
  const auto lacks = [&](const std::string& wanted) { return best_fits(headings, wanted, request).empty(); };
  return (request.time && lacks(*request.time)) + (!request.run.empty() && lacks(request.run)) +
         std::ranges::count_if(request.signals, [&](const Wanted& s) { return s.required && lacks(s.heading); });
}

Positions locate(const std::vector<Heading>& headings, const Request& request, std::string_view place) {
  std::map<int, std::string> taken;
  const auto find = [&](const std::string& wanted, bool required) {
    const std::vector<int> fits = best_fits(headings, wanted, request);
    if (fits.empty() && required) throw InputError(text("{}: {}", place, absence(headings, wanted)));
    if (fits.empty()) return -1;
    const std::string name = wanted.empty() ? "time" : wanted, heading = printable(headings[fits[0]].text);
    if (fits.size() > 1)
      throw InputError(text("{}: both '{}' and '{}' could be '{}': rename one, or give the exact heading as {}", place,
                            heading, printable(headings[fits[1]].text), name,
                            wanted.empty() ? "`time` under [log]" : "`column`"));
    if (const std::string& other = taken.emplace(fits[0], name).first->second; other != name)
      throw InputError(text("{}: '{}' could be either '{}' or '{}': give each its exact heading as `column`", place,
                            heading, other, name));
    return fits[0];
  };
  Positions positions;
  for (const Wanted& signal : request.signals) positions.signals.push_back(find(signal.heading, signal.required));
  if (request.time) positions.time = find(*request.time, true);
  if (!request.run.empty()) positions.run = find(request.run, true);
  return positions;
}

Table empty_table(const std::string& name, const std::vector<Heading>& headings, const Positions& positions) {
  const auto column = [&](int k) { return k < 0 ? Column() : Column{headings[k].text, headings[k].unit}; };
  Table table{name, column(positions.time)};
  for (const int k : positions.signals) table.signals.push_back(column(k));
  return table;
}

std::string time_unit_named(std::string_view spelling) {
  static const std::map<std::string, std::vector<std::string>> spellings{
      {"ns", {"nsec", "nanos", "nanosecond", "nanoseconds"}},
      {"us", {"\u00B5s", "\u03BCs", "\xB5s", "usec", "micros", "microsecond", "microseconds"}},
      {"ms", {"msec", "msecs", "millis", "millisecond", "milliseconds"}},
      {"s", {"sec", "secs", "second", "seconds"}},
      {"min", {"mins", "minute", "minutes"}},
      {"h", {"hr", "hrs", "hour", "hours"}}};
  const std::string word = lower_case(strip(spelling, "[( ", ")]. "));
  for (const auto& [unit, others] : spellings)
    if (word == unit || std::ranges::count(others, word) > 0) return unit;
  return "";
}

std::string stated_time_unit(const Column& column) {
  if (std::string unit = time_unit_named(column.unit.substr(0, column.unit.find(" since"))); !unit.empty()) return unit;
  const std::string_view last = std::string_view(column.heading).substr(column.heading.find_last_of("_ /") + 1);
  return column.heading.size() == 1 || last.ends_with(']') || last.ends_with(')') ? "" : time_unit_named(last);
}

bool states_other_time_unit(const Column& column) {
  constexpr std::string_view kCounts[] = {"d", "day", "tick", "sample", "count", "cycle", "step", "frame"};
  return stated_time_unit(column).empty() && std::ranges::any_of(words_of(column.unit), [&](std::string word) {
           if (!time_unit_named(word).empty()) return true;
           if (word.ends_with('s')) word.pop_back();
           return std::ranges::count(kCounts, word) > 0;
         });
}

AngleUnit stated_angle_unit(const Column& column) {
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

std::string lower_case(std::string_view words) {
  std::string lower(words);
  for (char& c : lower)
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  return lower;
}

std::vector<std::string> words_of(std::string_view heading) {
  std::vector<std::string> words;
  bool in_word = false;
  for (const char c : lower_case(heading)) {
    const bool is_letter = c >= 'a' && c <= 'z';
    if (is_letter) (in_word ? words.back() : words.emplace_back()) += c;
    in_word = is_letter;
  }
  return words;
}

std::string printable(std::string_view bytes) {
  constexpr size_t kLongest = 60;
  std::string shown(bytes.substr(0, kLongest));
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
  return bytes.size() > kLongest ? shown + "..." : shown;
}

}  // namespace hjb::logs
