// The header of a delimited text file: the line that holds the requested names. It settles the separator.
#pragma once

#include "hjb/logs/headings.hpp"
#include "hjb/logs/lines.hpp"

namespace hjb::logs {

struct Header {
  char separator = ',';
  std::vector<Heading> headings;  // without the empty ones at the end; with the units of a units row
  size_t line = 0;
  bool is_comment = false;
  bool is_indented = false;
  std::vector<std::string> units_rows;
  bool has_rows = false;
};

/// The headings of a line, which may be a comment, as NumPy writes a header.
std::vector<Heading> headings_of(std::string_view line, char separator);

/// Reads past titles, comments, the header and its units row, and leaves `lines` at the first row of numbers.
/// Throws InputError, from the line that comes closest, if no line holds the required names.
Header find_header(Lines& lines, const Request& request);

/// For when no names are known: the headings of the line that best fits the first row of numbers below it.
std::vector<std::string> guess_headings(const Path& path);

}  // namespace hjb::logs
