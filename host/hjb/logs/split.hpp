// Splitting a table into recordings, in each of which every signal's time rises.
#pragma once

#include "hjb/logs/signal.hpp"

namespace hjb::logs {

/// Takes the table's numbers, scales them, and notes in the table what it repaired. Time must be in seconds.
Recordings split_into_recordings(Table& table, const Request& request);

}  // namespace hjb::logs
