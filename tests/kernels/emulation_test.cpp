// The generated kernels, built for the CPU with shim/intrinsics.cuh and run against plain Eigen.
#include <dlfcn.h>
#include <rapidcheck.h>

#include <map>
#include <set>

#include "device/arguments.cuh"
#include "hjb/base/text.hpp"
#include "pieces.hpp"
#include "programs.hpp"
#include "source.hpp"
#include "support/support.hpp"

namespace hjb::test {
namespace {

using namespace gpu;

constexpr double kParameter = 1.3;
constexpr Long kFarSample = 5'000'000'000;

class Emulated {
 public:
  explicit Emulated(const KernelSource& source, Card card = kHopper) {
    scratch_.write("kernel.cpp", source.text + text("SHIM_EXPORT(hjb::gpu::{})\n", source.name));
    const Outcome built = scratch_.shell(
        text("'{0}' -std=c++20 -shared -fPIC -D__CUDA_ARCH__={1}0 -I'{2}/tests/kernels/shim' -I'{2}/kernels/device' "
             "-I'{2}/host' kernel.cpp -o kernel.so",
             HJB_CXX, card.capability, HJB_SOURCE_DIR));
    library_ = dlopen((scratch_ / "kernel.so").c_str(), RTLD_NOW);
    if (library_ == nullptr) throw std::runtime_error(built.err + dlerror());
    std::ranges::copy(source.values(Vector{{kParameter}}), static_cast<double*>(dlsym(library_, "values")));
  }

  void launch(unsigned blocks, unsigned threads, unsigned shared_bytes, auto... arguments) const {
    void* addresses[] = {static_cast<void*>(&arguments)...};
    using Launch = void(unsigned, unsigned, void**, unsigned);
    reinterpret_cast<Launch*>(dlsym(library_, "launch"))(blocks, threads, addresses, shared_bytes);
  }

 private:
  Scratch scratch_;
  void* library_;
};

Matrix draws(Index count, Index fields = 3) {
  return Matrix::NullaryExpr(count, fields, [](Index i, Index field) { return uniform(7, kFarSample + i, field); });
}

/// What `wave_program` should give.
Matrix waves(const Matrix& x, int width) {
  return Matrix::NullaryExpr(x.rows(), width, [&](Index i, Index k) {
    return std::sin((k + 1) * 0.37 * x(i, 0)) * x(i, 1) + kParameter * x(i, 2);
  });
}

void expect_fused_gram(Card card, InputKind kind, int width, Block block, Long count) {
  SCOPED_TRACE(text("sm_{}: {} rows from column {} of {}", card.capability, block.rows, block.first_column, width));
  constexpr int kBlocks = 2;
  const Tiling tiling = plan_tiling(width, block, card.shared_limit).value();
  const Emulated kernel(fused_source(wave_program(width), kind, tiling), card);
  const Index columns = width - block.first_column;
  const Matrix table = draws(count + 3), rows = waves(table.topRows(count), width);
  Matrix partials = Matrix::Zero(block.rows, (kBlocks + 1) * columns);
  const auto launch = [&](auto inputs) {
    kernel.launch(kBlocks, tiling.threads, tiling.shared_bytes, inputs, count, partials.data());
  };
  kind == InputKind::drawn ? launch(DrawnInputs{7, kFarSample}) : launch(StoredInputs{table.data(), table.rows()});

  Matrix error = Matrix::Zero(width, width);
  error.topRightCorner(block.rows, columns) = partials.leftCols(columns) + partials.middleCols(columns, columns) -
                                              rows.leftCols(block.rows).transpose() * rows.rightCols(columns);
  EXPECT_LT(Matrix(error.triangularView<Eigen::Upper>()).norm(), 1e-10);
  EXPECT_TRUE(partials.rightCols(columns).isZero(0)) << "it wrote past its partial sums";
}

TEST(EmulatedKernel, FormsGramBlocksByEachWayToMultiply) {
  for (const Card card : {kTuring, kAmpere, kHopper}) {
    expect_fused_gram(card, InputKind::stored, 95, {95, 45}, 397);
    expect_fused_gram(card, InputKind::drawn, 23, {23, 0}, 521);
    expect_fused_gram(card, InputKind::stored, 42, {21, 21}, 5);
    expect_fused_gram(card, InputKind::stored, 95, {94, 94}, 131);
  }
  expect_fused_gram(kHopper, InputKind::drawn, 1, {1, 0}, 129);
  expect_fused_gram(kHopper, InputKind::stored, 153, {153, 0}, 170);
}

TEST(EmulatedKernel, WritesTheRowsOfWindowNodes) {
  const Matrix series = draws(50, 2), taps = draws(11, 1);
  const NodeInputs::Read reads[] = {{1, -3}, {0, 2}};
  const std::vector<Long> starts{0, 39, 17, 1};
  Matrix inputs(44, 3), rows = Matrix::Zero(47, 9);
  for (Index node = 0; node < 44; ++node) {
    const Index position = node / 4, row = starts[node % 4] + position;
    inputs.row(node) << series(std::max<Index>(row - 3, 0), 1), series(std::min<Index>(row + 2, 49), 0),
        taps(position, 0);
  }
  Emulated(rows_source(wave_program(9), InputKind::nodes))
      .launch(2, 32, 0, NodeInputs{series.data(), 50, reads, 2, taps.data(), 11, starts.data(), 4},
              Rows{rows.data(), 47, 44});
  EXPECT_LT((rows.topRows(44) - waves(inputs, 9)).norm(), 1e-13);
  EXPECT_TRUE(rows.bottomRows(3).isZero(0));
}

TEST(EmulatedKernel, RunsALongProgramInPieces) {
  const Matrix x = draws(5, 1);
  Matrix rows(5, 100);
  Emulated(rows_source(long_program(), InputKind::drawn))
      .launch(1, 32, 0, DrawnInputs{7, kFarSample}, Rows{rows.data(), 5, 5});
  const auto expected = [&](Index i, Index j) { return 82 * (x(i) * kParameter + j + 0.25 + 4050); };
  EXPECT_LT((rows - Matrix::NullaryExpr(5, 100, expected)).norm(), 1e-7);
}

TEST(EmulatedKernel, RunsForwardAndBack) {
  const Matrix starts{{0.9, 0.3, 0.01, 0.5}, {1, 2, 3, 4}};
  const std::vector<int> expected_steps{1, 5, 7, 3};
  const std::vector<Long> path_offsets{0, 2, 8, 16, 16}, kept_offsets{0, 1, 3, 6, 6};  // the last run keeps none
  Matrix ends(3, 4), path(2, 16), kept(4, 6);
  std::vector<int> steps(4);
  const Trail whole{path.data(), path_offsets.data(), 1};
  Emulated(forward_source(compound_interest()))
      .launch(1, 32, 0, Runs{starts.data(), ends.data(), steps.data(), 4, 7}, whole);
  Emulated(backward_source(compound_interest()))
      .launch(1, 32, 0, Long{4}, whole, Trail{kept.data(), kept_offsets.data(), 3});

  ASSERT_EQ(steps, expected_steps);
  const auto advance = [](int k) {  // the matrix that takes y forward k steps
    return Matrix{{std::pow(kParameter, k), 0}, {(std::pow(kParameter, k) - 1) / (kParameter - 1), 1}};
  };
  for (int run = 0; run < 4; ++run) {
    const Vector last = advance(steps[run]) * starts.col(run);
    EXPECT_LT((ends.col(run) - Vector{{last[0], last[1], run == 2 ? 0.0 : 1.0}}).norm(), 1e-13);
    for (Long point = kept_offsets[run], k = 0; point < kept_offsets[run + 1]; ++point, k += 3) {
      EXPECT_LT((kept.col(point).head(2) - advance(k) * starts.col(run)).norm(), 1e-13);
      EXPECT_LT((kept.col(point).tail(2) - advance(steps[run] - k).transpose() * last.reverse()).norm(), 1e-12);
    }
  }
}

int pick(int low, int high) { return *rc::gen::resize(100, rc::gen::inRange(low, high + 1)); }

TEST(Pieces, GiveWhatTheWholeGives) {
  EXPECT_PROPERTY([] {
    Graph graph;
    Exprs pool = graph.inputs(3), outputs;
    append(pool, Exprs{graph.parameters(1)[0], 0.3});
    const auto any = [&] { return pool[pick(0, static_cast<int>(pool.size()) - 1)]; };
    for (int k = 0; k < 60; ++k)
      pool.push_back(apply(*rc::gen::element(Op::add, Op::atan2, Op::subtract), any(), any()));
    for (int k = 0; k < 12; ++k) outputs.push_back(any());
    const Program whole = graph.compile(outputs);
    const auto evaluate = [](const Program& program, const std::vector<double>& inputs) {
      Evaluator evaluator(program);
      evaluator.set_parameters({&kParameter, 1});
      return to_vector(evaluator(std::span(inputs).first(program.inputs)));
    };

    const Pieces pieces = cut(whole, pick(1, 20));
    std::vector<double> slots{0.2, -0.7, 1.9};
    const Vector expected = evaluate(whole, slots);
    Vector found = Vector::Constant(whole.width(), kInfinity);
    slots.resize(pieces.slots, kInfinity);
    for (const auto& [program, targets] : pieces.list) {
      const Vector values = evaluate(program, slots);
      for (int k = 0; const auto [is_slot, number] : targets) {
        RC_ASSERT(!is_slot || std::ranges::count(program.nodes, Node{Op::input, {number}}) == 0);
        (is_slot ? slots[number] : found[number]) = values[k++];
      }
    }
    RC_ASSERT(found == expected);
  });
}

TEST(Tiling, CoversEachWantedSquareOnceWithinTheCardsLimits) {
  EXPECT_PROPERTY([] {
    const int width = pick(1, 170), limit = pick(kTuring.shared_limit, kHopper.shared_limit);
    const Block block{pick(1, width), pick(0, width - 1)};
    const std::optional<Tiling> tiling = plan_tiling(width, block, limit);
    RC_ASSERT(tiling.has_value() || width > 96);
    if (!tiling) return;
    RC_ASSERT(tiling->shared_bytes <= limit && tiling->samples % 32 == 0 && tiling->samples <= tiling->threads);
    std::map<std::pair<int, int>, int> covered;
    for (const auto& [top, bottom, column] : tiling->tiles)
      for (const int row : std::set{top, bottom}) ++covered[std::minmax(row, column)];
    std::map<std::pair<int, int>, int> wanted;
    for (int column = block.first_column / 8 * 8; column < width; column += 8)
      for (int row = 0; row < block.rows && row <= column; row += 8) wanted[{row, column}] = 1;
    RC_ASSERT(covered == wanted);
  });
}

TEST(Tiling, WastesAtMostHalfATileOnATriangle) {
  EXPECT_EQ(plan_tiling(95, {95, 0}, kHopper.shared_limit)->tiles.size(), (12 * 13 / 2) / 2);
  EXPECT_EQ(plan_tiling(95, {95, 45}, kHopper.shared_limit)->tiles.size(), (5 * 7 + 7 * 8 / 2 + 1) / 2);
}

}  // namespace
}  // namespace hjb::test
