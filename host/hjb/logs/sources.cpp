#include "hjb/logs/sources.hpp"

#include <set>

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"
#include "hjb/logs/arrays.hpp"
#include "hjb/logs/delimited.hpp"
#include "hjb/logs/header.hpp"

namespace hjb::logs {
namespace {

using Kind = LogTable::Kind;

Arrays view(const LogTable& table) {
  if (!table.columns.empty() && std::ssize(table.columns) != table.values.cols())
    throw InputError(text("{} has {} for {}", table.name, counted(table.columns.size(), "name"),
                          counted(table.values.cols(), "column")));
  Arrays arrays{table.name};
  for (Index k = 0; k < table.values.cols(); ++k) {
    const Kind kind = k < std::ssize(table.kinds) ? table.kinds[k] : Kind::numbers;
    Array column{Heading(table.columns.empty() ? "" : table.columns[k]),
                 reinterpret_cast<const char*>(table.values.col(k).data()),
                 static_cast<size_t>(table.values.rows()),
                 sizeof(double),
                 sizeof(double),
                 kind == Kind::labels ? nullptr : load<double>};
    if (kind == Kind::seconds) column.heading.unit = std::string("s");
    table.columns.empty() ? arrays.add_plain(column) : arrays.add(column);
  }
  return arrays;
}

Table read_memory(const LogTable& table, Request request) {
  const Arrays arrays = view(table);
  if (request.time == "" && std::ranges::count(table.kinds, Kind::seconds) == 1 &&
      count_absent(std::vector<Heading>(table.columns.begin(), table.columns.end()), {.time = ""}) > 0)
    request.time = table.columns.at(std::ranges::find(table.kinds, Kind::seconds) - table.kinds.begin());
  return read_arrays(arrays, request);
}

Arrays open_arrays(const Path& path) { return format_of(path) == Format::npy ? open_npy(path) : open_mat(path); }

/// The numeric columns of the length that holds the most numbers.
std::vector<std::string> main_headings(const Arrays& arrays) {
  std::map<size_t, std::vector<std::string>> by_length;
  for (const Array& column : arrays.columns)
    if (column.load) by_length[column.count].push_back(column.heading.text);
  if (by_length.empty()) throw InputError(text("{} holds no vectors of numbers{}", arrays.name, arrays.remark));
  return std::ranges::max_element(by_length, {}, [](const auto& group) { return group.first * group.second.size(); })
      ->second;
}

}  // namespace

Format format_of(const Path& path) {
  const std::string extension = lower_case(path.extension().string());
  return extension == ".npy" ? Format::npy : extension == ".mat" ? Format::mat : Format::text;
}

Table read_table(const LogSource& source, const Request& request) {
  const Path* path = std::get_if<Path>(&source);
  if (!path) return read_memory(std::get<LogTable>(source), request);
  return format_of(*path) == Format::text ? read_delimited(*path, request) : read_arrays(open_arrays(*path), request);
}

std::vector<std::string> list_headings(const Path& path) {
  const std::vector<std::string> all =
      format_of(path) == Format::text ? guess_headings(path) : main_headings(open_arrays(path));
  const std::multiset<std::string> uses(all.begin(), all.end());
  std::vector<std::string> headings;
  std::ranges::copy_if(all, std::back_inserter(headings),
                       [&](const std::string& heading) { return !heading.empty() && uses.count(heading) == 1; });
  return headings;
}

}  // namespace hjb::logs
