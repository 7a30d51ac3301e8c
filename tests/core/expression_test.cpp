#include <rapidcheck.h>

#include <cmath>

#include "hjb/base/text.hpp"
#include "hjb/expression/parse.hpp"
#include "hjb/expression/print.hpp"
#include "hjb/expression/runge_kutta.hpp"
#include "support/support.hpp"

namespace hjb::test {
namespace {

/// A formula's value and gradient at (x, y), through the graph.
std::vector<double> evaluate(const std::string& formula, double x, double y) {
  Graph graph;
  const Exprs in = graph.inputs(2);
  Exprs out{parse(formula, {{"x", in[0]}, {"y", in[1]}})};
  append(out, gradient(out[0], in));
  Evaluator evaluator(graph.compile(out));
  const auto result = evaluator(std::array{x, y});
  return {result.begin(), result.end()};
}

/// A random formula that is smooth and finite everywhere.
std::string random_formula(int depth) {
  if (depth == 0) return *rc::gen::element<std::string>("x", "y", "0.7", "2", "1", "0");
  const auto pattern = *rc::gen::element<std::string>(
      "({0} + {1})", "({0} - {1})", "({0} * {1})", "({0} / (2 + sin({1})))", "(-{0})", "cos({0})", "tanh({0})",
      "atan({0})", "exp(sin({0}))", "log(1 + ({0})^2)", "sqrt(1 + ({0})^2)", "(2 + cos({0}))^sin({1})", "tan(sin({0}))",
      "asin(sin({0})/2)", "acos(cos({0})/2)", "sinh(cos({0}))", "cosh(sin({0}))", "atan2({0}, 2 + cos({1}))",
      "expm1(sin({0}))", "log1p(({0})^2)", "abs(sin({0}) - 2)", "min(sin({0}), 2 + cos({1}))");
  const std::string first = random_formula(depth - 1), second = random_formula(depth - 1);
  return vtext(pattern, fmt::make_format_args(first, second));
}

TEST(Parse, FollowsTheUsualPrecedence) {
  const std::pair<const char*, double> cases[] = {{"-x^2", -9},        {"2^3^2", 512},   {"x - y - 1", 0},
                                                  {"12/x/y", 2},       {"2*-x", -6},     {"y**-2", 0.25},
                                                  {" ( x+y )*2 ", 10}, {"1e1+.5", 10.5}, {"max(x, y)*sign(-y)", -3},
                                                  {"cos(pi)", -1},     {"(-y)^3", -8}};
  for (const auto& [formula, expected] : cases) EXPECT_DOUBLE_EQ(evaluate(formula, 3, 2)[0], expected) << formula;
}

TEST(Parse, NamesTheCauseAndTheColumn) {
  const std::pair<std::string, const char*> cases[] = {{"x + ", "column 5"},
                                                       {"2 x", "expected an operator"},
                                                       {"(x", "')'"},
                                                       {"sine(x)", "did you mean 'sin'"},
                                                       {"x + z", "unknown name 'z'"},
                                                       {"atan2(x)", "two arguments"},
                                                       {"1e999", "out of range"},
                                                       {std::string(5000, '('), "nested more deeply"},
                                                       {std::string(200'000, '1'), "longer than the limit"}};
  for (const auto& item : cases) EXPECT_THAT([&] { evaluate(item.first, 0, 0); }, fails_with(item.second));
}

TEST(Graph, GradientsMatchFiniteDifferences) {
  EXPECT_PROPERTY([] {
    const std::string formula = random_formula(3);
    const double x = *rc::gen::inRange(-100, 100) / 100.0, y = *rc::gen::inRange(-100, 100) / 100.0, h = 1e-6;
    const auto at = [&](double dx, double dy) { return evaluate(formula, x + dx, y + dy)[0]; };
    const std::vector<double> exact = evaluate(formula, x, y);
    RC_ASSERT(std::abs(exact[1] - (at(h, 0) - at(-h, 0)) / (2 * h)) < 1e-6 * (1 + std::abs(exact[1])));
    RC_ASSERT(std::abs(exact[2] - (at(0, h) - at(0, -h)) / (2 * h)) < 1e-6 * (1 + std::abs(exact[2])));
  });
}

TEST(Graph, SharesEqualTermsAndDropsUnusedOnes) {
  Graph graph;
  const Exprs x = graph.inputs(3);
  const Exprs out{apply(Op::sin, x[0] * x[1]) + apply(Op::sin, x[1] * x[0]) + 0 * x[2]};
  const Syntax syntax{[](const Node& node) { return text("x{}", node.operands[0]); },
                      [](const std::string& name, const std::string& value) { return name + " = " + value; },
                      [](int, const std::string& value) { return "return " + value; }};
  EXPECT_EQ(print(graph.compile(out), syntax), "t0 = x0 * x1\nt1 = sin(t0)\nt2 = t1 + t1\nreturn t2\n");
}

TEST(RungeKutta, IsOfFourthOrder) {
  const auto error = [](double step) {
    return runge_kutta([](const Exprs& x) { return Exprs{x[0]}; }, {1}, step)[0].value() - std::exp(step);
  };
  EXPECT_NEAR(error(0.02) / error(0.01), 32, 0.1);
}

}  // namespace
}  // namespace hjb::test
