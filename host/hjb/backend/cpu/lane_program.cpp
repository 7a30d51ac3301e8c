#include "hjb/backend/cpu/lane_program.hpp"

#include <algorithm>

#include "hjb/backend/cpu/machine_code.hpp"
#include "hjb/backend/schedule.hpp"

namespace hjb::cpu {

using namespace lowered;

/// Turns each stretch of steps that suits machine code into a call of it, and each other step into an instruction.
class Lowering {
 public:
  Lowering(const Program& program, LaneProgram& lowered)
      : out_(lowered),
        is_compiled_(lowered.simd_.has_avx2 && can_make_machine_code() ? suits_machine_code : never),
        schedule_(fuse(program)),
        slot_of_scalar_(schedule_.scalars.size(), -1) {}

  void lower() {
    find_matrices(schedule_, kMostMatrixRows);
    gather_compiled_steps(schedule_, is_compiled_);
    assign_slots(schedule_);
    out_.slot_count_ = schedule_.slots;
    std::vector<std::span<const Step>> stretches;
    for (std::span<const Step> rest = schedule_.steps; !rest.empty();) {
      const size_t compiled = stretch_length(rest);
      if (compiled > 0) stretches.push_back(rest.first(compiled));
      out_.instructions_.push_back(compiled > 0 ? Instruction{Instruction::Kind::routine} : instruction(rest.front()));
      rest = rest.subspan(std::max<size_t>(compiled, 1));
    }
    MachineCode code = make_machine_code(schedule_, stretches);
    out_.routines_ = std::move(code.routines);
    out_.machine_code_ = std::move(code.memory);
    if (out_.machine_code_) out_.routine_scalars_ = Buffer(std::ssize(schedule_.scalars) * MachineCode::kCopies);
    out_.scalars_ = schedule_.scalars;
  }

 private:
  /// Of a routine. Short loops let the processor overlap one vector of lanes with the next.
  static constexpr size_t kMostTerms = 80;

  static bool never(const Step&) { return false; }

  size_t stretch_length(std::span<const Step> steps) const {
    size_t length = 0;
    for (size_t terms = 0; length < steps.size() && is_compiled_(steps[length]) && terms < kMostTerms; ++length)
      terms += steps[length].terms.size();
    return length;
  }

  Instruction instruction(const Step& step) {
    if (step.kind == Step::Kind::matrix) return matrix(step);
    Instruction made = step.kind == Step::Kind::sum ? sum(step.terms) : operation(step);
    const Place place = schedule_.places[step.results[0]];
    made.is_output = place.kind == Place::Kind::output;
    made.result = place.number * static_cast<int>(kLanes);
    return made;
  }

  Instruction operation(const Step& step) {
    std::array<int, 3> places{};
    for (size_t k = 0; k < step.terms.size(); ++k) places[k] = slot(step.terms[k].a);
    return {.kind = Instruction::Kind::operation, .op = step.op, .a = places[0], .b = places[1], .c = places[2]};
  }

  Instruction sum(std::vector<Term> terms) {
    constexpr int kAdded = 0, kSubtracted = 1, kScaled = 2;
    const auto group = [&](const Term& term) {
      if (term.b == kNoValue || is_scalar(term.b)) return kScaled;
      return term.negative ? kSubtracted : kAdded;
    };
    std::ranges::stable_sort(terms, {}, group);
    std::array<int, 3> counts{};
    for (const Term& term : terms) {
      ++counts[group(term)];
      if (term.b != kNoValue && is_scalar(term.b)) out_.to_summands_.push_back(weight(term, out_.summands_.size()));
      out_.summands_.push_back({slot(term.a), group(term) == kScaled ? 0 : slot(term.b), sign(term)});
    }
    return {.kind = Instruction::Kind::sum, .a = counts[kAdded], .b = counts[kSubtracted], .c = counts[kScaled]};
  }

  Instruction matrix(const Step& step) {
    const size_t rows = step.results.size(), columns = step.terms.size() / rows;
    for (const int result : step.results) out_.matrix_places_.push_back(slot(result));
    for (size_t column = 0; column < columns; ++column) {
      out_.matrix_places_.push_back(slot(step.terms[column].a));
      for (size_t row = 0; row < rows; ++row) {
        out_.to_weights_.push_back(weight(step.terms[row * columns + column], out_.weights_.size()));
        out_.weights_.push_back(0);
      }
    }
    return {.kind = Instruction::Kind::matrix, .a = static_cast<int>(rows), .b = static_cast<int>(columns)};
  }

  static double sign(const Term& term) { return term.negative ? -1 : 1; }
  bool is_scalar(int value) const { return schedule_.places[value].kind == Place::Kind::scalar; }

  LaneProgram::Binding weight(const Term& term, size_t place) const {
    return {schedule_.places[term.b].number, static_cast<int>(place), sign(term)};
  }

  /// The offset of a value's slot. A scalar gets one at its first use.
  int slot(int value) {
    const int number = schedule_.places[value].number;
    if (!is_scalar(value)) return number * static_cast<int>(kLanes);
    if (slot_of_scalar_[number] < 0) {
      slot_of_scalar_[number] = out_.slot_count_++ * static_cast<int>(kLanes);
      out_.to_slots_.push_back({number, slot_of_scalar_[number]});
    }
    return slot_of_scalar_[number];
  }

  LaneProgram& out_;
  bool (*is_compiled_)(const Step&);
  Schedule schedule_;
  std::vector<int> slot_of_scalar_;
};

LaneProgram::LaneProgram(const Program& program, const Simd& simd)
    : simd_(simd), inputs_(program.inputs), width_(program.width()) {
  Lowering(program, *this).lower();
}

Buffer LaneProgram::bind(const Vector& parameters) {
  std::vector<double> values(scalars_.size());
  for (size_t k = 0; k < values.size(); ++k) {
    const auto& [op, operands, constant] = scalars_[k];
    const auto [a, b, c] = operands;
    if (arity(op) > 0) {
      values[k] = compute(op, values[a], values[b], values[c]);
    } else {
      values[k] = op == Op::parameter ? parameters[a] : constant;
    }
    if (machine_code_) std::fill_n(routine_scalars_.data() + k * MachineCode::kCopies, MachineCode::kCopies, values[k]);
  }
  for (const auto& [scalar, place, sign] : to_summands_) summands_[place].scale = sign * values[scalar];
  for (const auto& [scalar, place, sign] : to_weights_) weights_[place] = sign * values[scalar];
  Buffer slots(slot_count_ * kLanes);
  for (const auto& [scalar, place, sign] : to_slots_) std::fill_n(slots.data() + place, kLanes, sign * values[scalar]);
  return slots;
}

}  // namespace hjb::cpu
