#include "hjb/backend/cpu/rows.hpp"

#include <algorithm>

namespace hjb::cpu {
namespace {

const Matrix& values(const Stored& table) { return static_cast<const HostTable&>(*table).values; }

}  // namespace

RowMaker::RowMaker(const LaneProgram& program, Buffer slots, const Source& source)
    : program_(program), source_(source), width_(program.width()), slots_(std::move(slots)) {
  if (const auto* windows = std::get_if<Windows>(&source)) {
    width_ *= windows->groups;
    node_ = Buffer(program.width() * kLanes);
  }
  doubles_ = Buffer(width_ * kLanes);
}

void RowMaker::make(Span span, double* block) {
  std::visit([&](const auto& source) { make(source, span, block); }, source_);
  if (span.count == kLanes) return;
  for (int column = 0; column < width_; ++column)
    std::fill_n(block + column * kLanes + span.count, kLanes - span.count, 0);
}

void RowMaker::make_floats(Span span, double* block) {
  for (const Index half : {0, 1}) {
    const Index done = std::min(half * kLanes, span.count);
    make({span.first + done, std::min(kLanes, span.count - done)}, doubles_.data());
    program_.simd().narrow(doubles_.data(), width_, block + half * kLanes / 2);
  }
}

void RowMaker::make(const Stored& table, Span span, double* block) {
  const Matrix& samples = values(table);
  if (span.first + kLanes <= samples.rows()) {
    program_.simd().load(samples.data() + span.first, samples.rows(), program_.inputs(), slots_.data());
  } else {
    Matrix::Map(slots_.data(), kLanes, program_.inputs()).topRows(span.count) =
        samples.block(span.first, 0, span.count, program_.inputs());
  }
  program_.run(slots_, block);
}

void RowMaker::make(const Draws& draws, Span span, double* block) {
  program_.simd().draw(draws.seed, draws.first + span.first, program_.inputs(), slots_.data());
  program_.run(slots_, block);
}

// A lane is a window, and all lanes step through their windows together.
void RowMaker::make(const Windows& windows, Span span, double* block) {
  const Matrix& series = values(windows.series);
  const Index* starts = windows.starts.data() + span.first;
  alignas(64) double weights[kLanes] = {};
  std::copy_n(windows.weights.begin() + span.first, span.count, weights);
  std::fill_n(block, width_ * kLanes, 0);
  for (Index position = 0; position < windows.taps.rows(); ++position) {
    double* input = slots_.data();
    for (const auto [field, shift] : windows.reads) {
      const double* column = series.col(field).data();
      for (Index lane = 0; lane < span.count; ++lane)
        input[lane] = column[std::clamp<Index>(starts[lane] + position + shift, 0, series.rows() - 1)];
      input += kLanes;
    }
    for (const double tap : windows.taps.row(position)) input = std::fill_n(input, kLanes, tap);
    program_.run(slots_, node_.data());
    program_.simd().add_weighted(weights, node_.data(), program_.width(),
                                 block + position % windows.groups * program_.width() * kLanes);
  }
}

}  // namespace hjb::cpu
