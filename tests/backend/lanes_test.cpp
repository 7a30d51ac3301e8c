// The CPU's machine code, interpreter and rollouts, on random programs and in every instruction set.
#include <rapidcheck.h>

#include "hjb/backend/cpu/lane_program.hpp"
#include "hjb/backend/cpu/operations.hpp"
#include "hjb/expression/expr.hpp"
#include "random_programs.hpp"
#include "reference.hpp"
#include "support/support.hpp"

namespace hjb::test {
namespace {

using namespace cpu;

Matrix run_lanes(LaneProgram& program, const Matrix& inputs, const Vector& parameters = {}) {
  Buffer slots = program.bind(parameters), outputs(program.width() * kLanes);
  auto given = Matrix::Map(slots.data(), kLanes, inputs.cols()).topRows(inputs.rows());
  given = inputs;
  program.run(slots, outputs.data(), inputs.rows());
  EXPECT_TRUE(agree(given, inputs, 0)) << "it changed its inputs";
  return Matrix::Map(outputs.data(), kLanes, program.width()).topRows(inputs.rows());
}

TEST(Lanes, EvaluateRandomProgramsAlikeInAnyNumberOfLanes) {
  EXPECT_PROPERTY([](unsigned seed) {
    Dice dice(seed);
    const Program program = random_program(dice, dice.below(300));
    const Matrix inputs = random_matrix(kLanes, 5, seed);
    const Vector parameters = random_matrix(3, 1, seed + 1);
    for (const Simd* simd : supported_simd()) {
      LaneProgram lanes(program, *simd);
      run_lanes(lanes, inputs, -parameters);
      const Matrix all = run_lanes(lanes, inputs, parameters);
      RC_ASSERT(agree(all, evaluate(program, inputs, parameters), 1e-10));
      for (const Index count : {3, 16, 17})
        RC_ASSERT(agree(run_lanes(lanes, inputs.topRows(count), parameters), all.topRows(count), 0));
    }
  });
}

TEST(Lanes, TreatInfinitiesAndNanAsCDoes) {
  const Vector values{{0, -2.5, kInfinity, -kInfinity, std::nan("")}};
  const Matrix inputs = Matrix::NullaryExpr(25, 2, [&](Index i, Index j) { return values[j == 0 ? i / 5 : i % 5]; });
  Graph graph;
  const Exprs x = graph.inputs(2);
  Exprs outputs{select(x[0], x[1], 7), select(less(x[1], x[0]), x[0], 7)};
  for (const Op op : {Op::subtract, Op::multiply, Op::divide, Op::less, Op::round, Op::abs, Op::sqrt, Op::tanh})
    outputs.push_back(apply(op, x[0], x[1]));
  const Program program = graph.compile(outputs);
  for (const Simd* simd : supported_simd()) {
    LaneProgram lanes(program, *simd);
    EXPECT_TRUE(agree(run_lanes(lanes, inputs), evaluate(program, inputs), 1e-15)) << simd->name;
  }
}

TEST(Lanes, FindTanhToFourUnitsInTheLastPlace) {
  Graph graph;
  const Program program = graph.compile(Exprs{apply(Op::tanh, graph.inputs(1)[0])});
  for (const Simd* simd : supported_simd()) {
    LaneProgram lanes(program, *simd);
    for (int round = 0; round < 400; ++round) {
      const Vector x = random_matrix(kLanes, 1, round) * std::pow(2, round < 300 ? round % 10 - 3 : 300 - round);
      const Vector found = run_lanes(lanes, x);
      for (Index k = 0; k < kLanes; ++k) ASSERT_DOUBLE_EQ(found[k], std::tanh(static_cast<long double>(x[k]))) << x[k];
    }
  }
}

TEST(Lanes, RollOutDelayLinesAsAPlainLoopDoesOnAnyNumberOfThreads) {
  EXPECT_PROPERTY([](unsigned seed) {
    Dice dice(seed);
    const Recurrence recurrence = random_recurrence(dice);
    const Matrix starts = random_matrix(dice.below(70), recurrence.step.inputs, seed);
    const Vector parameters{{0.4}};
    const FlightPlan plan{1 + dice.below(30), dice.below(4), dice.below(2) == 0};
    const Simd& simd = *supported_simd()[seed % supported_simd().size()];
    const Flights flights = make_rollouts(recurrence, simd, 1)->run(starts, parameters, plan);
    const Flights threaded = make_rollouts(recurrence, simd, 3)->run(starts, parameters, plan);
    RC_ASSERT(agree(threaded.ends, flights.ends, 0) && agree(threaded.path, flights.path, 0));
    RC_ASSERT(agree_with_plain_runs(flights, recurrence, starts, parameters, plan));
  });
}

TEST(Lanes, GoBackInSeveralPassesWhenRunsAreLong) {
  constexpr int kSize = 40, kSteps = 7000;  // 72 MB of tape
  Graph graph;
  const Exprs y = graph.inputs(kSize);
  Exprs next = y;
  next.emplace_back(0);
  Recurrence recurrence{graph.compile(next), graph.compile(Exprs{0})};
  recurrence.step_back = graph.compile(Exprs{graph.inputs(1)[0] + dot(y, y)});
  const Matrix starts = random_matrix(kLanes + 3, kSize);
  const Flights flights =
      make_rollouts(recurrence, *supported_simd()[0], 1)->run(starts, {}, {kSteps, kSteps + 1, true});
  EXPECT_TRUE(agree(flights.path.col(kSize), kSteps * starts.rowwise().squaredNorm(), 1e-11));
}

}  // namespace
}  // namespace hjb::test
