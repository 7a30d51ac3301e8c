// Logs as delimited text.
#pragma once

#include "hjb/base/files.hpp"
#include "hjb/logs/table.hpp"

namespace hjb::logs {

/// A table for each clock.
std::vector<Table> read_delimited(const Path& path, const Request& request);

}  // namespace hjb::logs
