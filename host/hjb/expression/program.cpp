#include "hjb/expression/program.hpp"

#include <algorithm>
#include <cmath>

namespace hjb {
namespace {

[[gnu::always_inline]] inline double compute_inline(Op op, double a, double b, double c) {
  switch (op) {
#define HJB_CASE(name, arity, value) \
  case Op::name: return value;
    HJB_OPERATIONS(HJB_CASE)
#undef HJB_CASE
    default: return a;
  }
}

}  // namespace

double compute(Op op, double a, double b, double c) { return compute_inline(op, a, b, c); }

Evaluator::Evaluator(const Program& program)
    : inputs_(program.inputs), slots_(program.inputs + program.parameters), outputs_(program.outputs.size()) {
  std::vector<int> slot_of;
  for (const Node& node : program.nodes) {
    const auto [a, b, c] = node.operands;
    if (node.op == Op::input || node.op == Op::parameter) {
      slot_of.push_back(node.op == Op::input ? a : inputs_ + a);
      continue;
    }
    slot_of.push_back(static_cast<int>(slots_.size()));
    slots_.push_back(node.value);
    if (node.op != Op::constant) steps_.push_back({node.op, slot_of.back(), slot_of[a], slot_of[b], slot_of[c]});
  }
  for (const int output : program.outputs) output_slots_.push_back(slot_of[output]);
}

void Evaluator::set_parameters(std::span<const double> parameters) {
  std::ranges::copy(parameters, slots_.begin() + inputs_);
}

std::span<const double> Evaluator::operator()(std::span<const double> inputs) {
  double* const slots = slots_.data();
  std::ranges::copy(inputs, slots);
  for (const Step& step : steps_)
    slots[step.result] = compute_inline(step.op, slots[step.a], slots[step.b], slots[step.c]);
  std::ranges::transform(output_slots_, outputs_.begin(), [&](int slot) { return slots[slot]; });
  return outputs_;
}

}  // namespace hjb
