#include "hjb/logs/layout.hpp"

#include "hjb/base/limits.hpp"
#include "hjb/logs/stamps.hpp"
#include "hjb/logs/units.hpp"

namespace hjb::logs {
namespace {

using Text = std::vector<std::string>;

Text first_lines(Lines& lines) {
  constexpr size_t kMostLines = 2000;
  Text head;
  lines.rewind(1);
  while (head.size() < kMostLines && lines.bytes_read() <= limits::kLogPreambleBytes && lines.next())
    head.emplace_back(lines.line());
  return head;
}

/// What the last rows of the head, which lie below any preamble, look like under one separator.
struct Body {
  char separator;
  size_t rows = 0;
  size_t numbers = 0;
  size_t last_row = 0;
  std::vector<int> balance;  // of each column: its numbers less its texts
  std::vector<bool> has_stamps;

  Body(const Text& head, char mark) : separator(mark) {
    constexpr size_t kSampledRows = 50;
    for (size_t k = head.size(); k-- > 0 && rows < kSampledRows;) {
      if (is_comment(head[k])) continue;
      const Cells cells = cells_of(head[k], separator);
      const size_t count = std::ranges::count_if(cells, is_number);
      if (count < 2) continue;
      if (rows++ == 0) last_row = k;
      numbers += count;
      add(cells);
    }
  }

  void add(const Cells& cells) {
    for (size_t k = 0; k < cells.size(); ++k) {
      if (cells[k].empty()) continue;
      balance.resize(std::max(balance.size(), k + 1));
      has_stamps.resize(balance.size());
      const bool is_numeric = is_number(cells[k]);
      balance[k] += is_numeric - is_text(cells[k]);
      if (double value = 0; is_numeric && !CellParser().read_number(cells[k], value)) has_stamps[k] = true;
    }
  }

  size_t numeric_columns() const {
    return std::ranges::count_if(balance, [](int count) { return count > 0; });
  }
};

/// Commas and blanks also occur inside cells, so the other separators come first.
std::vector<Body> plausible_bodies(const Text& head) {
  std::vector<Body> bodies;
  for (const char separator : {';', '\t', '|', ',', kBlanks}) bodies.emplace_back(head, separator);
  if (bodies[4].numbers > bodies[3].numbers) std::swap(bodies[3], bodies[4]);
  const size_t most_rows = std::ranges::max_element(bodies, {}, &Body::rows)->rows;
  std::erase_if(bodies, [&](const Body& body) { return 2 * body.rows <= most_rows; });
  return bodies;
}

/// 0 unless the line could be the header. Distinct names count, and a name for time counts most.
size_t score_as_header(const Headings& headings, bool is_remark, const Body& body) {
  const size_t width = body.balance.size();
  if (body.separator == kBlanks && headings.size() != width && headings.size() + 1 != width) return 0;
  if (std::ranges::any_of(headings, is_number, &Heading::text)) return 0;
  std::set<std::string_view> names;
  for (size_t k = 0; k < std::min(width, headings.size()); ++k)
    if (body.balance[k] > 0 && !headings[k].text.empty()) names.insert(headings[k].text);
  if (names.size() < 2 || 3 * names.size() < body.numeric_columns()) return 0;
  const bool names_time = std::ranges::any_of(headings, is_named_like_a_clock);
  if (!names_time && looks_like_units(headings)) return 1;
  return 2 * (names.size() + (names_time ? 2 : 0)) + (is_remark ? 0 : 1);
}

std::optional<Header> best_header(const Text& head, const Body& body) {
  std::optional<Header> best;
  size_t best_score = 0;
  for (size_t k = 0; k < body.last_row; ++k) {
    if (std::ranges::any_of(cells_of(uncommented(head[k]), body.separator), is_number)) continue;
    Headings headings = headings_of(head[k], body.separator);
    const size_t score = score_as_header(headings, is_comment(head[k]), body);
    // Descriptions stand below the header, but between blanks a title above it is the likelier rival.
    if (score == 0 || score < best_score || (score == best_score && body.separator != kBlanks)) continue;
    best = Header{body.separator, std::move(headings), k + 1};
    best_score = score;
  }
  return best;
}

/// Above its rows, a bare matrix may have only comments, and titles that are plainly no header.
std::optional<Header> numbered_header(const Text& head, const Body& body) {
  Header header{body.separator};
  for (const std::string& line : head) {
    Cells cells = cells_of(line, body.separator);
    std::erase(cells, "");
    if (!is_comment(line) && 2 * std::ranges::count_if(cells, is_number) > std::ssize(cells)) break;
    if (!is_comment(line) && cells.size() > 1) return {};
    ++header.first_row;
  }
  if (header.first_row > head.size() || body.balance.size() >= limits::kLogColumns) return {};
  for (size_t k = 0; k < body.balance.size(); ++k) header.headings.push_back(numbered_heading(k));
  return header;
}

}  // namespace

std::optional<Header> guess_header(Lines& lines) {
  const Text head = first_lines(lines);
  const std::vector<Body> bodies = plausible_bodies(head);
  for (const auto find : {best_header, numbered_header}) {
    for (const Body& body : bodies) {
      std::optional<Header> header = find(head, body);
      if (!header) continue;
      for (size_t k = 0; k < std::min(header->headings.size(), body.has_stamps.size()); ++k) {
        if (!body.has_stamps[k]) continue;
        if (header->headings[k].text.empty()) header->headings[k] = Heading("time");
        header->headings[k].unit = std::string("s");
      }
      return header;
    }
  }
  return {};
}

bool looks_like_units(const Headings& row) {
  const auto is_unit = [](const Heading& heading) {
    const std::string& word = heading.folded;
    return word.starts_with('[') || word.starts_with('(') || word == "rad" || word == "deg";
  };
  return !row.empty() && (!time_unit_named(row[0].folded).empty() || std::ranges::any_of(row, is_unit));
}

}  // namespace hjb::logs
