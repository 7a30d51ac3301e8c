// write_table.
#include <bit>
#include <charconv>

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"
#include "hjb/logs/log.hpp"
#include "hjb/logs/sources.hpp"

namespace hjb {
namespace {

/// Quoted where it must be, and marked as text where a spreadsheet would take it for a formula.
std::string csv_cell(std::string words) {
  if (words.find_first_of("=+-@") == 0) words.insert(0, "'");
  if (words.find_first_of(",;\"\t\r\n") == std::string::npos) return words;
  std::string quoted = "\"";
  for (const char c : words) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

/// Each number is the shortest that reads back exactly.
std::string csv(std::vector<std::string> columns, const Matrix& values) {
  std::ranges::transform(columns, columns.begin(), csv_cell);
  std::string content = join(columns, ",") + '\n';
  char digits[32];
  content.reserve(content.size() + 21 * values.size());
  for (const auto& row : values.rowwise()) {
    for (const double value : row) content.append(digits, std::to_chars(digits, std::end(digits), value).ptr) += ',';
    content.back() = '\n';
  }
  return content;
}

/// A structured array, so that the columns keep their names.
std::string npy(const std::vector<std::string>& columns, const Matrix& values) {
  constexpr size_t kAlignment = 64;
  std::string fields;
  for (const std::string& name : columns) {
    fields += "('";
    for (const char c : name) {
      if (c == '\'' || c == '\\') fields += '\\';
      fields += c == '\n' ? ' ' : c;
    }
    fields += std::endian::native == std::endian::little ? "', '<f8'), " : "', '>f8'), ";
  }
  std::string header = text("{{'descr': [{}], 'fortran_order': False, 'shape': ({},), }}", fields, values.rows());
  // Every reader knows version 1. Version 3 allows UTF-8 and long headers.
  const bool is_simple =
      header.size() < 60'000 && std::ranges::all_of(header, [](unsigned char c) { return c < 0x80; });
  const size_t start = is_simple ? 10 : 12;
  header.append(kAlignment - 1 - (start + header.size()) % kAlignment, ' ') += '\n';

  std::string content = std::string("\x93NUMPY") + (is_simple ? '\1' : '\3') + '\0';
  for (size_t length = header.size(); content.size() < start; length >>= 8) content += static_cast<char>(length);
  content += header;
  content.reserve(content.size() + sizeof(double) * values.size());
  for (const auto& row : values.rowwise())
    for (const double value : row) content.append(reinterpret_cast<const char*>(&value), sizeof value);
  return content;
}

}  // namespace

void write_table(const Path& path, const std::vector<std::string>& columns, const Matrix& values) {
  const logs::Format format = logs::format_of(path);
  if (format == logs::Format::mat) throw InputError(text("cannot write {}: name a .csv or a .npy file", path.string()));
  for (const std::string& column : columns)
    if (std::ranges::count(columns, column) > 1)
      throw InputError(text("cannot write {}: two of its columns would be named '{}'; rename one in the problem",
                            path.string(), column));
  write_file(path, format == logs::Format::npy ? npy(columns, values) : csv(columns, values));
}

}  // namespace hjb
