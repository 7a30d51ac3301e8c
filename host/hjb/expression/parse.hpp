// Users' formulas, from text to the graph.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "hjb/expression/expr.hpp"

namespace hjb {

using Symbols = std::map<std::string, Expr, std::less<>>;

/// Reads + - * / ^, parentheses, `pi`, the usual functions and the names in `symbols`. -x^2 is -(x^2).
/// Throws InputError with the cause and its column.
Expr parse(std::string_view formula, const Symbols& symbols);

/// Whether a formula could use `name` as a symbol.
bool is_symbol_name(std::string_view name);

}  // namespace hjb
