// Every back end against plain loops over the one-point Evaluator.
#include <rapidcheck.h>

#include <Random123/philox.h>

#include "environment.hpp"
#include "hjb/base/philox.hpp"
#include "hjb/expression/expr.hpp"
#include "random_programs.hpp"
#include "reference.hpp"
#include "support/backends.hpp"

namespace hjb::test {
namespace {

/// A GPU plans for so little memory that small jobs take several chunks and batches.
class Operations : public OnBackend {
  Setting memory_{"HJB_GPU_MEMORY", "1e6"};
};
RUN_ON_BACKENDS(Operations, "cpu", "cpu1", "cpu2", "cuda");

/// A program of 5 inputs and 2 parameters whose outputs include a leaf, a constant and a repeat.
Program row_program(int width) {
  Graph graph;
  const Exprs x = graph.inputs(5), p = graph.parameters(2);
  const Expr shared = apply(Op::tanh, p[0] * x[0] - x[1] * x[4]) / (2 + x[2]);
  Exprs row{x[3], 0.5, shared, shared, p[1]};
  for (int k = 5; k < width; ++k) row.push_back((x[k % 5] - 0.01 * k) * x[k / 5 % 5] + shared * p[k % 2] - x[k % 3]);
  row.resize(width);
  return graph.compile(row);
}

/// The largest error in the wanted part of R'R, over the scale of its diagonal.
double gram_error(const Matrix& formed, const Matrix& rows, Block block) {
  if (formed.rows() != block.rows || formed.cols() != rows.cols() - block.first_column) return kInfinity;
  const Vector scale = rows.colwise().norm().array() + 1e-300;
  double worst = 0;
  for (Index j = block.first_column; j < rows.cols(); ++j)
    for (Index i = 0; i < std::min(block.rows, j + 1); ++i) {
      const double error =
          std::abs(formed(i, j - block.first_column) - rows.col(i).dot(rows.col(j))) / scale[i] / scale[j];
      if (!(error <= worst)) worst = std::isnan(error) ? kInfinity : error;
    }
  return worst;
}

const Vector kParameters{{0.7, -1.3}};

TEST(Philox, MatchesRandom123) {
  EXPECT_PROPERTY([](std::array<std::uint32_t, 4> counter, std::uint64_t key) {
    const auto expected =
        r123::Philox4x32()({{counter[0], counter[1], counter[2], counter[3]}},
                           {{static_cast<std::uint32_t>(key), static_cast<std::uint32_t>(key >> 32)}});
    const PhiloxWords ours = philox({counter[0], counter[1], counter[2], counter[3]}, key);
    RC_ASSERT(ours.a == expected[0] && ours.b == expected[1] && ours.c == expected[2] && ours.d == expected[3]);
  });
}

TEST_P(Operations, EvaluateEveryOperationOnDraws) {
  Graph graph;
  const Exprs x = graph.inputs(6);
  Exprs outputs;
  for (int op = static_cast<int>(Op::add); op <= static_cast<int>(Op::tanh); ++op)
    outputs.push_back(apply(static_cast<Op>(op), 0.5 + 0.4 * x[0], x[4], x[5]));
  outputs.push_back(select(less(x[1], x[2]), apply(Op::round, 9 * x[3]), sign(apply(Op::log, x[3]))));
  const Program program = graph.compile(outputs);
  const Index first = 5'000'000'000;
  const Matrix made = backend->generate(program, {3, first}, 77)->download();
  EXPECT_LT((made - evaluate(program, random_matrix(77, 6, 3, first))).norm(), 1e-12);
}

TEST_P(Operations, FormGramMatricesOfAwkwardSizes) {
  for (const auto& [width, count] : {std::pair(1, 1), {7, 0}, {7, 31}, {23, 4999}, {95, 130}, {131, 257}, {303, 41}}) {
    const Program program = row_program(width);
    const Matrix table = random_matrix(count + 5, 5), rows = evaluate(program, table.middleRows(3, count), kParameters);
    const auto gram = backend->gram(program);
    for (const Source& source : {Source(backend->store(table)), Source(Draws{7, 0})})
      for (const Block block :
           {Block{width, 0}, {width, width / 2}, {(width + 1) / 2, width / 2}, {width - 1, width - 1}}) {
        const Matrix formed = gram->form(source, {3, count}, block, kParameters);
        EXPECT_LT(gram_error(formed, rows, block), 1e-11)
            << width << " by " << count << ", from " << block.first_column;
      }
  }
}

// Each shape of block, in few enough kernels to be run for every generation of GPU.
TEST_P(Operations, FormTheBlocksOfAnIteration) {
  const Program program = row_program(95);
  const Matrix rows = evaluate(program, random_matrix(1400, 5), kParameters);
  for (const Block block : {Block{95, 45}, {47, 47}, {94, 94}})
    EXPECT_LT(gram_error(backend->gram(program)->form(Draws{7, 0}, {0, 1400}, block, kParameters), rows, block), 1e-11);
}

TEST_P(Operations, FormRoughMatricesToSixDigits) {
  for (const auto& [width, count] : {std::pair(1, 1), {7, 0}, {7, 31}, {7, 33}, {23, 4999}, {95, 65}, {1140, 45}}) {
    const Program program = row_program(width);
    const Matrix table = random_matrix(count, 5), rows = evaluate(program, table, kParameters);
    const Block block{width, width / 2, Arithmetic::fp32};
    const Matrix formed = backend->gram(program)->form(backend->store(table), {0, count}, block, kParameters);
    EXPECT_LT(gram_error(formed, rows, block), 1e-6) << width << " by " << count;
  }
}

TEST_P(Operations, FormAWideMatrix) {
  const Program program = row_program(1140);
  const Matrix rows = evaluate(program, random_matrix(45, 5), kParameters);
  const auto gram = backend->gram(program);
  for (const Block block : {Block{1140, 0}, {1140, 25}})
    EXPECT_LT(gram_error(gram->form(Draws{7, 0}, {0, 45}, block, kParameters), rows, block), 1e-11);
}

// On a GPU the second has loops for its matrices, and the third is compiled in pieces.
TEST_P(Operations, EvaluateRandomPrograms) {
  for (const int size : {100, 1200, 3000}) {
    Dice dice(size);
    Program program = random_program(dice, size);
    for (Node& node : program.nodes)
      if (node.op == Op::parameter) node = {Op::constant, {}, 0.7 - 0.4 * node.operands[0]};
    EXPECT_TRUE(agree(backend->generate(program, {7, 0}, 40)->download(),
                      evaluate(program, random_matrix(40, 5), Vector::Zero(3)), 1e-9))
        << size;
  }
}

TEST_P(Operations, SumWindowsInGroups) {
  const Matrix series = random_matrix(400, 3);
  const Program program = row_program(9);
  for (const int groups : {1, 2}) {
    Windows windows{backend->store(series), {{2, 0}, {0, -3}, {1, 2}}, random_matrix(11, 2, 9), groups};
    Matrix rows = Matrix::Zero(600, Index{9} * groups);
    for (Index w = 0; w < rows.rows(); ++w) {
      windows.starts.push_back(w * 389 / 599);
      windows.weights.push_back(1 + 0.1 * w);
      for (Index j = 0; j < 11; ++j) {
        const auto at = [&](Index shift, Index field) {
          return series(std::clamp<Index>(windows.starts[w] + j + shift, 0, 399), field);
        };
        const Matrix in{{at(0, 2), at(-3, 0), at(2, 1), windows.taps(j, 0), windows.taps(j, 1)}};
        rows.block(w, j % groups * 9, 1, 9) += windows.weights[w] * evaluate(program, in, kParameters);
      }
    }
    const Block block{9, Index{9} * (groups - 1)};
    for (const Span span : {Span{0, 600}, {5, 33}, {570, 30}})
      EXPECT_LT(gram_error(backend->gram(program)->form(windows, span, block, kParameters),
                           rows.middleRows(span.first, span.count), block),
                1e-11);
  }
}

TEST_P(Operations, RepeatBitForBit) {
  const auto form = [&] {
    return Matrix(backend->gram(row_program(40))
                      ->form(Draws{1, 0}, {0, 20'001}, {40, 0}, kParameters)
                      .triangularView<Eigen::Upper>());
  };
  EXPECT_TRUE(form() == form());
}

TEST(Cpu, GivesTheSameBitsOnAnyNumberOfThreads) {
  for (const int width : {40, 250}) {
    const auto form = [&](int threads) {
      return make_cpu_backend(threads)->gram(row_program(width))->form(Draws{1, 0}, {0, 9001}, {width, 0}, kParameters);
    };
    EXPECT_TRUE(form(1) == form(3));
  }
}

/// y = (a, count): a is multiplied by the parameter until it passes 1 (outcome 1) or -1 (outcome -1). p is then
/// d(a_last^2)/da.
Recurrence growth() {
  Graph forward, last, back;
  const Exprs y = forward.inputs(2);
  const Expr next = forward.parameters(1)[0] * y[0];
  last.parameters(1);
  return {forward.compile(Exprs{next, y[1] + 1, less(1, next) - less(next, -1)}),
          last.compile(Exprs{2 * last.inputs(2)[0]}), back.compile(Exprs{back.parameters(1)[0] * back.inputs(3)[2]})};
}

TEST_P(Operations, RollOutAndBack) {
  Matrix starts = Matrix::Zero(301, 2);
  starts.col(0) = random_matrix(301, 1);
  const auto rollouts = backend->rollouts(growth());
  for (const FlightPlan plan : {FlightPlan{20}, {20, 1}, {20, 3}, {20, 1, true}, {20, 4, true}}) {
    const Flights flights = rollouts->run(starts, Vector{{1.1}}, plan);
    for (Index run = 0; run < starts.rows(); ++run) {
      const double a = starts(run, 0);
      const int steps = std::min(20, static_cast<int>(std::ceil(-std::log(std::abs(a)) / std::log(1.1))));
      const double end = a * std::pow(1.1, steps), outcome = std::abs(end) > 1 ? std::copysign(1, a) : 0;
      ASSERT_EQ(flights.steps[run], steps);
      ASSERT_LT((flights.ends.row(run) - Matrix{{end, 1.0 * steps, outcome}}).norm(), 1e-12);
      if (plan.keep_every == 0) continue;
      const Index points = flights.offsets[run + 1] - flights.offsets[run];
      ASSERT_EQ(points, plan.back && outcome < 0 ? 0 : steps / plan.keep_every + 1);
      for (Index point = 0; point < points; ++point) {
        const double k = point * plan.keep_every;
        const Matrix expected{{a * std::pow(1.1, k), k, 2 * end * std::pow(1.1, steps - k)}};
        ASSERT_LT((flights.path.row(flights.offsets[run] + point) - expected.leftCols(plan.back ? 3 : 2)).norm(),
                  1e-12);
      }
    }
  }
}

TEST_P(Operations, RollOutRandomRecurrences) {
  for (const unsigned seed : {1, 2, 3}) {
    Dice dice(seed);
    const Recurrence recurrence = random_recurrence(dice);
    const Matrix starts = random_matrix(150, recurrence.step.inputs, seed);
    const auto rollouts = backend->rollouts(recurrence);
    for (const FlightPlan plan : {FlightPlan{30, 1}, {25, 3, true}})
      EXPECT_TRUE(
          agree_with_plain_runs(rollouts->run(starts, Vector{{0.4}}, plan), recurrence, starts, Vector{{0.4}}, plan));
  }
}

TEST_P(Operations, SolveOrSayThatTheyCannot) {
  const Matrix general = random_matrix(37, 37), definite = general * general.transpose();
  const Vector x = random_matrix(37, 1, 2);
  EXPECT_LT((*backend->solve(general, general * x, false) - x).norm(), 1e-9);
  EXPECT_LT((*backend->solve(definite, definite * x, true) - x).norm(), 1e-7);
  EXPECT_FALSE(backend->solve(-definite, x, true));
  EXPECT_FALSE(backend->solve(Matrix::Zero(37, 37), x, false));
}

}  // namespace
}  // namespace hjb::test
