// Bringing together signals that were logged on separate clocks or in separate files.
#pragma once

#include "hjb/logs/signal.hpp"

namespace hjb::logs {

/// The positions of the tables that belong together. A file with every required signal stands alone, and the others are
/// the topics of one experiment. `sources` gives each table's file. Throws InputError if a signal is in none of them.
std::vector<std::vector<size_t>> group_tables(const std::vector<Table>& tables, const std::vector<size_t>& sources,
                                              const Request& request);

/// Takes the numbers of one group, with time in seconds. Throws InputError if it is unclear what goes with what.
Recordings merge(const std::vector<Table*>& group, const Request& request);

}  // namespace hjb::logs
