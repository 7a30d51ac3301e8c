// The one path from files to signals, which `hjb init` and every other command share.
#pragma once

#include "hjb/logs/log.hpp"

namespace hjb::logs {

/// Reads the tables, turns their clocks into seconds, merges them into recordings, and removes outliers.
Recordings read_recordings(const std::vector<LogSource>& sources, Request request, std::vector<std::string>& notes);

}  // namespace hjb::logs
