// A log of any format.
#pragma once

#include "hjb/logs/headings.hpp"
#include "hjb/logs/log.hpp"

namespace hjb::logs {

/// The end of a file's name settles its format: .npy, .mat, or else delimited text.
enum class Format { text, npy, mat };
Format format_of(const Path& path);

/// For messages: without control characters.
std::string name_of(const LogSource& source);

/// A table for each clock, with time and values as the source has them.
std::vector<Table> read_tables(const LogSource& source, Request request);

/// The columns that can be asked for.
Headings list_headings(const Path& path);

}  // namespace hjb::logs
