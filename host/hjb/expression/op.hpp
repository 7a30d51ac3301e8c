// The operations of the expression graph.
#pragma once

#include <cstdint>

// X(name, arity, value): `value` is C in the operands a, b and c. It is both compiled and printed, so that every
// evaluator and every generated program agrees on what an operation means.
// clang-format off
#define HJB_OPERATIONS(X)                 \
  X(add, 2, a + b)                        \
  X(subtract, 2, a - b)                   \
  X(multiply, 2, a * b)                   \
  X(divide, 2, a / b)                     \
  X(negate, 1, -a)                        \
  X(less, 2, a < b ? 1 : 0)               \
  X(select, 3, a != 0 ? b : c)            \
  X(round, 1, rint(a))                    \
  X(abs, 1, fabs(a))                      \
  X(sqrt, 1, sqrt(a))                     \
  X(pow, 2, pow(a, b))                    \
  X(exp, 1, exp(a))                       \
  X(expm1, 1, expm1(a))                   \
  X(log, 1, log(a))                       \
  X(log1p, 1, log1p(a))                   \
  X(sin, 1, sin(a))                       \
  X(cos, 1, cos(a))                       \
  X(tan, 1, tan(a))                       \
  X(asin, 1, asin(a))                     \
  X(acos, 1, acos(a))                     \
  X(atan, 1, atan(a))                     \
  X(atan2, 2, atan2(a, b))                \
  X(sinh, 1, sinh(a))                     \
  X(cosh, 1, cosh(a))                     \
  X(tanh, 1, tanh(a))
// clang-format on

namespace hjb {

enum class Op : std::uint8_t {
  input,      // varies from sample to sample
  parameter,  // the same for all samples, and given at each evaluation
  constant,
#define HJB_ENUMERATOR(name, arity, value) name,
  HJB_OPERATIONS(HJB_ENUMERATOR)
#undef HJB_ENUMERATOR
};

constexpr int arity(Op op) {
#define HJB_ARITY(name, arity, value) arity,
  constexpr int kArities[] = {0, 0, 0, HJB_OPERATIONS(HJB_ARITY)};
#undef HJB_ARITY
  return kArities[static_cast<int>(op)];
}

}  // namespace hjb
