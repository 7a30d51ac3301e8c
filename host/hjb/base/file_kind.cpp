#include "hjb/base/file_kind.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <vector>

namespace hjb {
namespace {

using Words = std::vector<std::string_view>;

constexpr std::string_view kNpyMagic = "\x93NUMPY";

bool contains(std::string_view content, std::string_view part) { return content.find(part) != std::string_view::npos; }

/// The parts that end with `mark`, without it. What follows the last mark is left in `rest`.
Words take_parts(std::string_view& rest, std::string_view mark) {
  Words parts;
  for (size_t end = rest.find(mark); end != std::string_view::npos; end = rest.find(mark)) {
    parts.push_back(rest.substr(0, end));
    rest.remove_prefix(end + mark.size());
  }
  return parts;
}

Words cells_of(std::string_view line) {
  Words cells = take_parts(line, ",");
  cells.push_back(line);
  return cells;
}

Words columns_of(std::string_view head) {
  if (!head.starts_with(kNpyMagic)) return cells_of(head.substr(0, head.find('\n')));
  std::string_view fields = head.substr(0, head.find("'fortran_order'"));
  Words names = take_parts(fields, "', '");
  for (std::string_view& name : names) name.remove_prefix(std::min(name.rfind("('") + 2, name.size()));
  return names;
}

/// Whether a cell is the shortest text that reads back as its number.
bool is_shortest_number(std::string_view cell) {
  double value = 0;
  std::from_chars(cell.data(), cell.data() + cell.size(), value);
  std::array<char, 32> digits;
  return cell == std::string_view(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
}

bool has_full_precision(std::string_view cell) {
  constexpr int kFewestDigits = 16;
  const std::string_view mantissa = cell.substr(0, cell.find('e'));
  const std::string_view significant = mantissa.substr(std::min(mantissa.find_first_of("123456789"), mantissa.size()));
  return std::ssize(significant) - contains(significant, ".") >= kFewestDigits;
}

/// A CSV file has no room for a signature, but loggers, spreadsheets and pandas all spell numbers otherwise than hjb:
/// with fewer digits, or with zeros at the end.
FileKind kind_of_table(std::string_view head) {
  const Words columns = columns_of(head);
  FileKind kind = FileKind::table;
  if (std::ranges::count(columns, "cost") > 0) kind = FileKind::trajectory;
  if (std::ranges::count(columns, "bellman_error") + std::ranges::count(columns, "gain_factor_1") > 0)
    kind = FileKind::trace;
  // NumPy itself writes no comma after the last field.
  if (head.starts_with(kNpyMagic)) return contains(head, "f8'), ], 'fortran_order'") ? kind : FileKind::foreign;

  const Words lines = take_parts(head, "\n");
  bool is_precise = false;
  for (size_t k = 1; k < lines.size(); ++k) {
    const Words cells = cells_of(lines[k]);
    if (!std::ranges::all_of(cells, is_shortest_number)) return FileKind::foreign;
    is_precise = is_precise || std::ranges::any_of(cells, has_full_precision);
  }
  const bool is_at_rest = kind != FileKind::table && lines.size() > 1;  // a run from the set point is all round numbers
  return is_precise || is_at_rest ? kind : FileKind::foreign;
}

}  // namespace

FileKind kind_of(std::string_view content) {
  constexpr size_t kHeadBytes = 1 << 18;
  const std::string_view head = content.substr(0, kHeadBytes);
  const std::string_view first_line = head.substr(0, head.find('\n'));
  if (head.starts_with('{') && contains(content, R"("hjb online learner")")) return FileKind::learner;
  if (head.starts_with('{') && contains(content, R"("hjb policy")")) return FileKind::policy;
  if (head.starts_with("<!DOCTYPE html>") && contains(content, "<footer>Made by hjb")) return FileKind::report;
  if (head.starts_with("<svg ") && contains(first_line, R"(role="img")")) return FileKind::chart;
  if (contains(head.starts_with('[') ? head : first_line, "samples_per_second")) return FileKind::timings;
  if (head.find_first_of("/#%") == 0 && contains(head, "written by `hjb export`")) return FileKind::source;
  return kind_of_table(head);
}

std::string_view in_words(FileKind kind) {
  switch (kind) {
    case FileKind::policy: return "a policy";
    case FileKind::learner: return "a saved learner";
    case FileKind::report: return "a report";
    case FileKind::source: return "an exported controller";
    case FileKind::chart: return "a chart";
    case FileKind::timings: return "a list of timings";
    case FileKind::trajectory: return "a trajectory";
    case FileKind::trace: return "a trace of the online learner";
    case FileKind::table: return "a table of samples";
    case FileKind::foreign: break;
  }
  return "a file that hjb did not write";
}

bool has_fewer_columns(std::string_view head, std::string_view other_head) {
  Words columns = columns_of(head);
  Words others = columns_of(other_head);
  std::erase(columns, "t");
  std::erase(others, "t");
  const auto is_shared = [&](std::string_view name) { return std::ranges::count(others, name) > 0; };
  return columns.size() < others.size() && std::ranges::all_of(columns, is_shared);
}

}  // namespace hjb
