// Formulas as the text that a policy file stores.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hjb/expression/program.hpp"

namespace hjb::online {

/// `formula` with `replacement`, in parentheses, wherever it has the symbol `name`.
std::string substituted(std::string_view formula, std::string_view name, std::string_view replacement);

/// Each output of `program`, as a formula that `parse` reads. `names` stand for its inputs, then its parameters. The
/// program must wrap no angle, since no formula can.
std::vector<std::string> formulas_of(const Program& program, const std::vector<std::string>& names);

}  // namespace hjb::online
