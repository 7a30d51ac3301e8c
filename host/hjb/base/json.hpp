// The JSON type of policy files and summaries, declared only: include <nlohmann/json.hpp> to use it.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "hjb/base/matrix.hpp"

namespace hjb {

using Json = nlohmann::ordered_json;

/// A list of numbers, and a list of rows.
Json json_list(const Vector& vector);
Json json_rows(const Matrix& matrix);

/// The reverse of `json_rows`. Throws InputError unless there are `rows` lists of `columns` numbers.
Matrix matrix_from_json(const Json& json, Index rows, Index columns);

/// Indented text that ends in a newline. Bytes that are not UTF-8 become U+FFFD.
std::string json_text(const Json& json);

/// Throws InputError if `content` is not JSON, or is nested more deeply than any file of ours.
Json parse_json(std::string_view content);

}  // namespace hjb
