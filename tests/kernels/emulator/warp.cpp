// Running a kernel, a warp at a time.
#include <algorithm>
#include <bit>
#include <climits>
#include <cstring>
#include <utility>

#include "ptx.hpp"

namespace hjb::emulator {
namespace {

using Mask = std::uint32_t;
constexpr Mask kAllLanes = ~Mask{0};

void for_each_lane(Mask mask, auto visit) {
  for (; mask != 0; mask &= mask - 1) visit(std::countr_zero(mask));
}

/// Lanes that are at the same instruction.
struct Group {
  int next;
  Mask lanes;
  bool waits = false;  // for the rest of the warp
};

class Warp {
 public:
  Warp(const Module& module, const Launch& launch, std::vector<char>& shared, unsigned first_thread)
      : module_(module),
        launch_(launch),
        shared_(shared),
        registers_(module.registers),
        local_(kWarp * module.local_bytes) {
    for (const auto& [value, number] : module.constants) fill(number, value);
    fill(kBlockSize, launch.threads);
    fill(kGridSize, launch.blocks);
    for (int lane = 0; lane < kWarp; ++lane) registers_[kThreadIndex].lanes[lane] = first_thread + lane;
  }

  void start(const Function& kernel, unsigned block) {
    fill(kBlockIndex, block);
    std::ranges::fill(local_, -1);
    for (size_t k = 0; k < kernel.parameters.size(); ++k)
      for (int lane = 0; lane < kWarp; ++lane)
        std::memcpy(local(lane, kernel.parameters[k].address), launch_.arguments[k], kernel.parameters[k].bytes);
    groups_ = {{kernel.entry, kAllLanes}};
  }

  /// Returns the instruction after the barrier where it stopped, or -1 at its end.
  int resume() { return run(groups_) ? groups_.front().next : -1; }

 private:
  using Kind = Instruction::Kind;

  void fill(int number, Word value) { std::ranges::fill(registers_[number].lanes, value); }
  char* local(int lane, Word address) { return local_.data() + lane * module_.local_bytes + address; }

  static void merge(std::vector<Group>& groups) {
    std::ranges::sort(groups, {}, &Group::next);
    for (size_t k = 1; k < groups.size(); ++k)
      if (groups[k].next == groups[k - 1].next)
        groups[k] = {groups[k].next, groups[k].lanes | std::exchange(groups[k - 1].lanes, 0)};
    std::erase_if(groups, [](const Group& group) { return group.lanes == 0; });
  }

  /// The group that is earliest in the code goes first, so lanes that part meet again. True at a barrier.
  bool run(std::vector<Group>& groups) {
    for (; !groups.empty(); merge(groups)) {
      const auto group = std::ranges::find(groups, false, &Group::waits);
      if (group == groups.end()) fail("some lanes of a warp miss a barrier or an mma");
      const int meeting = group + 1 == groups.end() ? INT_MAX : group[1].next;
      while (group->next < meeting && run_straight(module_.code[group->next], group->lanes)) ++group->next;
      if (group->next == meeting) continue;

      const Instruction& in = module_.code[group->next];
      const bool needs_warp = in.kind == Kind::barrier || in.kind == Kind::mma;
      const Mask active = guarded(in, group->lanes);
      group->waits = needs_warp && active != kAllLanes;
      if (group->waits) continue;
      ++group->next;
      if (in.kind == Kind::barrier) return true;
      if (in.kind == Kind::mma) multiply(module_.fragments[in.target]);
      if (!needs_warp) group->lanes &= ~active;
      if (in.kind == Kind::branch) groups.push_back({in.target, active});
    }
    return false;
  }

  Mask guarded(const Instruction& in, Mask lanes) const {
    if (in.guard < 0) return lanes;
    Mask holds = 0;
    for (int lane = 0; lane < kWarp; ++lane) holds |= static_cast<Mask>(registers_[in.guard].lanes[lane]) << lane;
    return lanes & (in.guard_is_negated ? ~holds : holds);
  }

  /// False, having done nothing, if the instruction is one that steers lanes.
  bool run_straight(const Instruction& in, Mask lanes) {
    switch (in.kind) {
      case Kind::arithmetic: compute(in, guarded(in, lanes)); return true;
      case Kind::load: load(in, guarded(in, lanes)); return true;
      case Kind::store: store(in, guarded(in, lanes)); return true;
      case Kind::call: call(module_.calls[in.target], guarded(in, lanes)); return true;
      default: return false;
    }
  }

  void keep(const Register& values, int result, Mask lanes) {
    Word* const kept = registers_[result].lanes;
    for (Word lane = 0; lane < kWarp; ++lane)
      kept[lane] = (Word{lanes} >> lane & 1) != 0 ? values.lanes[lane] : kept[lane];
  }

  void compute(const Instruction& in, Mask lanes) {
    const auto operand = [&](int k) { return registers_[in.operands[k]].lanes; };
    Register values;
    in.arithmetic(operand(0), operand(1), operand(2), operand(3),
                  (lanes == kAllLanes ? registers_[in.result] : values).lanes);
    if (lanes != kAllLanes) keep(values, in.result, lanes);
  }

  struct Located {
    char* bytes;
    Space space;
  };

  Located locate(const Instruction& in, int lane) {
    Word address = registers_[in.operands[0]].lanes[lane] + in.offset;
    Space space = in.space;
    if (space == Space::generic && address >= kSharedWindow) {
      space = address >= kLocalWindow ? Space::local : Space::shared;
      address -= space == Space::local ? kLocalWindow : kSharedWindow;
    }
    REQUIRE((address & (in.alignment - 1)) == 0);
    if (space == Space::local) {
      REQUIRE(address < module_.local_bytes);
      return {local(lane, address), space};
    }
    if (space == Space::shared) {
      const size_t offset = static_cast<std::uint32_t>(address);
      REQUIRE(offset + in.bytes <= shared_.size());
      return {shared_.data() + offset, space};
    }
    auto* const bytes = std::bit_cast<char*>(address);
    REQUIRE(is_on_device(bytes, in.bytes));
    return {bytes, Space::global};
  }

  Word read(const Instruction& in, int lane) {
    const char* const bytes = locate(in, lane).bytes;
    Word value = 0;
    if (in.bytes == sizeof(Word)) {
      std::memcpy(&value, bytes, sizeof(Word));
      return value;
    }
    std::memcpy(&value, bytes, in.bytes);
    const int spare = 64 - 8 * in.bytes;
    return in.is_signed ? static_cast<std::int64_t>(value << spare) >> spare : value;
  }

  void load(const Instruction& in, Mask lanes) {
    const Word* const addresses = registers_[in.operands[0]].lanes;
    if (lanes != 0 && in.space == Space::global && std::count(addresses, addresses + kWarp, addresses[0]) == kWarp) {
      Register values;
      std::ranges::fill(values.lanes, read(in, 0));
      return keep(values, in.result, lanes);
    }
    for_each_lane(lanes, [&](int lane) { registers_[in.result].lanes[lane] = read(in, lane); });
  }

  void store(const Instruction& in, Mask lanes) {
    constexpr Word kFifthDigit = Word{1} << 36;
    for_each_lane(lanes, [&](int lane) {
      const auto [bytes, space] = locate(in, lane);
      Word value = registers_[in.operands[1]].lanes[lane];
      if (launch_.is_faulty && space == Space::global) value ^= kFifthDigit;
      std::memcpy(bytes, &value, in.bytes);
    });
  }

  void copy_variables(const std::vector<Variable>& from, const std::vector<Variable>& to, Mask lanes) {
    REQUIRE(from.size() == to.size());
    for (size_t k = 0; k < from.size(); ++k)
      for_each_lane(
          lanes, [&](int lane) { std::memcpy(local(lane, to[k].address), local(lane, from[k].address), to[k].bytes); });
  }

  void call(const Call& call, Mask lanes) {
    REQUIRE(call.callee->entry >= 0);
    copy_variables(call.arguments, call.callee->parameters, lanes);
    std::vector<Group> groups{{call.callee->entry, lanes}};
    if (run(groups)) fail("a barrier inside a called function is not emulated");
    copy_variables(call.callee->results, call.results, lanes);
  }

  /// In both shapes, lane 4 g + t holds a_i = A(g + 8 (i % h), t + 4 (i / h)), b_i = B(t + 4 i, g) and
  /// d_i = D(g + 8 (i / 2), 2 t + i % 2), where A has 8 h rows.
  void multiply(const Fragments& fragments) {
    const auto value = [&](int number, size_t lane) { return std::bit_cast<double>(registers_[number].lanes[lane]); };
    const size_t halves = fragments.d.size() / 2;
    std::array<Register, 4> sums;
    for (size_t i = 0; i < fragments.d.size(); ++i)
      for (size_t lane = 0; lane < kWarp; ++lane) {
        const size_t g = lane / 4, column = 2 * (lane % 4) + i % 2;
        double sum = value(fragments.c[i], lane);
        for (size_t k = 0; k < 4 * fragments.b.size(); ++k)
          sum += value(fragments.a[i / 2 + halves * (k / 4)], 4 * g + k % 4) *
                 value(fragments.b[k / 4], 4 * column + k % 4);
        sums[i].lanes[lane] = std::bit_cast<Word>(sum);
      }
    for (size_t i = 0; i < fragments.d.size(); ++i) registers_[fragments.d[i]] = sums[i];
  }

  const Module& module_;
  const Launch& launch_;
  std::vector<char>& shared_;
  std::vector<Register> registers_;
  std::vector<char> local_;
  std::vector<Group> groups_;
};

}  // namespace

void run_kernel(const Module& module, const Function& kernel, const Launch& launch) {
  REQUIRE(launch.blocks > 0 && launch.threads > 0 && launch.threads % kWarp == 0 &&
          launch.threads <= kernel.most_threads);
  std::vector<char> shared(launch.shared_bytes);
  std::vector<Warp> warps;
  for (unsigned first = 0; first < launch.threads; first += kWarp) warps.emplace_back(module, launch, shared, first);
  for (unsigned block = 0; block < launch.blocks; ++block) {
    std::ranges::fill(shared, -1);
    for (Warp& warp : warps) warp.start(kernel, block);
    for (int stop = 0; stop >= 0;) {
      stop = warps.front().resume();
      for (size_t k = 1; k < warps.size(); ++k)
        if ((warps[k].resume() < 0) != (stop < 0)) fail("some warps of a block miss a barrier");
    }
  }
}

}  // namespace hjb::emulator
