#include "hjb/backend/cpu.hpp"
#include "hjb/backend/cpu/lane_program.hpp"
#include "hjb/backend/cpu/operations.hpp"

namespace hjb {
namespace {

using namespace cpu;

}  // namespace

void evaluate_rows(const Program& program, std::span<const double> inputs, std::span<double> outputs) {
  constexpr Index kRowsWorthThreads = 50'000;
  const Index n = program.inputs, m = program.width(), rows = std::ssize(inputs) / n;
  LaneProgram lanes(program, *supported_simd().front());
  Buffer slots = lanes.bind({}), block(m * kLanes);
#pragma omp parallel for firstprivate(slots, block) schedule(dynamic, 256) if (rows >= kRowsWorthThreads)
  for (Index first = 0; first < rows; first += kLanes) {
    const Index count = std::min(kLanes, rows - first);
    Matrix::Map(slots.data(), kLanes, n).topRows(count) = Matrix::Map(&inputs[first * n], n, count).transpose();
    lanes.run(slots, block.data());
    Matrix::Map(&outputs[first * m], m, count) = Matrix::Map(block.data(), kLanes, m).topRows(count).transpose();
  }
}

}  // namespace hjb
