// Problems as TOML, and as JSON with the same keys. Readers validate, and throw InputError naming the line and key.
#pragma once

#include <string_view>

#include "hjb/base/files.hpp"
#include "hjb/base/json.hpp"
#include "hjb/problem/problem.hpp"

namespace hjb {

Problem load_problem(const Path& path);

/// `source` names the text in messages.
Problem parse_problem(std::string_view toml, std::string_view source = "problem");

Problem problem_from_json(const Json& json, std::string_view source = "problem");

/// JSON has no infinity, so an absent limit is the string "inf" or "-inf".
Json to_json(Problem problem);

}  // namespace hjb
