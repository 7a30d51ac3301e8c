// Telling hjb's outputs from each other, and from every other file.
#pragma once

#include <cstddef>
#include <string_view>

namespace hjb {

/// So much of the start of a file shows its kind. A report is signed at its end.
inline constexpr size_t kFileKindBytes = 1 << 25;

enum class FileKind { foreign, policy, learner, report, source, chart, timings, trajectory, trace, table };

/// Goes by the content, since a name proves nothing. Whatever hjb did not write is foreign, and so is a measured log.
FileKind kind_of(std::string_view content);

/// Such as "a policy".
std::string_view in_words(FileKind kind);

/// Whether one table has only some of the other's columns, as a prediction has of a recorded log.
bool has_fewer_columns(std::string_view head, std::string_view other_head);

}  // namespace hjb
