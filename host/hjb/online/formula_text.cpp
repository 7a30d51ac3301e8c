#include "hjb/online/formula_text.hpp"

#include <algorithm>
#include <cctype>

#include "hjb/base/error.hpp"
#include "hjb/base/limits.hpp"
#include "hjb/base/text.hpp"
#include "hjb/expression/print.hpp"

namespace hjb::online {
namespace {

bool is_in_word(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '.';
}

/// `operands` are those of an operation, as formulas that need no parentheses.
std::string formula_of(Op op, const std::vector<std::string>& operands) {
  const std::string& a = operands.front();
  const std::string& b = operands[std::min<size_t>(1, operands.size() - 1)];
  switch (op) {
    case Op::add: return text("{} + {}", a, b);
    case Op::subtract: return text("{} - {}", a, b);
    case Op::multiply: return text("{}*{}", a, b);
    case Op::divide: return text("{}/({})", a, b);
    case Op::negate: return text("(-{})", a);
    case Op::less: return text("max(sign({} - {}), 0)", b, a);
    case Op::select: return text("({0}*{1} + (1 - {0})*{2})", a, b, operands[2]);  // a condition is 0 or 1
    case Op::abs: return text("abs({})", a);
    default: return text("{}({})", c_pattern(op).substr(0, c_pattern(op).find('(')), join(operands));
  }
}

}  // namespace

std::string substituted(std::string_view formula, std::string_view name, std::string_view replacement) {
  std::string result;
  while (!formula.empty()) {
    const size_t length = std::ranges::find_if_not(formula, is_in_word) - formula.begin();
    const std::string_view word = formula.substr(0, std::max<size_t>(length, 1));
    formula.remove_prefix(word.size());
    const size_t next = formula.find_first_not_of(" \t\r\n");
    const bool is_function = next != std::string_view::npos && formula[next] == '(';
    result += word == name && !is_function ? text("({})", replacement) : std::string(word);
  }
  return result;
}

// Only a sum needs parentheses, and not within a longer sum, so that a polynomial is not deeply nested.
std::vector<std::string> formulas_of(const Program& program, const std::vector<std::string>& names) {
  std::vector<std::string> formulas;
  for (const Node& node : program.nodes) {
    std::vector<std::string> operands;
    for (const int operand : node.arguments()) {
      const Op inner = program.nodes[operand].op;
      const bool is_bare = (inner != Op::add && inner != Op::subtract) || node.op == Op::add;
      operands.push_back(is_bare ? formulas[operand] : '(' + formulas[operand] + ')');
    }
    if (node.op == Op::constant)
      formulas.push_back(node.value < 0 ? text("({})", node.value) : text("{}", node.value));
    else if (operands.empty())
      formulas.push_back(names[node.operands[0] + (node.op == Op::parameter ? program.inputs : 0)]);
    else
      formulas.push_back(formula_of(node.op, operands));
    if (formulas.back().size() > limits::kExpressionLength)
      throw InputError(text("what was learned needs a formula of more than {} characters: use fewer terms",
                            limits::kExpressionLength));
  }
  std::vector<std::string> outputs;
  outputs.reserve(program.outputs.size());
  for (const int output : program.outputs) outputs.push_back(formulas[output]);
  return outputs;
}

}  // namespace hjb::online
