// Cutting a table into runs of whole rows with rising time.
#pragma once

#include "hjb/logs/log.hpp"
#include "hjb/logs/table.hpp"

namespace hjb::logs {

/// Removes the rows that no run keeps, counts time from the start of each run, and notes what it did. Time must be in
/// seconds. The first `states` signals are states.
std::vector<Run> cut_into_runs(Table& table, int states);

}  // namespace hjb::logs
