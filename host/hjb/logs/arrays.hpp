// Logs that are arrays of numbers: NumPy and MATLAB files, and tables in memory.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <memory>

#include "hjb/base/files.hpp"
#include "hjb/logs/headings.hpp"

namespace hjb::logs {

/// Reads one element. A long double holds every 64-bit integer, and so every epoch time in nanoseconds.
using Load = long double (*)(const char*);

template <class Number, bool kSwapped = false>
long double load(const char* at) {
  std::array<char, sizeof(Number)> bytes;
  kSwapped ? std::reverse_copy(at, at + bytes.size(), bytes.begin()) : std::copy_n(at, bytes.size(), bytes.begin());
  return std::bit_cast<Number>(bytes);
}

/// A column, in memory that others own.
struct Array {
  Heading heading;
  const char* data = nullptr;
  size_t count = 0, stride = 0, element_bytes = 0;
  Load load = nullptr;  // null unless it holds real numbers

  long double at(size_t row) const { return load(data + row * stride); }
};

struct Arrays {
  std::string name;
  std::vector<Array> columns;
  bool is_plain = false;  // a matrix without names
  std::string remark;     // on what else the file holds, for when a column is not found
  std::shared_ptr<void> owner;

  /// Throws InputError past the limit on columns.
  void add(Array column);
  /// Adds a column of a plain matrix, under the name column1, column2, ...
  void add_plain(Array column);

  Headings headings() const;
};

/// These throw InputError for a damaged file.
Arrays open_npy(const Path& path);
Arrays open_mat(const Path& path);

/// A table for each clock.
std::vector<Table> read_arrays(const Arrays& arrays, const Request& request);

}  // namespace hjb::logs
