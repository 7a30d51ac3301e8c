#include "function.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "canonical.hpp"
#include "hjb/base/text.hpp"
#include "hjb/expression/print.hpp"

namespace hjb::gpu {
namespace {

using namespace lowered;

// Lengths are in terms, which are about one instruction each.
constexpr size_t kLongestUnrolled = 3'000;
constexpr size_t kLongestWhole = 7'000;  // a compiler's time grows faster than the length of a function
constexpr size_t kPieceLength = 1'200;   // shorter pieces pass too many values through memory
constexpr size_t kMostMatrixRows = 16;

/// Such a number fits in an instruction, and is part of a formula's structure more often than of its data.
bool is_trivial(const Node& node) {
  const double size = std::abs(node.value);
  return node.op == Op::constant && (size == 0 || size == 0.5 || size == 1 || size == 2);
}

size_t code_length(const Step& step) {
  const size_t rows = step.results.size();
  return step.kind == Step::Kind::matrix ? step.terms.size() / rows + 2 * rows : step.terms.size();
}

size_t code_length(const Schedule& schedule) {
  size_t length = 0;
  for (const Step& step : schedule.steps) length += code_length(step);
  return length;
}

/// The entries of `values` for one schedule's scalars.
class ValueTable {
 public:
  ValueTable(const Schedule& schedule, Program& values)
      : schedule_(schedule), values_(values), first_node_(static_cast<int>(values.nodes.size())) {
    for (Node node : schedule.scalars) {
      for (int k = 0; k < arity(node.op); ++k) node.operands[k] += first_node_;
      values_.nodes.push_back(node);
    }
  }

  std::string scalar(int value) {
    const Node& node = schedule_.scalars[schedule_.places[value].number];
    return is_trivial(node) ? text("({:.1f})", node.value) : text("values[{}]", place({{value, false}}));
  }

  /// A pointer to the weights, column-major. The stages of a Runge-Kutta step share them.
  std::string weights(const Step& matrix) {
    const size_t columns = matrix.terms.size() / matrix.results.size();
    Entries entries;
    for (size_t column = 0; column < columns; ++column)
      for (size_t k = column; k < matrix.terms.size(); k += columns)
        entries.emplace_back(matrix.terms[k].b, matrix.terms[k].negative);
    return text("values + {}", place(entries));
  }

 private:
  using Entries = std::vector<std::pair<int, bool>>;  // scalar values, and whether each is negated

  int place(const Entries& entries) {
    const auto [known, is_new] = places_.try_emplace(entries, values_.width());
    if (!is_new) return known->second;
    for (const auto& [value, negative] : entries) {
      const int node = first_node_ + schedule_.places[value].number;
      values_.outputs.push_back(negative ? static_cast<int>(values_.nodes.size()) : node);
      if (negative) values_.nodes.push_back({Op::negate, {node}});
    }
    return known->second;
  }

  const Schedule& schedule_;
  Program& values_;
  int first_node_;
  std::map<Entries, int> places_;
};

class Printer {
 public:
  Printer(const Schedule& schedule, Program& values)
      : schedule_(schedule), table_(schedule, values), last_reader_(schedule.places.size()) {
    for (const Step& step : schedule.steps) for_each_operand(step, [&](int value) { last_reader_[value] = &step; });
  }

  /// Inputs are loaded first, so that their loads overlap.
  std::string whole() {
    std::string loads;
    for (int value = 0; value < std::ssize(schedule_.places); ++value) {
      if (!is_input(value)) continue;
      names_[value] = text("x{}", schedule_.places[value].number);
      loads += text("const double {} = in({});\n", names_[value], schedule_.places[value].number);
    }
    return loads + piece(schedule_.steps);
  }

  /// Values from earlier pieces are read from the array `slots`, and those for later pieces are left there.
  std::string piece(std::span<const Step> steps) {
    std::string lines;
    for (const Step& step : steps) {
      lines += statement(step);
      for (const int result : step.results) {
        const auto [kind, number] = schedule_.places[result];
        if (kind == Place::Kind::output) lines += text("out({}, {});\n", number, names_[result]);
        if (last_reader_[result] > &steps.back()) lines += text("slots[{}] = {};\n", number, names_[result]);
      }
    }
    names_.clear();
    // Loops index it, so it lies in memory. All products share it, so that it stays in the L1 cache.
    return longest_vector_ == 0 ? lines : text("double vector[{}];\n", std::exchange(longest_vector_, 0)) + lines;
  }

 private:
  bool is_input(int value) const {
    const auto [kind, number] = schedule_.places[value];
    return kind == Place::Kind::slot && number >= 0 && number < schedule_.inputs;
  }

  std::string operand(int value) {
    if (schedule_.places[value].kind == Place::Kind::scalar) return table_.scalar(value);
    const auto name = names_.find(value);
    return name != names_.end() ? name->second : text("slots[{}]", schedule_.places[value].number);
  }

  std::string statement(const Step& step) {
    const std::string name = text("t{}", statements_++);
    if (step.kind == Step::Kind::matrix) return matrix(step, name);
    names_[step.results[0]] = name;
    return step.kind == Step::Kind::sum ? sum(step, name) : operation(step, name);
  }

  std::string sum(const Step& step, const std::string& name) {
    std::string line = text("const double {} =", name);
    for (const Term& term : step.terms) {
      if (term.negative || &term != &step.terms.front()) line += term.negative ? " -" : " +";
      line += ' ' + operand(term.a);
      if (term.b != kNoValue) line += " * " + operand(term.b);
    }
    return line + ";\n";
  }

  std::string operation(const Step& step, const std::string& name) {
    std::vector<std::string> operands;
    operands.reserve(step.terms.size());
    for (char letter = 'a'; const Term& term : step.terms)
      operands.push_back(text("{} = {}", letter++, operand(term.a)));
    return text("double {0}; {{ const double {1}; {0} = {2}; }}\n", name, join(operands), c_pattern(step.op));
  }

  std::string matrix(const Step& step, const std::string& name) {
    const size_t rows = step.results.size();
    const size_t columns = step.terms.size() / rows;
    longest_vector_ = std::max(longest_vector_, columns);
    std::string line;
    for (size_t k = 0; k < columns; ++k) line += text("vector[{}] = {}; ", k, operand(step.terms[k].a));
    for (size_t row = 0; row < rows; ++row) names_[step.results[row]] = text("{}[{}]", name, row);
    return line + text("\ndouble {0}[{1}] = {{}}; add_product<{2}>({3}, vector, {0});\n", name, rows, columns,
                       table_.weights(step));
  }

  const Schedule& schedule_;
  ValueTable table_;
  std::vector<const Step*> last_reader_;
  std::map<int, std::string> names_;  // of the values in this piece
  size_t longest_vector_ = 0;         // of the products in this piece
  int statements_ = 0;
};

std::string inline_function(const std::string& name, const std::string& body) {
  return text("template <class In, class Out>\n__device__ __forceinline__ void {}(In in, Out out) {{\n{}}}\n", name,
              body);
}

/// A function for each piece, then one that calls them.
std::string function_in_pieces(const std::string& name, const Schedule& schedule, Printer& printer) {
  std::string pieces, calls = text("double slots[{}];\n", std::max(schedule.slots, 1));
  for (int input = 0; input < schedule.inputs; ++input) calls += text("slots[{0}] = in({0});\n", input);
  std::span<const Step> rest = schedule.steps;
  for (int number = 0; !rest.empty(); ++number) {
    size_t count = 0;
    for (size_t length = 0; count < rest.size() && length < kPieceLength; ++count) length += code_length(rest[count]);
    pieces +=
        text("template <class Out>\n__device__ __noinline__ void {}{}(double* __restrict__ slots, Out out) {{\n{}}}\n",
             name, number, printer.piece(rest.first(count)));
    calls += text("{}{}(slots, out);\n", name, number);
    rest = rest.subspan(count);
  }
  return pieces + inline_function(name, calls);
}

}  // namespace

std::string device_function(const std::string& name, const Program& program, Style style, Program& values) {
  Schedule schedule = fuse(program);
  if (style == Style::compact) {
    make_canonical(schedule);
    if (code_length(schedule) > kLongestUnrolled) find_matrices(schedule, kMostMatrixRows);
  }
  assign_slots(schedule);
  values.parameters = std::max(values.parameters, program.parameters);
  Printer printer(schedule, values);
  return code_length(schedule) <= kLongestWhole ? inline_function(name, printer.whole())
                                                : function_in_pieces(name, schedule, printer);
}

}  // namespace hjb::gpu
