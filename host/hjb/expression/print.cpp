#include "hjb/expression/print.hpp"

#include <cctype>

namespace hjb {
namespace {

/// `pattern` with each lone a, b or c replaced by that operand's name.
std::string fill(const std::string& pattern, const Node& node, const std::vector<std::string>& names) {
  const auto in_word = [&](size_t at) { return at < pattern.size() && std::isalnum(pattern[at]) != 0; };
  std::string value;
  for (size_t at = 0; at < pattern.size(); ++at) {
    const char letter = pattern[at];
    const bool is_operand = letter >= 'a' && letter <= 'c' && !in_word(at - 1) && !in_word(at + 1);
    value += is_operand ? names[node.operands[letter - 'a']] : std::string(1, letter);
  }
  return value;
}

}  // namespace

std::string_view c_pattern(Op op) {
#define HJB_PATTERN(name, arity, value) #value,
  static constexpr std::string_view kPatterns[] = {"", "", "", HJB_OPERATIONS(HJB_PATTERN)};
#undef HJB_PATTERN
  return kPatterns[static_cast<int>(op)];
}

std::string print(const Program& program, const Syntax& syntax) {
  std::vector<std::vector<int>> outputs_of(program.nodes.size());
  for (int output = 0; output < program.width(); ++output) outputs_of[program.outputs[output]].push_back(output);
  std::vector<std::string> names;
  std::string source;
  int defined = 0;
  for (const Node& node : program.nodes) {
    if (arity(node.op) == 0) {
      names.push_back(syntax.leaf(node));
    } else {
      names.push_back('t' + std::to_string(defined++));
      source += syntax.define(names.back(), fill(syntax.pattern(node.op), node, names)) + '\n';
    }
    for (const int output : outputs_of[names.size() - 1]) source += syntax.store(output, names.back()) + '\n';
  }
  return source;
}

}  // namespace hjb
