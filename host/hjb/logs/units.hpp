// The units that a file states for its columns.
#pragma once

#include <string_view>

#include "hjb/logs/table.hpp"

namespace hjb::logs {

/// The key in kSecondsPerUnit of a spelling such as "msec"; empty if it is no unit of time.
std::string time_unit_named(std::string_view spelling);

/// The same for what a column states: its unit, or else the end of a heading such as "time_ms".
std::string stated_time_unit(const Label& column);

/// Whether its unit is one such as "ticks" or "10 ms", which is not seconds and which no key names.
bool states_other_time_unit(const Label& column);

enum class AngleUnit { unstated, radians, degrees, turns, turns_per_minute };

/// From the words of a column's unit, or else of its heading.
AngleUnit stated_angle_unit(const Label& column);

}  // namespace hjb::logs
