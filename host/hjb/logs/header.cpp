#include "hjb/logs/header.hpp"

#include <algorithm>

#include "hjb/base/error.hpp"
#include "hjb/base/limits.hpp"
#include "hjb/base/text.hpp"
#include "hjb/logs/cells.hpp"

namespace hjb::logs {
namespace {

using Cells = std::vector<std::string_view>;

constexpr char kSeparators[] = {',', ';', '\t', '|', kBlanks};
constexpr size_t kMostUnitsRows = 2;

bool is_within_reach(const Lines& lines) { return lines.bytes_read() <= limits::kLogPreambleBytes; }

Cells cells_of(std::string_view line, char separator) {
  Cells cells;
  split(line, separator, cells);
  return cells;
}

/// Whether, in the requested columns, a line has more text than numbers.
bool is_mostly_text(const Cells& cells, const Positions& positions) {
  std::vector<int> wanted = positions.signals;
  wanted.push_back(positions.time);
  int balance = 0;
  for (const int k : wanted)
    if (k >= 0 && k < std::ssize(cells)) balance += is_text(cells[k]) - is_number(cells[k]);
  return balance > 0;
}

void take_units(Header& header, std::string_view line) {
  const Cells cells = cells_of(uncommented(line), header.separator);
  for (size_t k = 0; k < std::min(cells.size(), header.headings.size()); ++k) {
    const Column stated{"", std::string(cells[k])};
    if (!stated_time_unit(stated).empty() || stated_angle_unit(stated) != AngleUnit::unstated ||
        header.headings[k].unit.empty())
      header.headings[k].unit = cells[k];
  }
  header.units_rows.emplace_back(line);
}

struct Candidate {
  Header header;
  size_t absent = SIZE_MAX;  // of the required names
  size_t names = 0;          // headings that are text

  bool is_better_than(const Candidate& other) const {
    return std::pair(absent, other.names) < std::pair(other.absent, names);
  }
};

Candidate best_reading(const Lines& lines, const Request& request) {
  const std::string_view line = lines.line();
  Candidate best;
  for (const char separator : kSeparators) {
    if (separator != kBlanks && line.find(separator) == std::string_view::npos) continue;
    Candidate reading{
        {separator, headings_of(line, separator), lines.number(), is_comment(line), line.starts_with(' ')}};
    if (reading.header.headings.size() == limits::kLogColumns)
      throw InputError(text("{}, line {} reaches the limit of {} columns: a log has a row for each sample",
                            lines.name(), lines.number(), limits::kLogColumns));
    reading.absent = count_absent(reading.header.headings, request);
    if (reading.absent < best.absent) best = std::move(reading);
  }
  const std::vector<Heading>& headings = best.header.headings;
  if (std::ranges::none_of(headings, is_number, &Heading::text) && !headings.empty())
    best.names = std::ranges::count_if(headings, is_text, &Heading::text);
  return best;
}

[[noreturn]] void fail_without_header(const Lines& lines, const Candidate& closest, const Request& request,
                                      bool is_binary) {
  if (lines.number() == 0) throw InputError(text("{} is empty", lines.name()));
  if (is_binary)
    throw InputError(text("{} is not text: save it as CSV, or as a file named .npy or .mat", lines.name()));
  if (closest.names > 1 || closest.absent < count_absent({}, request))
    locate(closest.header.headings, request, text("{}, line {}", lines.name(), closest.header.line));
  std::vector<std::string> names;
  if (request.time) names.push_back(request.time->empty() ? "t" : *request.time);
  for (const Wanted& signal : request.signals) names.push_back(signal.heading);
  throw InputError(
      text("{} has no header: add a line that names its columns, such as {}", lines.name(), join(names, ",")));
}

bool looks_like_units(const std::vector<Heading>& headings) {
  return std::ranges::any_of(headings, [&](const Heading& heading) {
    const std::string& word = heading.folded;
    return word.starts_with('[') || word.starts_with('(') || word == "rad" || word == "deg" ||
           (&heading == &headings.front() && !time_unit_named(word).empty());
  });
}

/// How many of a row's numbers a line names; 0 unless it is text throughout, and as wide as the row.
size_t names_over_numbers(const std::vector<Heading>& headings, Cells row) {
  while (row.size() > headings.size() && row.back().empty()) row.pop_back();
  if (row.size() > headings.size() + 1 || std::ranges::any_of(headings, is_number, &Heading::text)) return 0;
  size_t count = 0;
  for (size_t k = 0; k < std::min(row.size(), headings.size()); ++k)
    count += is_number(row[k]) && !headings[k].text.empty();
  return count;
}

}  // namespace

std::vector<Heading> headings_of(std::string_view line, char separator) {
  std::vector<Heading> headings;
  for (const std::string_view cell : cells_of(uncommented(line), separator)) {
    if (headings.size() == limits::kLogColumns) break;
    std::string words(cell);
    for (size_t at = 0; (at = words.find("\"\"", at)) != std::string::npos; ++at) words.erase(at, 1);
    if (separator == kBlanks && !headings.empty() && (cell.starts_with('[') || cell.starts_with('(')) &&
        headings.back().unit.empty() && headings.back().text.find_first_of("[(") == std::string::npos) {
      headings.back() = Heading(headings.back().text + ' ' + words);
    } else {
      headings.emplace_back(words);
    }
  }
  while (!headings.empty() && headings.back().text.empty()) headings.pop_back();
  return headings;
}

Header find_header(Lines& lines, const Request& request) {
  Candidate best;
  bool is_binary = false;
  while (best.absent > 0) {
    if (!lines.next() || !is_within_reach(lines)) fail_without_header(lines, best, request, is_binary);
    is_binary |= lines.number() <= 3 && lines.line().find('\0') != std::string_view::npos;
    if (Candidate reading = best_reading(lines, request); reading.is_better_than(best)) best = std::move(reading);
  }
  // A title may mention every name, so a later line that does takes its place.
  Header header = std::move(best.header);
  while ((header.has_rows = lines.next())) {
    const std::string_view line = lines.line();
    const Cells cells = cells_of(line, header.separator);
    if (std::ranges::all_of(cells, &std::string_view::empty)) continue;
    if (!is_within_reach(lines)) break;
    if (Candidate reading = best_reading(lines, request);
        reading.absent == 0 && (header.is_comment || !reading.header.is_comment)) {
      header = std::move(reading.header);
    } else if (is_comment(line)) {
      const std::vector<Heading> units = headings_of(line, header.separator);
      if (units.size() == header.headings.size() && looks_like_units(units)) take_units(header, line);
    } else if (line.find_first_not_of(std::string("-=+ ") + header.separator) == std::string_view::npos) {
      continue;  // a rule under the header
    } else if (header.units_rows.size() < kMostUnitsRows && cells.size() > 1 &&
               is_mostly_text(cells,
                              locate(header.headings, request, text("{}, line {}", lines.name(), header.line)))) {
      take_units(header, line);
    } else {
      break;
    }
  }
  return header;
}

std::vector<std::string> guess_headings(const Path& path) {
  constexpr size_t kLinesAbove = 6, kMostLines = 2000;
  std::vector<std::string> above;  // the last lines with text in them
  std::vector<Heading> best;
  size_t best_score = 1;
  Lines lines(path);
  for (bool is_new = false; lines.next() && lines.number() <= kMostLines && is_within_reach(lines);) {
    const std::string_view line = lines.line();
    bool is_row = false;
    for (const char separator : kSeparators) {
      const Cells row = cells_of(line, separator);
      if (is_comment(line) || std::ranges::count_if(row, is_number) < 2) continue;
      is_row = true;
      for (size_t k = 0; k < above.size() && is_new; ++k) {
        std::vector<Heading> headings = headings_of(above[k], separator);
        const bool is_as_wide = separator != kBlanks || headings.size() <= row.size();
        const size_t score = 4 * names_over_numbers(headings, row) * is_as_wide + 1 - is_comment(above[k]);
        const bool wins_tie = separator == kBlanks ? headings.size() == row.size() && k > 0 : true;
        if (score >= 8 && (score > best_score || (score == best_score && wins_tie)) &&
            (best.empty() || !looks_like_units(headings)))
          best = std::move(headings), best_score = score;
      }
    }
    if (line.find_first_not_of(" \t,;") == std::string_view::npos) continue;
    is_new = !is_row;
    if (is_new) above.emplace_back(line);
    if (above.size() > kLinesAbove) above.erase(above.begin());
  }
  if (best.empty())
    throw InputError(text("{} has no header above rows of numbers: add a line that names its columns", lines.name()));
  std::vector<std::string> names;
  names.reserve(best.size());
  for (const Heading& heading : best) names.push_back(heading.text);
  return names;
}

}  // namespace hjb::logs
