// Turning the clocks of tables into seconds.
#pragma once

#include "hjb/base/error.hpp"
#include "hjb/logs/table.hpp"

namespace hjb::logs {

/// A clock that could be read in two ways. The message names the key that settles it.
struct UnclearClock : InputError {
  UnclearClock(const std::string& message, const char* init_option) : InputError(message), option(init_option) {}

  const char* option;  // of `hjb init`, which stands for that key
};

/// Applies the period, the dates and the unit. The tables of all logs come together, since they share one order of day
/// and month. Throws InputError.
void convert_to_seconds(std::vector<Table>& tables, const Request& request);

/// The times of a column's readings.
std::vector<double> times_of(const Column& column, const std::vector<double>& clock);

}  // namespace hjb::logs
