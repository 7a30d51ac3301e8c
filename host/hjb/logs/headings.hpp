// The headings of a file's columns, and the names by which they can be asked for.
#pragma once

#include <string_view>

#include "hjb/logs/table.hpp"

namespace hjb::logs {

struct Heading {
  /// `other_name` is one by which it may also be asked for, such as the last part of "data.angle".
  explicit Heading(std::string_view heading, std::string_view other_name = {});

  std::string text;
  std::string unit;    // "ms" in "Time [ms]" or "Time (ms)"
  std::string name;    // without the unit; "gyro[0]" keeps its index
  std::string folded;  // the text in lower case, without a leading comment mark
  std::string bare;    // the name, likewise
  std::string alias;   // the other name, likewise

  // In a MATLAB file, the order of the columns says nothing about their clocks, and these do.
  size_t length = 0;
  std::string clock;  // the text of its time column, if the file's structure gives one
};

using Headings = std::vector<Heading>;

/// The name of a column in a file that gives none: column1, column2, ...
Heading numbered_heading(size_t position);

/// The positions of the headings that fit one of `names` best. An exact heading is preferred to one in another letter
/// case, that to one with a unit, and that to an alias. One that is the exact name of another column fits nothing else.
std::vector<int> best_fits(const Headings& headings, const std::vector<std::string>& names, const Request& request);

/// The same for a signal, which may be given as "file:heading".
std::vector<int> best_fits(const Headings& headings, const Wanted& signal, const Request& request);

/// Such as "there is no column 'x'; did you mean 'X1'?"
std::string absence(const std::vector<std::string>& headings, const std::string& wanted);

std::vector<std::string> texts_of(const Headings& headings);

std::string lower_case(std::string_view words);

/// Without any of `marks` at either end.
std::string_view strip(std::string_view words, std::string_view marks);

/// The runs of letters, and of digits, in lower case. "rollRef2" has three.
std::vector<std::string> words_of(std::string_view heading);

/// Text from a file, cut short and without control characters, for a message.
std::string printable(std::string_view bytes);

}  // namespace hjb::logs
