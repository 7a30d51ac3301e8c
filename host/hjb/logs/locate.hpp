// Finding the requested signals among a file's columns, and the clock of each.
#pragma once

#include "hjb/logs/headings.hpp"

namespace hjb::logs {

/// Whether a heading starts or ends with a word for time.
bool is_named_like_a_clock(const Heading& heading);

/// How well a line would serve as the header.
struct Match {
  size_t absent = SIZE_MAX;  // required columns, of which the clock is one
  size_t signals = 0;        // those found, whether required or not
  bool has_clock = false;    // or needs none
};

Match match(const Headings& headings, const Request& request);

/// A table without rows for each clock. Throws InputError, starting with `place`, if a column is absent or ambiguous.
std::vector<Table> locate(const Headings& headings, const Request& request, const std::string& place);

/// For numbered columns: they are time, the signals, then any run column, unless the request gives their numbers.
std::vector<Table> locate_in_order(const Headings& headings, const Request& request, const std::string& place);

}  // namespace hjb::logs
