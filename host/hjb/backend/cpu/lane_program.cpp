#include "hjb/backend/cpu/lane_program.hpp"

#include <algorithm>

namespace hjb::cpu {

/// Fuses each tree of sums and products into one instruction, and reuses slots so that they stay in the L1 cache.
class Lowering {
 public:
  Lowering(const Program& program, LaneProgram& lowered)
      : nodes_(program.nodes),
        outputs_of_(nodes_.size()),
        uses_(nodes_.size()),
        fused_(nodes_.size()),
        slot_of_(nodes_.size(), -1),
        out_(lowered) {
    for (int k = 0; k < program.width(); ++k) outputs_of_[program.outputs[k]].push_back(k);
    for (const Node& node : nodes_)
      for (const int argument : node.arguments()) ++uses_[argument];
    for (const Node& node : nodes_)
      for (const int argument : node.arguments())
        fused_[argument] = is_sum(node) && uses_[argument] == 1 && outputs_of_[argument].empty() &&
                           (is_sum(nodes_[argument]) || nodes_[argument].op == Op::multiply);
    out_.slot_count_ = (program.inputs + 3) / 4 * 4;
    for (int id = 0; id < std::ssize(nodes_); ++id)
      if (!fused_[id]) lower(id);
  }

 private:
  /// sign * a * b, or sign * a if b is negative.
  struct Part {
    double sign;
    int a, b;
  };

  static bool is_sum(const Node& node) {
    return node.op == Op::add || node.op == Op::subtract || node.op == Op::negate;
  }
  bool is_scalar(int id) const { return nodes_[id].op == Op::constant || nodes_[id].op == Op::parameter; }

  void lower(int id) {
    const Node& node = nodes_[id];
    std::span<const int> copies = outputs_of_[id];
    if (arity(node.op) > 0) {
      const bool scales = node.op == Op::multiply && (is_scalar(node.operands[0]) || is_scalar(node.operands[1]));
      Instruction instruction = is_sum(node) || scales ? sum(parts(id)) : operation(node);
      instruction.is_output = uses_[id] == 0 && copies.size() == 1;
      instruction.result = instruction.is_output ? copies[0] * kLanes : slot_of_[id] = take_slot();
      out_.code_.push_back(instruction);
      if (instruction.is_output) return;
    }
    uses_[id] += static_cast<int>(copies.size());
    for (const int output : copies) {
      Instruction copy = sum({{1, id, -1}});
      copy.is_output = true, copy.result = output * kLanes;
      out_.code_.push_back(copy);
    }
  }

  std::vector<Part> parts(int root) const {
    std::vector<Part> found, pending{{1, root, -1}};
    while (!pending.empty()) {
      const Part part = pending.back();
      pending.pop_back();
      const Node& node = nodes_[part.a];
      const auto [a, b, c] = node.operands;
      if (part.a != root && !fused_[part.a]) {
        found.push_back(part);
      } else if (node.op == Op::multiply) {
        found.push_back(is_scalar(a) ? Part{part.sign, b, a} : Part{part.sign, a, b});
      } else {
        if (node.op != Op::negate) pending.push_back({node.op == Op::add ? part.sign : -part.sign, b, -1});
        pending.push_back({node.op == Op::negate ? -part.sign : part.sign, a, -1});
      }
    }
    return found;
  }

  Instruction sum(std::vector<Part> parts) {
    const auto kind = [&](const Part& part) { return part.b < 0 || is_scalar(part.b) ? 2 : part.sign < 0 ? 1 : 0; };
    std::ranges::stable_sort(parts, {}, kind);
    std::array<int, 3> counts{};
    for (const Part& part : parts) {
      ++counts[kind(part)];
      if (part.b >= 0 && is_scalar(part.b))
        out_.scales_.push_back({nodes_[part.b], part.sign, static_cast<int>(out_.summands_.size())});
      out_.summands_.push_back({read(part.a), kind(part) < 2 ? read(part.b) : 0, part.sign});
    }
    return {Op::add, false, 0, counts[0], counts[1], counts[2]};
  }

  Instruction operation(const Node& node) {
    std::array<int, 3> places{};
    for (int k = 0; k < arity(node.op); ++k) places[k] = read(node.operands[k]);
    return {node.op, false, 0, places[0], places[1], places[2]};
  }

  /// The place of an operand. Its slot is freed at its last use; the same instruction may then write there.
  int read(int id) {
    if (nodes_[id].op == Op::input) return nodes_[id].operands[0] * kLanes;
    if (is_scalar(id) && slot_of_[id] < 0) {
      slot_of_[id] = out_.slot_count_++ * kLanes;
      out_.broadcasts_.push_back({nodes_[id], 1, slot_of_[id]});
    }
    if (!is_scalar(id) && --uses_[id] == 0) free_slots_.push_back(slot_of_[id]);
    return slot_of_[id];
  }

  int take_slot() {
    if (free_slots_.empty()) return out_.slot_count_++ * kLanes;
    const int slot = free_slots_.back();
    free_slots_.pop_back();
    return slot;
  }

  const std::vector<Node>& nodes_;
  std::vector<std::vector<int>> outputs_of_;
  std::vector<int> uses_;
  std::vector<bool> fused_;
  std::vector<int> slot_of_, free_slots_;
  LaneProgram& out_;
};

LaneProgram::LaneProgram(const Program& program, const Simd& simd)
    : simd_(simd), inputs_(program.inputs), width_(program.width()) {
  const Lowering lowering(program, *this);
}

Buffer LaneProgram::bind(const Vector& parameters) {
  const auto value = [&](const Scalar& scalar) {
    return scalar.sign * (scalar.node.op == Op::parameter ? parameters[scalar.node.operands[0]] : scalar.node.value);
  };
  for (const Scalar& scalar : scales_) summands_[scalar.place].scale = value(scalar);
  Buffer slots(slot_count_ * kLanes);
  for (const Scalar& scalar : broadcasts_) std::fill_n(slots.data() + scalar.place, kLanes, value(scalar));
  return slots;
}

}  // namespace hjb::cpu
