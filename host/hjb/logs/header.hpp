// The header of a delimited text file: the line that holds the requested names. It settles the separator.
#pragma once

#include <set>

#include "hjb/logs/lines.hpp"
#include "hjb/logs/locate.hpp"

namespace hjb::logs {

struct Header {
  char separator = ',';
  Headings headings;  // without the empty ones at the end; with the units that the rows below state
  size_t line = 0;    // 0 if the file has no header, and its columns are numbered
  bool is_comment = false;
  bool is_indented = false;
  Match found;

  std::set<std::string, std::less<>> rows_below;  // of tags, descriptions, units and settings
  size_t settings = 0;                            // how many of them hold numbers
  size_t first_row = 1;                           // the line of the first sample

  bool is_numbered() const { return line == 0; }
  bool is_matched_by(const Match& other) const {
    return other.absent <= found.absent && other.signals >= found.signals;
  }

  /// A table without rows for each clock.
  std::vector<Table> tables(const Request& request, const std::string& file) const;
};

/// The headings of a line, which may be a comment, as NumPy writes a header.
Headings headings_of(std::string_view line, char separator);

/// Throws InputError, from the line that comes closest, if no line holds the required names and the file is not a bare
/// matrix.
Header find_header(Lines& lines, const Request& request);

}  // namespace hjb::logs
