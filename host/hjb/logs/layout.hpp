// The layout of a delimited text file, for when no names are known that would find its header.
#pragma once

#include "hjb/logs/header.hpp"

namespace hjb::logs {

/// The line that best names the numbers below it, or numbered columns if the file is a bare matrix. A column of dates
/// or times of day gets the unit "s", and the name "time" if it has none. Empty if the file has no rows of numbers, or
/// has text above them that is no header.
std::optional<Header> guess_header(Lines& lines);

/// Whether a row is one of units, and so is not the header.
bool looks_like_units(const Headings& row);

}  // namespace hjb::logs
