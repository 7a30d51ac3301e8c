#include "hjb/logs/arrays.hpp"

#include <cmath>
#include <cstring>

#include "hjb/base/error.hpp"
#include "hjb/base/limits.hpp"
#include "hjb/base/text.hpp"

namespace hjb::logs {
namespace {

Positions in_order(const Arrays& arrays, const Request& request) {
  Positions positions;
  std::vector<std::string> order;
  const auto next = [&](const std::string& name) { return order.push_back(name), static_cast<int>(order.size()) - 1; };
  if (request.time) positions.time = next("time");
  for (const Wanted& signal : request.signals) positions.signals.push_back(next(signal.heading));
  if (!request.run.empty()) positions.run = next(request.run);
  if (order.size() != arrays.columns.size())
    throw InputError(
        text("{} has {} without names, but the problem needs {}: {}. Save those, with a row for each "
             "sample, or choose among them with column = \"column2\"",
             arrays.name, counted(arrays.columns.size(), "column"), order.size(), join(order)));
  return positions;
}

Positions find_columns(const Arrays& arrays, const std::vector<Heading>& headings, const Request& request) {
  const auto is_numbered = [&](const Wanted& s) { return std::ranges::count(headings, s.heading, &Heading::text) > 0; };
  if (arrays.is_plain && std::ranges::none_of(request.signals, is_numbered)) return in_order(arrays, request);
  try {
    return locate(headings, request, arrays.name);
  } catch (const InputError& error) {
    throw InputError(error.what() + arrays.remark);
  }
}

/// The rows at which a run column changes. NaN changes nothing.
std::vector<size_t> changes(const Array& labels) {
  std::vector<size_t> rows;
  const char* last = nullptr;
  for (size_t row = 0; row < labels.count; ++row) {
    const char* label = labels.data + row * labels.stride;
    if (labels.load && std::isnan(labels.load(label))) continue;
    if (last && std::memcmp(label, last, labels.element_bytes) != 0) rows.push_back(row);
    last = label;
  }
  return rows;
}

}  // namespace

void Arrays::add(Array column) {
  if (columns.size() == limits::kLogColumns)
    throw InputError(
        text("it has more than the limit of {} columns: a log has a row for each sample", limits::kLogColumns));
  columns.push_back(std::move(column));
}

void Arrays::add_plain(Array column) {
  is_plain = true;
  column.heading = Heading(text("column{}", columns.size() + 1));
  add(std::move(column));
}

Table read_arrays(const Arrays& arrays, const Request& request) {
  std::vector<Heading> headings;
  headings.reserve(arrays.columns.size());
  for (const Array& column : arrays.columns) headings.push_back(column.heading);
  const Positions positions = find_columns(arrays, headings, request);
  Table table = empty_table(arrays.name, headings, positions);

  const Array* first = nullptr;
  const auto checked = [&](int k, bool numeric) -> const Array& {
    const Array& column = arrays.columns[k];
    if (!first) first = &column, table.rows = column.count;
    if (numeric && !column.load)
      throw InputError(text("{}: '{}' does not hold real numbers", arrays.name, printable(column.heading.text)));
    if (column.count != first->count)
      throw InputError(text("{}: '{}' has {} but '{}' has {}: log them at the same times", arrays.name,
                            printable(first->heading.text), counted(first->count, "sample"),
                            printable(column.heading.text), column.count));
    return column;
  };
  if (positions.time >= 0) {
    const Array& time = checked(positions.time, true);
    table.time.values.reserve(time.count);
    for (size_t row = 0; row < time.count; ++row) table.add_time(time.load(time.data + row * time.stride));
  }
  for (size_t i = 0; i < table.signals.size(); ++i) {
    if (positions.signals[i] < 0) continue;
    const Array& signal = checked(positions.signals[i], true);
    std::vector<double>& values = table.signals[i].values;
    values.reserve(signal.count);
    for (size_t row = 0; row < signal.count; ++row) values.push_back(signal.load(signal.data + row * signal.stride));
  }
  if (positions.run >= 0) table.starts = changes(checked(positions.run, false));
  return table;
}

}  // namespace hjb::logs
