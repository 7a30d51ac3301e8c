#include "hjb/expression/print.hpp"

#include <cctype>

namespace hjb {
namespace {

/// How tightly an operation holds its operands, in all the languages that are printed.
enum class Binding { choice, sum, product, sign, whole };

Binding binding(Op op) {
  if (op == Op::less || op == Op::select) return Binding::choice;
  if (op == Op::add || op == Op::subtract) return Binding::sum;
  if (op == Op::multiply || op == Op::divide) return Binding::product;
  return op == Op::negate ? Binding::sign : Binding::whole;
}

/// A node's value as source: a name, or a formula that has not been given one.
struct Phrase {
  std::string source;
  Binding binding = Binding::whole;
  bool is_formula = false;
};

std::string as_operand(const Phrase& phrase, Op op, bool is_first) {
  const Binding outer = binding(op);
  const bool is_bare =
      outer == Binding::whole || phrase.binding > outer || (phrase.binding == outer && is_first && arity(op) == 2);
  return is_bare ? phrase.source : '(' + phrase.source + ')';
}

/// `pattern` with each lone a, b or c replaced by that operand.
std::string fill(const std::string& pattern, const Node& node, const std::vector<Phrase>& phrases) {
  const auto in_word = [&](size_t at) { return at < pattern.size() && std::isalnum(pattern[at]) != 0; };
  std::string value;
  for (size_t at = 0; at < pattern.size(); ++at) {
    const char letter = pattern[at];
    const bool is_operand = letter >= 'a' && letter <= 'c' && !in_word(at - 1) && !in_word(at + 1);
    if (is_operand)
      value += as_operand(phrases[node.operands[letter - 'a']], node.op, letter == 'a');
    else
      value += letter;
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
  std::vector<int> uses(program.nodes.size());
  for (const Node& node : program.nodes)
    for (const int operand : node.arguments()) ++uses[operand];

  std::vector<Phrase> phrases;
  std::string source;
  int defined = 0;
  const auto give_name = [&](Phrase& phrase) {
    if (!phrase.is_formula) return;
    const std::string name = 't' + std::to_string(defined++);
    source += syntax.define(name, phrase.source) + '\n';
    phrase = {name};
  };
  for (size_t id = 0; const Node& node : program.nodes) {
    size_t length = 0;
    for (const int operand : node.arguments()) length += phrases[operand].source.size();
    for (const int operand : node.arguments()) {
      if (length <= syntax.nested_length) break;
      length -= phrases[operand].source.size();
      give_name(phrases[operand]);
    }
    phrases.push_back(arity(node.op) == 0
                          ? Phrase{syntax.leaf(node)}
                          : Phrase{fill(syntax.pattern(node.op), node, phrases), binding(node.op), true});
    // A choice between whole numbers has an integer type in C until it is named.
    if (syntax.nested_length == 0 || uses[id] != 1 || !outputs_of[id].empty() || binding(node.op) == Binding::choice)
      give_name(phrases[id]);
    for (const int output : outputs_of[id])
      if (const std::string line = syntax.store(output, phrases[id].source); !line.empty()) source += line + '\n';
    ++id;
  }
  return source;
}

}  // namespace hjb
