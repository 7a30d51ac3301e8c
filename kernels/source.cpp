#include "source.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <tuple>

#include "hjb/base/text.hpp"
#include "hjb/expression/print.hpp"
#include "pieces.hpp"

namespace hjb::gpu {
namespace {

constexpr size_t kMostConstantValues = 7'000;  // constant memory has 64 KiB, and the math functions take a little
constexpr size_t kLongestWhole = 12'000;       // in nodes; longer programs compile sooner in pieces
constexpr int kPieceLength = 2'000;            // shorter pieces pass too many values through memory

/// Such a number fits in an instruction, and is part of a formula's structure more often than of its data.
bool is_trivial(double value) {
  return value == 0 || std::abs(value) == 0.5 || std::abs(value) == 1 || std::abs(value) == 2;
}

std::string define_value(const std::string& name, const std::string& value) {
  return text("const double {} = {};", name, value);
}

std::string store_output(int output, const std::string& value) { return text("out({}, {});", output, value); }

class Writer {
 public:
  void define(std::string_view name, Index value) { body_ += text("constexpr int {} = {};\n", name, value); }

  void define_inputs(InputKind kind) {
    constexpr const char* kNames[] = {"StoredInputs", "DrawnInputs", "NodeInputs"};
    body_ += text("using Inputs = {};\n", kNames[static_cast<int>(kind)]);
  }

  void define_tiles(const std::vector<Tiling::Tile>& tiles) {
    define("kTileCount", std::ssize(tiles));
    body_ += "constexpr int kTiles[][3] = {";
    for (const auto& [top, bottom, column] : tiles) body_ += text("{{{}, {}, {}}}, ", top, bottom, column);
    body_ += "};\n";
  }

  /// A function name(in, out) that reads input k as in(k), and calls out(k, value) for each output.
  void define_program(std::string_view name, const Program& program) {
    const std::string lines =
        program.nodes.size() <= kLongestWhole ? whole_body(program) : body_in_pieces(name, program);
    body_ += text("template <class In, class Out>\n__device__ __forceinline__ void {}(In in, Out out) {{\n{}}}\n", name,
                  lines);
  }

  KernelSource finish(std::string kernel, std::string_view file) const {
    return {std::move(kernel),
            text("#include \"arguments.cuh\"\n#include \"intrinsics.cuh\"\n{} double values[{}];\n"
                 "namespace hjb::gpu {{\n{}}}\n#include \"{}\"\n",
                 leaves_.size() <= kMostConstantValues ? "__constant__" : "__device__",
                 std::max<size_t>(leaves_.size(), 1), body_, file),
            leaves_};
  }

 private:
  /// Inputs are loaded first, so that their loads overlap.
  std::string whole_body(const Program& program) {
    std::string loads;
    const std::string lines = statements(
        program,
        [&](int input) {
          loads += text("const double x{0} = in({0});\n", input);
          return text("x{}", input);
        },
        store_output);
    return loads + lines;
  }

  /// Defines a function for each piece, and returns the lines that call them.
  std::string body_in_pieces(std::string_view name, const Program& program) {
    const Pieces pieces = cut(program, kPieceLength);
    std::string calls = text("double slots[{}];\n", std::max(pieces.slots, 1));
    for (int input = 0; input < program.inputs; ++input) calls += text("slots[{0}] = in({0});\n", input);
    for (int count = 0; const Piece& piece : pieces.list) {
      const std::string lines = statements(
          piece.program, [](int slot) { return text("slots[{}]", slot); },
          [&](int output, const std::string& value) {
            const auto [is_slot, number] = piece.targets[output];
            return is_slot ? text("slots[{}] = {};", number, value) : store_output(number, value);
          });
      body_ += text(
          "template <class Out>\n__device__ __noinline__ void {}{}(double* __restrict__ slots, Out out) {{\n{}}}\n",
          name, count, lines);
      calls += text("{}{}(slots, out);\n", name, count++);
    }
    return calls;
  }

  std::string statements(const Program& program, const std::function<std::string(int)>& input,
                         decltype(Syntax::store) store) {
    return print(program,
                 {[&](const Node& node) { return node.op == Op::input ? input(node.operands[0]) : number(node); },
                  define_value, std::move(store)});
  }

  std::string number(const Node& node) {
    if (node.op == Op::constant && is_trivial(node.value)) return text("({:.1f})", node.value);
    const auto [entry, is_new] =
        places_.try_emplace({node.op, node.operands[0], std::bit_cast<std::uint64_t>(node.value)}, leaves_.size());
    if (is_new) leaves_.push_back(node);
    return text("values[{}]", entry->second);
  }

  std::string body_;
  std::vector<Node> leaves_;
  std::map<std::tuple<Op, int, std::uint64_t>, size_t> places_;  // of the leaves in `values`
};

}  // namespace

std::vector<double> KernelSource::values(const Vector& parameters) const {
  std::vector<double> numbers(leaves.size());
  std::ranges::transform(leaves, numbers.begin(), [&](const Node& leaf) {
    return leaf.op == Op::parameter ? parameters[leaf.operands[0]] : leaf.value;
  });
  return numbers;
}

InputKind kind_of(const Source& source) {
  if (std::holds_alternative<Stored>(source)) return InputKind::stored;
  return std::holds_alternative<Draws>(source) ? InputKind::drawn : InputKind::nodes;
}

KernelSource rows_source(const Program& row, InputKind kind) {
  Writer writer;
  writer.define_inputs(kind);
  writer.define_program("row", row);
  return writer.finish("write_rows", "rows.cuh");
}

KernelSource fused_source(const Program& row, InputKind kind, const Tiling& tiling) {
  Writer writer;
  writer.define("kInputs", row.inputs);
  writer.define("kWidth", row.width());
  writer.define("kRows", tiling.block.rows);
  writer.define("kFirstColumn", tiling.block.first_column);
  writer.define("kThreads", tiling.threads);
  writer.define("kSamples", tiling.samples);
  writer.define("kPitch", tiling.pitch);
  writer.define_tiles(tiling.tiles);
  writer.define_inputs(kind);
  writer.define_program("row", row);
  return writer.finish("fused_gram", "fused_gram.cuh");
}

KernelSource forward_source(const Recurrence& recurrence) {
  Writer writer;
  writer.define("kY", recurrence.step.width() - 1);
  writer.define_program("step", recurrence.step);
  return writer.finish("run_forward", "forward.cuh");
}

KernelSource backward_source(const Recurrence& recurrence) {
  Writer writer;
  writer.define("kY", recurrence.step.width() - 1);
  writer.define("kP", recurrence.last_back.width());
  writer.define_program("last_back", recurrence.last_back);
  writer.define_program("step_back", recurrence.step_back);
  return writer.finish("run_backward", "backward.cuh");
}

}  // namespace hjb::gpu
