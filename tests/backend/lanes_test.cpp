// The CPU's machine code, interpreter and rollouts, on random programs and in every instruction set.
#include <rapidcheck.h>

#include <random>

#include "hjb/backend/cpu/lane_program.hpp"
#include "hjb/backend/cpu/operations.hpp"
#include "hjb/expression/expr.hpp"
#include "reference.hpp"
#include "support/support.hpp"

namespace hjb::test {
namespace {

using namespace cpu;

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  int below(int count) { return static_cast<int>(engine_() % count); }
  double number() { return below(2001) / 1000.0 - 1; }
  Expr pick(const Exprs& pool) { return pool[below(static_cast<int>(pool.size()))]; }

 private:
  std::mt19937 engine_;
};

Matrix run_lanes(LaneProgram& program, const Matrix& inputs, const Vector& parameters = {}) {
  Buffer slots = program.bind(parameters), outputs(program.width() * kLanes);
  auto given = Matrix::Map(slots.data(), kLanes, inputs.cols()).topRows(inputs.rows());
  given = inputs;
  program.run(slots, outputs.data(), inputs.rows());
  EXPECT_TRUE(agree(given, inputs, 0)) << "it changed its inputs";
  return Matrix::Map(outputs.data(), kLanes, program.width()).topRows(inputs.rows());
}

/// Rows of a matrix product with weights of all kinds, some with a further term.
void add_matrix_product(Dice& dice, const Exprs& parameters, Exprs& pool) {
  Exprs vector(1 + dice.below(30));
  for (Expr& entry : vector) entry = dice.pick(pool);
  for (int rows = 1 + dice.below(9); rows > 0; --rows) {
    Expr sum = dice.below(3) == 0 ? dice.pick(pool) : 0;
    for (const Expr entry : vector) {
      const Expr weight = dice.number() / 8 * (dice.below(4) == 0 ? dice.pick(parameters) : 1);
      sum = dice.below(2) == 0 ? sum + weight * entry : sum - weight * entry;
    }
    pool.push_back(sum);
  }
}

/// Operands come from anywhere earlier, so far more values are alive than there are registers. Only leaves are
/// compared or rounded, so that a rounding error cannot become a jump.
Program random_program(Dice& dice) {
  Graph graph;
  const Exprs parameters = graph.parameters(3);
  Exprs leaves = graph.inputs(5), outputs;
  append(leaves, parameters);
  leaves.emplace_back(0.3);
  Exprs pool = leaves;
  for (int count = dice.below(300); count > 0; --count) {
    const Expr a = dice.pick(pool), b = dice.pick(pool), c = dice.pick(pool);
    const Expr left = dice.pick(leaves), right = dice.pick(leaves);
    const Expr rounded = apply(Op::round, 1.7 * left);
    const Exprs choices{a * b / 2,
                        (a - b * c) / 2,
                        -(a * a) - b * b * c / 9,
                        -a,
                        a / (1 + b * b),
                        sqrt(1 + apply(Op::abs, a)),
                        apply(Op::tanh, a),
                        apply(Op::sin, a),
                        less(left, right),
                        select(less(left, right), a, b),
                        select(rounded, a, b)};
    pool.push_back(dice.pick(choices));
    if (dice.below(30) == 0) add_matrix_product(dice, parameters, pool);
    if (dice.below(3) == 0) outputs.push_back(dice.pick(pool));
  }
  outputs.push_back(pool.back());
  return graph.compile(outputs);
}

TEST(Lanes, EvaluateRandomProgramsAlikeInAnyNumberOfLanes) {
  EXPECT_PROPERTY([](unsigned seed) {
    Dice dice(seed);
    const Program program = random_program(dice);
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

/// The next value of `state`: entries are held, delayed, copied from anywhere, or computed from `known`.
Exprs random_step(Dice& dice, const Exprs& state, const Exprs& known) {
  Exprs next;
  for (size_t k = 0; k < state.size(); ++k) {
    const Expr delayed = state[(k + state.size() - 1) % state.size()];
    const Expr computed = 0.9 * dice.pick(state) + 0.1 * apply(Op::sin, dice.pick(known));
    next.push_back(dice.pick({state[k], delayed, delayed, delayed, dice.pick(known), computed}));
  }
  return next;
}

/// The last entry of y counts down, and the sign of the first decides the outcome.
Recurrence random_recurrence(Dice& dice) {
  Graph graph;
  Exprs known = graph.inputs(2 + dice.below(12));
  const Exprs y = known;
  known.push_back(graph.parameters(1)[0]);
  Exprs next = random_step(dice, y, known);
  next.back() = y.back() - 0.0625;
  next.push_back(less(next.back(), -1) * select(less(y[0], -0.51234), -1, 1));
  Exprs last(1 + dice.below(6));
  for (Expr& entry : last) entry = dice.pick(known);
  Recurrence recurrence{graph.compile(next), graph.compile(last)};
  const Exprs p = graph.inputs(last.size());
  append(known, p);
  recurrence.step_back = graph.compile(random_step(dice, p, known));
  return recurrence;
}

/// A row for each point of one run, with y and then p. Also gives its last y and outcome.
Matrix plain_run(const Recurrence& recurrence, Matrix y, const Vector& parameters, int max_steps, Matrix& end) {
  const Index n = y.cols();
  Matrix path(max_steps + 1, recurrence.step_back.inputs);
  Index steps = 0;
  path.row(0).head(n) = y;
  do {
    end = evaluate(recurrence.step, y, parameters);
    y = end.leftCols(n);
    path.row(++steps).head(n) = y;
  } while (end(n) == 0 && steps < max_steps);
  Matrix p = evaluate(recurrence.last_back, y, parameters);
  path.row(steps).tail(p.cols()) = p;
  for (Index k = steps - 1; k >= 0; --k) {
    path.row(k).tail(p.cols()) = p;
    p = evaluate(recurrence.step_back, path.row(k), parameters);
    path.row(k).tail(p.cols()) = p;
  }
  return path.topRows(steps + 1);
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

    for (Index run = 0; run < starts.rows(); ++run) {
      Matrix end;
      const Matrix path = plain_run(recurrence, starts.row(run), parameters, plan.max_steps, end);
      RC_ASSERT(flights.steps[run] == path.rows() - 1 && agree(flights.ends.row(run), end, 1e-12));
      const Index points = flights.offsets[run + 1] - flights.offsets[run];
      const bool keeps_none = plan.keep_every == 0 || (plan.back && end(starts.cols()) < 0);
      RC_ASSERT(points == (keeps_none ? 0 : flights.steps[run] / plan.keep_every + 1));
      for (Index point = 0; point < points; ++point)
        RC_ASSERT(agree(flights.path.row(flights.offsets[run] + point),
                        path.row(point * plan.keep_every).head(plan.back ? path.cols() : starts.cols()), 1e-12));
    }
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
