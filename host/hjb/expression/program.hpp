// A finished expression graph as straight-line code, and its evaluation at one point.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "hjb/expression/op.hpp"

namespace hjb {

struct Node {
  Op op = Op::constant;
  std::array<int, 3> operands{};  // earlier nodes; for an input or a parameter, operands[0] is its number
  double value = 0;               // of a constant

  std::span<const int> arguments() const { return std::span(operands).first(arity(op)); }
  bool operator==(const Node&) const = default;
};

struct Program {
  int inputs = 0;
  int parameters = 0;
  std::vector<Node> nodes;   // each after its operands
  std::vector<int> outputs;  // nodes

  int width() const { return static_cast<int>(outputs.size()); }
};

/// The value of an operation that is not a leaf.
double compute(Op op, double a, double b, double c);

/// Evaluates a program one point at a time, without allocating.
class Evaluator {
 public:
  explicit Evaluator(const Program& program = {});

  void set_parameters(std::span<const double> parameters);

  /// The outputs, which stay valid until the next call.
  std::span<const double> operator()(std::span<const double> inputs);

 private:
  struct Step {
    Op op;
    int result, a, b, c;
  };

  int inputs_;
  std::vector<Step> steps_;
  std::vector<int> output_slots_;
  std::vector<double> slots_;  // the inputs, the parameters, then a slot a node
  std::vector<double> outputs_;
};

}  // namespace hjb
