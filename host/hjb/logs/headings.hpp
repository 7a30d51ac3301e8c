// Finding the requested columns among a file's headings, and reading the units that it states.
#pragma once

#include <string_view>

#include "hjb/logs/table.hpp"

namespace hjb::logs {

struct Heading {
  /// `field` is the last part of a heading such as "data.angle", by which it may also be asked for.
  explicit Heading(std::string_view heading, std::string_view field = {});

  std::string text;
  std::string unit;    // "ms" in "Time [ms]" or "Time (ms)"
  std::string folded;  // in lower case, without a leading comment mark
  std::string bare;    // also without its unit
};

/// Where the requested columns are among the headings; -1 where one is absent.
struct Positions {
  int time = -1, run = -1;
  std::vector<int> signals;

  bool operator==(const Positions&) const = default;
};

/// How many of the request's required columns the headings lack.
size_t count_absent(const std::vector<Heading>& headings, const Request& request);

/// An exact heading is preferred to one in another letter case, and that to one with a unit. Throws InputError,
/// starting with `place`, if a required column is absent or two headings fit equally well.
Positions locate(const std::vector<Heading>& headings, const Request& request, std::string_view place);

/// A table with the headings and units of the located columns, and no rows.
Table empty_table(const std::string& name, const std::vector<Heading>& headings, const Positions& positions);

/// The key in kSecondsPerUnit of a spelling such as "msec"; empty if it is no unit of time.
std::string time_unit_named(std::string_view spelling);

/// The same for what a column states: its unit, or else the end of a heading such as "time_ms".
std::string stated_time_unit(const Column& column);

/// Whether its unit is one such as "ticks" or "10 ms", which is not seconds and which no key names.
bool states_other_time_unit(const Column& column);

enum class AngleUnit { unstated, radians, degrees, turns, turns_per_minute };

/// From the words of a column's unit, or else of its heading.
AngleUnit stated_angle_unit(const Column& column);

std::string lower_case(std::string_view words);

/// The runs of letters in a heading, in lower case.
std::vector<std::string> words_of(std::string_view heading);

/// Text from a file, cut short and without control characters, for a message.
std::string printable(std::string_view bytes);

}  // namespace hjb::logs
