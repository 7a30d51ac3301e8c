// A log of any format.
#pragma once

#include "hjb/logs/log.hpp"
#include "hjb/logs/table.hpp"

namespace hjb::logs {

/// The end of a file's name settles its format: .npy, .mat, or else delimited text.
enum class Format { text, npy, mat };
Format format_of(const Path& path);

Table read_table(const LogSource& source, const Request& request);

/// The headings that can be asked for together.
std::vector<std::string> list_headings(const Path& path);

}  // namespace hjb::logs
