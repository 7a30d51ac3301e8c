// Small programs whose answers are easy to state, and the cards that the kernels are built for.
#pragma once

#include "hjb/backend/backend.hpp"
#include "hjb/expression/expr.hpp"

namespace hjb::test {

struct Card {
  int capability;
  int shared_limit;  // of a block, in bytes
};

/// One for each way to multiply.
inline constexpr Card kTuring{75, 65'536}, kAmpere{80, 166'912}, kHopper{90, 232'448};

/// Column k is sin((k + 1) pace x0) x1 + p x2.
inline Program wave_program(int width, double pace = 0.37) {
  Graph graph;
  const Exprs x = graph.inputs(3), p = graph.parameters(1);
  Exprs row;
  for (int k = 0; k < width; ++k) row.push_back(apply(Op::sin, (k + 1) * pace * x[0]) * x[1] + p[0] * x[2]);
  return graph.compile(row);
}

/// Output j sums x0 p + k + 0.25 over k = j, j + 100, ... below 8200. It is long enough to be cut into pieces.
inline Program long_program() {
  Graph graph;
  const Expr product = graph.inputs(1)[0] * graph.parameters(1)[0];
  Exprs sums(100, 82 * product);
  for (int k = 0; k < 8200; ++k) sums[k % 100] += k + 0.25;
  return graph.compile(sums);
}

}  // namespace hjb::test
