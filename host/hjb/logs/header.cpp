#include "hjb/logs/header.hpp"

#include <algorithm>

#include "hjb/base/error.hpp"
#include "hjb/base/limits.hpp"
#include "hjb/base/text.hpp"
#include "hjb/logs/layout.hpp"
#include "hjb/logs/stamps.hpp"
#include "hjb/logs/units.hpp"

namespace hjb::logs {
namespace {

bool next_within_reach(Lines& lines) { return lines.bytes_read() <= limits::kLogPreambleBytes && lines.next(); }

bool is_better(const Match& match, const Match& other) {
  return std::pair(match.absent, other.signals) < std::pair(other.absent, match.signals);
}

/// The current line as a header, under the separator that finds the most names.
Header as_header(const Lines& lines, const Request& request) {
  const std::string_view line = lines.line();
  Header best;
  for (const char separator : {',', ';', '\t', '|', kBlanks}) {
    if (separator != kBlanks && line.find(separator) == std::string_view::npos) continue;
    Header header{separator, headings_of(line, separator), lines.number(), is_comment(line), line.starts_with(' ')};
    if (header.headings.size() == limits::kLogColumns)
      throw InputError(text("{}, line {} reaches the limit of {} columns: a log has a row for each sample",
                            lines.name(), lines.number(), limits::kLogColumns));
    header.found = match(header.headings, request);
    if (is_better(header.found, best.found)) best = std::move(header);
  }
  return best;
}

/// The first line with every required name, or else the line with the most.
Header closest_line(Lines& lines, const Request& request) {
  constexpr size_t kLongPreamble = 200;
  const auto may_do = [&](const Match& found) { return request.partial && found.has_clock && found.signals > 0; };
  Header best;
  while (best.found.absent > 0 || best.found.signals == 0) {
    if (may_do(best.found) && lines.number() > best.line + kLongPreamble) break;
    if (!next_within_reach(lines)) break;
    const bool is_all_numbers = lines.line().find_first_not_of("0123456789+-.eE,; \t") == std::string_view::npos;
    if (is_all_numbers && lines.number() > kLongPreamble) continue;
    if (Header header = as_header(lines, request); is_better(header.found, best.found)) best = std::move(header);
  }
  return best;
}

/// For a file in which no line has a requested name.
Header bare_matrix(Lines& lines, const Request& request) {
  if (lines.number() == 0) throw InputError(text("{} is empty", lines.name()));
  lines.rewind(1);
  while (lines.number() < 3 && lines.next())
    if (lines.line().find('\0') != std::string_view::npos)
      throw InputError(text("{} is not text: save it as CSV, or as a file named .npy or .mat", lines.name()));
  if (std::optional<Header> header = guess_header(lines)) {
    header->tables(request, lines.name());  // if it has names, this says which are absent
    for (Heading& heading : header->headings) heading.unit.clear();
    return *header;
  }
  std::vector<std::string> names;
  if (request.has_clock()) names.push_back(request.format.time.empty() ? "t" : request.format.time);
  for (const Wanted& signal : request.signals) names.push_back(signal.heading);
  throw InputError(
      text("{} has no header: add a line that names its columns, such as {}", lines.name(), join(names, ",")));
}

/// pandas and process historians leave the heading above their dates empty.
void name_columns_of_stamps(Header& header, Lines& lines, const Request& request) {
  const std::optional<Header> guess = guess_header(lines);
  if (!guess || guess->line != header.line || guess->separator != header.separator) return;
  for (size_t k = 0; k < header.headings.size(); ++k)
    if (header.headings[k].text.empty()) header.headings[k] = Heading(guess->headings[k].text);
  header.found = match(header.headings, request);
}

/// What a line below the header holds in the requested columns.
struct Content {
  size_t stamps = 0;
  size_t numbers = 0;
  size_t texts = 0;

  Content(const Cells& cells, const std::vector<Table>& tables) {
    const auto cell_in = [&](const Label& column) {
      return column.is_present() && column.position < std::ssize(cells) ? cells[column.position] : "";
    };
    for (const Table& table : tables) {
      stamps += is_number(cell_in(table.time));
      for (const Column& signal : table.signals) {
        numbers += is_number(cell_in(signal));
        texts += is_text(cell_in(signal));
      }
    }
  }

  bool is_sample(const Request& request) const {
    if (request.has_clock()) return stamps > 0 && (request.lenient || texts <= stamps + numbers);
    return numbers > 0 && (request.lenient || texts == 0);
  }
};

/// Descriptions and settings stand among the units, so a unit that is known is never displaced by other text.
void take_units(Header& header, std::string_view line, bool has_only_numbers) {
  const auto is_known = [](const std::string& unit) {
    const Label stated{.unit = unit};
    return !stated_time_unit(stated).empty() || states_other_time_unit(stated) ||
           stated_angle_unit(stated) != AngleUnit::unstated;
  };
  const Cells cells = cells_of(uncommented(line), header.separator);
  for (size_t k = 0; k < std::min(cells.size(), header.headings.size()); ++k) {
    const Heading cell(cells[k]);
    const std::string& unit = cell.unit.empty() ? cell.text : cell.unit;
    const bool names_a_setting = has_only_numbers && (time_unit_named(cell.text).empty() || cell.folded == "min");
    if (!names_a_setting && (is_known(unit) || header.headings[k].unit.empty())) header.headings[k].unit = unit;
  }
}

/// Passes the rows between the header and the first sample.
void find_first_row(Header& header, Lines& lines, const Request& request) {
  std::vector<Table> tables = header.tables(request, lines.name());
  size_t first_with_numbers = 0;
  lines.rewind(header.line + 1);
  while (next_within_reach(lines)) {
    const std::string_view line = lines.line();
    if (line.find_first_not_of(std::string("-=+ \t") + header.separator) == std::string_view::npos) continue;  // a rule
    const Content content(cells_of(line, header.separator), tables);
    if (!is_comment(line) && content.is_sample(request)) {
      header.first_row = lines.number();
      return;
    }
    // A title may mention every name, so a later line that does takes its place.
    if (Header later = as_header(lines, request);
        header.is_matched_by(later.found) && (header.is_comment || !later.is_comment)) {
      header = std::move(later);
      tables = header.tables(request, lines.name());
    } else if (is_comment(line)) {
      const Headings units = headings_of(line, header.separator);
      if (units.size() == header.headings.size() && looks_like_units(units)) take_units(header, line, false);
    } else {
      take_units(header, line, content.texts == 0 && content.numbers > 0);
      header.rows_below.emplace(line);
      header.settings += content.numbers > 0 && content.texts == 0;
      const bool is_like_a_row = content.numbers > 0 || line.find_first_of("0123456789") == 0;
      if (is_like_a_row && first_with_numbers == 0) first_with_numbers = lines.number();
    }
  }
  // No line is a sample. The reader says what is wrong with the first that looks like one.
  header.first_row = first_with_numbers > 0 ? first_with_numbers : lines.number() + 1;
  header.rows_below.clear();
  header.settings = 0;
}

}  // namespace

std::vector<Table> Header::tables(const Request& request, const std::string& file) const {
  if (is_numbered()) return locate_in_order(headings, request, file);
  return locate(headings, request, text("{}, line {}", file, line));
}

Headings headings_of(std::string_view line, char separator) {
  Headings headings;
  for (const std::string_view cell : cells_of(uncommented(line), separator)) {
    if (headings.size() == limits::kLogColumns) break;
    std::string words(cell);
    for (size_t at = 0; (at = words.find("\"\"", at)) != std::string::npos; ++at) words.erase(at, 1);
    if (separator == kBlanks && !headings.empty() && (cell.starts_with('[') || cell.starts_with('(')) &&
        headings.back().unit.empty() && headings.back().text.find_first_of("[(") != 0) {
      headings.back() = Heading(headings.back().text + ' ' + words);
    } else {
      headings.emplace_back(words);
    }
  }
  while (!headings.empty() && headings.back().text.empty()) headings.pop_back();
  return headings;
}

Header find_header(Lines& lines, const Request& request) {
  Header header = closest_line(lines, request);
  if (header.found.signals == 0) return bare_matrix(lines, request);
  if (!header.found.has_clock) name_columns_of_stamps(header, lines, request);
  find_first_row(header, lines, request);
  return header;
}

}  // namespace hjb::logs
