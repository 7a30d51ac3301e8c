#include "hjb/backend/cpu/lane_state.hpp"

#include <algorithm>

namespace hjb::cpu {
namespace {

constexpr int kNone = -1;

/// An entry passes its value to one follower at most. Further copies of it, copies of a held entry, and one entry of
/// each cycle of copies are computed like any other.
std::vector<LaneStep::DelayLine> find_delay_lines(const Program& step, int first_input, int size) {
  const auto source_of = [&](int entry) {
    const Node& node = step.nodes[step.outputs[entry]];
    const int source = node.operands[0] - first_input;
    return node.op == Op::input && source >= 0 && source < size ? source : kNone;
  };
  std::vector<int> follower(size, kNone);
  std::vector<bool> follows(size), is_placed(size);
  for (int entry = 0; entry < size; ++entry) {
    const int source = source_of(entry);
    is_placed[entry] = source == entry;
    if (source == kNone || source_of(source) == source || follower[source] != kNone) continue;
    follower[source] = entry;
    follows[entry] = true;
  }
  std::vector<LaneStep::DelayLine> lines;
  for (const bool is_cycle : {false, true})
    for (int first = 0; first < size; ++first) {
      if (is_placed[first] || follows[first] != is_cycle) continue;
      LaneStep::DelayLine& line = lines.emplace_back();
      for (int entry = first; entry != kNone && !is_placed[entry]; entry = follower[entry]) {
        line.push_back(entry);
        is_placed[entry] = true;
      }
    }
  return lines;
}

Program computed_part(const Program& step, int size, const std::vector<LaneStep::DelayLine>& lines) {
  Program part{step.inputs, step.parameters, step.nodes};
  for (const LaneStep::DelayLine& line : lines) part.outputs.push_back(step.outputs[line.front()]);
  part.outputs.insert(part.outputs.end(), step.outputs.begin() + size, step.outputs.end());
  return part;
}

std::vector<bool> inputs_read(const Program& program) {
  std::vector<bool> is_read(program.inputs);
  const auto read = [&](int id) {
    if (program.nodes[id].op == Op::input) is_read[program.nodes[id].operands[0]] = true;
  };
  for (const Node& node : program.nodes) std::ranges::for_each(node.arguments(), read);
  std::ranges::for_each(program.outputs, read);
  return is_read;
}

}  // namespace

LaneStep::LaneStep(const Program& step, int first_input, int size, const Simd& simd)
    : first_input(first_input),
      size(size),
      lines(find_delay_lines(step, first_input, size)),
      is_read(inputs_read(computed_part(step, size, lines))),
      program(computed_part(step, size, lines), simd) {}

LaneState::LaneState(const LaneStep& step, Buffer slots)
    : step_(step), slots_(std::move(slots)), outputs_(step.program.width() * kLanes), locations_(step.size) {
  int rows = 0;
  for (const LaneStep::DelayLine& line : step.lines) {
    const int length = static_cast<int>(line.size());
    if (length == 1) continue;
    for (int lag = 0; lag < length; ++lag) {
      const int input = step.first_input + line[lag];
      locations_[line[lag]] = {static_cast<int>(rings_.size()), lag};
      if (step.is_read[input]) taps_.push_back(line[lag]);
    }
    rings_.push_back({rows, length});
    rows += length;
  }
  ring_rows_ = Buffer(rows * kLanes);
}

void LaneState::advance(Index lanes) {
  for (const int tap : taps_) std::copy_n(entry(tap), lanes, input(step_.first_input + tap));
  step_.program.run(slots_, outputs_.data(), lanes);
  for (Ring& ring : rings_) ring.head = (ring.head == 0 ? ring.length : ring.head) - 1;
  const double* output = outputs_.data();
  for (const LaneStep::DelayLine& line : step_.lines) {
    std::copy_n(output, lanes, entry(line.front()));
    output += kLanes;
  }
}

}  // namespace hjb::cpu
