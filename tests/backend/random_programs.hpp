// Seeded programs and recurrences with every kind of structure that a back end treats in its own way.
#pragma once

#include <random>

#include "hjb/backend/backend.hpp"
#include "hjb/expression/expr.hpp"

namespace hjb::test {

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  int below(int count) { return static_cast<int>(engine_() % count); }
  double number() { return below(2001) / 1000.0 - 1; }
  Expr pick(const Exprs& pool) { return pool[below(static_cast<int>(pool.size()))]; }

 private:
  std::mt19937 engine_;
};

/// Rows of a matrix product with weights of all kinds, some with a further term.
inline void add_matrix_product(Dice& dice, const Exprs& parameters, Exprs& pool) {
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

/// It has 5 inputs and 3 parameters. Operands come from anywhere earlier, so far more values are alive than there are
/// registers. Only leaves are compared or rounded, so that a rounding error cannot become a jump.
inline Program random_program(Dice& dice, int size) {
  Graph graph;
  const Exprs parameters = graph.parameters(3);
  Exprs leaves = graph.inputs(5), outputs;
  append(leaves, parameters);
  leaves.emplace_back(0.3);
  Exprs pool = leaves;
  for (int count = size; count > 0; --count) {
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

/// The next value of `state`: entries are held, delayed, copied from anywhere, or computed from `known`.
inline Exprs random_step(Dice& dice, const Exprs& state, const Exprs& known) {
  Exprs next;
  for (size_t k = 0; k < state.size(); ++k) {
    const Expr delayed = state[(k + state.size() - 1) % state.size()];
    const Expr computed = 0.9 * dice.pick(state) + 0.1 * apply(Op::sin, dice.pick(known));
    next.push_back(dice.pick({state[k], delayed, delayed, delayed, dice.pick(known), computed}));
  }
  return next;
}

/// The last entry of y counts down, and the sign of the first decides the outcome.
inline Recurrence random_recurrence(Dice& dice) {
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

}  // namespace hjb::test
