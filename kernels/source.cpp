#include "source.hpp"

#include <algorithm>

#include "function.hpp"
#include "hjb/base/text.hpp"

namespace hjb::gpu {
namespace {

constexpr int kMostConstantValues = 7'000;  // constant memory has 64 KiB, and the math functions take a little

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

  void define_program(const std::string& name, const Program& program, Style style = Style::compact) {
    body_ += device_function(name, program, style, numbers_);
  }

  KernelSource finish(std::string kernel, std::string_view file) const {
    return {std::move(kernel),
            text("#include \"arguments.cuh\"\n#include \"intrinsics.cuh\"\n#include \"matrix.cuh\"\n"
                 "{} double values[{}];\nnamespace hjb::gpu {{\n{}}}\n#include \"{}\"\n",
                 numbers_.width() <= kMostConstantValues ? "__constant__" : "__device__", std::max(numbers_.width(), 1),
                 body_, file),
            numbers_};
  }

 private:
  std::string body_;
  Program numbers_;
};

}  // namespace

std::vector<double> KernelSource::values(const Vector& parameters) const {
  Evaluator evaluator(numbers);
  evaluator.set_parameters(as_span(parameters).first(std::min<Index>(parameters.size(), numbers.parameters)));
  const std::span<const double> entries = evaluator({});
  return {entries.begin(), entries.end()};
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
  writer.define_program("row", row, Style::as_given);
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
