// Reading and writing whole files.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace hjb {

using Path = std::filesystem::path;

/// Throws InputError if the file cannot be read or is longer than `most_bytes`.
std::string read_file(const Path& path, size_t most_bytes);

/// Replaces the file in one step: a failure or a kill leaves the earlier file whole. Throws MachineError, or
/// InputError if the content is an output of hjb and the earlier file is of another kind (see file_kind.hpp).
void write_file(const Path& path, std::string_view content);

/// Removes the temporary file of a `write_file` in progress. Safe in a signal handler.
void abandon_write();

/// Call before long work. Throws if an output cannot be written, or would overwrite an input, another output or
/// a file that hjb did not write. Empty paths are skipped.
void check_outputs(const std::vector<Path>& outputs, const std::vector<Path>& inputs);

}  // namespace hjb
