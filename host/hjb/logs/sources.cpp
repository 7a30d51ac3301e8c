#include "hjb/logs/sources.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"
#include "hjb/base/unicode.hpp"
#include "hjb/logs/arrays.hpp"
#include "hjb/logs/delimited.hpp"
#include "hjb/logs/layout.hpp"

namespace hjb::logs {
namespace {

using Kind = LogTable::Kind;

Arrays view(const LogTable& table) {
  if (!table.columns.empty() && std::ssize(table.columns) != table.values.cols())
    throw InputError(text("{} has {} for {}", table.name, counted(table.columns.size(), "name"),
                          counted(table.values.cols(), "column")));
  Arrays arrays{without_controls(table.name)};
  for (Index k = 0; k < table.values.cols(); ++k) {
    const Kind kind = k < std::ssize(table.kinds) ? table.kinds[k] : Kind::numbers;
    Array column{Heading(table.columns.empty() ? "" : table.columns[k]),
                 reinterpret_cast<const char*>(table.values.col(k).data()),
                 static_cast<size_t>(table.values.rows()),
                 sizeof(double),
                 sizeof(double),
                 kind == Kind::labels ? nullptr : load<double>};
    if (kind == Kind::seconds) column.heading.unit = std::string("s");
    if (table.columns.empty())
      arrays.add_plain(column);
    else
      arrays.add(column);
  }
  return arrays;
}

std::vector<Table> read_memory(const LogTable& table, Request request) {
  const Arrays arrays = view(table);
  const bool has_one_column_of_times = !arrays.is_plain && std::ranges::count(table.kinds, Kind::seconds) == 1;
  if (has_one_column_of_times && request.format.time.empty() && !match(arrays.headings(), request).has_clock)
    request.format.time = table.columns.at(std::ranges::find(table.kinds, Kind::seconds) - table.kinds.begin());
  return read_arrays(arrays, request);
}

Arrays open_arrays(const Path& path) { return format_of(path) == Format::npy ? open_npy(path) : open_mat(path); }

/// The columns of numbers that are as long as a time vector, or of the length that holds the most numbers. MATLAB
/// files also hold vectors of settings.
Headings signal_headings(const Arrays& arrays) {
  std::map<size_t, size_t> numbers_by_length;
  std::set<size_t> lengths;
  for (const Array& column : arrays.columns) {
    if (!column.load) continue;
    numbers_by_length[column.count] += column.count;
    if (is_named_like_a_clock(column.heading)) lengths.insert(column.count);
  }
  if (!numbers_by_length.empty())
    lengths.insert(
        std::ranges::max_element(numbers_by_length, {}, [](const auto& entry) { return entry.second; })->first);
  Headings headings;
  for (const Array& column : arrays.columns)
    if (column.load && lengths.contains(column.count)) headings.push_back(column.heading);
  if (headings.empty()) throw InputError(text("{} holds no vectors of numbers{}", arrays.name, arrays.remark));
  return headings;
}

}  // namespace

Format format_of(const Path& path) {
  const std::string extension = lower_case(path.extension().string());
  if (extension == ".npy") return Format::npy;
  return extension == ".mat" ? Format::mat : Format::text;
}

std::string name_of(const LogSource& source) {
  const Path* path = std::get_if<Path>(&source);
  return without_controls(path ? path->string() : std::get<LogTable>(source).name);
}

std::vector<Table> read_tables(const LogSource& source, Request request) {
  std::vector<Table> tables;
  if (const Path* path = std::get_if<Path>(&source)) {
    request.file = path->stem().string();
    tables =
        format_of(*path) == Format::text ? read_delimited(*path, request) : read_arrays(open_arrays(*path), request);
  } else {
    tables = read_memory(std::get<LogTable>(source), request);
  }
  for (Table& table : tables) table.name = name_of(source);
  return tables;
}

Headings list_headings(const Path& path) {
  if (format_of(path) != Format::text) return signal_headings(open_arrays(path));
  Lines lines(path);
  if (const std::optional<Header> header = guess_header(lines)) return header->headings;
  throw InputError(text("{} has no header above rows of numbers: add a line that names its columns", lines.name()));
}

}  // namespace hjb::logs
