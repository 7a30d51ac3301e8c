// A program as source code.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "hjb/expression/program.hpp"

namespace hjb {

/// An operation in C, in terms of the operands a, b and c.
std::string_view c_pattern(Op op);

/// How a language spells a program.
struct Syntax {
  /// An input, a parameter or a constant, as an operand that needs no parentheses. Called once a node, in order.
  std::function<std::string(const Node&)> leaf;
  /// The line that gives a name to a value.
  std::function<std::string(const std::string& name, const std::string& value)> define;
  /// The line that stores an output, or nothing. It follows the line that defines its value.
  std::function<std::string(int output, const std::string& value)> store;
  std::function<std::string(Op)> pattern = [](Op op) { return std::string(c_pattern(op)); };
  /// Values that are used once are written where they are used, for up to this many characters in one operation's
  /// operands. The order of evaluation stays the same.
  size_t nested_length = 0;
};

/// One statement a line. Intermediate values are named t0, t1, ...
std::string print(const Program& program, const Syntax& syntax);

}  // namespace hjb
