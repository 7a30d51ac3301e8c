#include "hjb/logs/arrays.hpp"

#include <cmath>
#include <cstring>

#include "hjb/base/error.hpp"
#include "hjb/base/limits.hpp"
#include "hjb/base/text.hpp"
#include "hjb/logs/locate.hpp"

namespace hjb::logs {
namespace {

std::vector<Table> find_columns(const Arrays& arrays, const Request& request) {
  if (arrays.is_plain) return locate_in_order(arrays.headings(), request, arrays.name);
  try {
    return locate(arrays.headings(), request, arrays.name);
  } catch (const InputError& error) {
    throw InputError(error.what() + arrays.remark);
  }
}

/// The number of rows, once the table's columns are known to be numbers of one length.
size_t checked_length(const Arrays& arrays, const Table& table) {
  std::vector<int> positions{table.time.position};
  for (const Column& signal : table.signals) positions.push_back(signal.position);
  positions.push_back(table.run.position);
  std::erase(positions, -1);
  const Array& first = arrays.columns[positions[0]];
  for (const int k : positions) {
    const Array& column = arrays.columns[k];
    if (!column.load && k != table.run.position)
      throw InputError(text("{}: '{}' does not hold real numbers", arrays.name, printable(column.heading.text)));
    if (column.count != first.count)
      throw InputError(text("{}: '{}' has {} but '{}' has {}: save a time vector for each, such as t_x for x",
                            arrays.name, printable(first.heading.text), counted(first.count, "sample"),
                            printable(column.heading.text), column.count));
  }
  return first.count;
}

void fill(Table& table, const Arrays& arrays) {
  const size_t count = checked_length(arrays, table);
  const char* run = nullptr;
  for (size_t row = 0; row < count; ++row) {
    if (table.run.is_present()) {
      const Array& labels = arrays.columns[table.run.position];
      const char* label = labels.data + row * labels.stride;
      const bool is_given = !labels.load || !std::isnan(labels.load(label));
      if (is_given && run && std::memcmp(label, run, labels.element_bytes) != 0) table.start_run();
      if (is_given) run = label;
    }
    const auto value_in = [&](const Label& column) { return arrays.columns[column.position].at(row); };
    table.add_row(table.time.is_present() ? value_in(table.time) : 0,
                  [&](size_t k) { return value_in(table.signals[k]); });
    if (row + 1 == kRowsToEstimate) table.reserve(1.01 * count / kRowsToEstimate);
  }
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
  column.heading = numbered_heading(columns.size());
  add(std::move(column));
}

Headings Arrays::headings() const {
  Headings all;
  all.reserve(columns.size());
  for (const Array& column : columns) all.push_back(column.heading);
  return all;
}

std::vector<Table> read_arrays(const Arrays& arrays, const Request& request) {
  std::vector<Table> tables = find_columns(arrays, request);
  for (Table& table : tables) fill(table, arrays);
  return tables;
}

}  // namespace hjb::logs
