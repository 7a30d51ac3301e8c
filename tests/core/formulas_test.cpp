// Saturations and bases, against their definitions.
#include <rapidcheck.h>

#include "hjb/system/basis.hpp"
#include "support/support.hpp"

namespace hjb::test {
namespace {

Problem actuator(Range range, double trim, const std::string& saturation) {
  return {.states = {{.name = "x"}, {.name = "y", .setpoint = 2}, {.name = "w", .setpoint = -1}},
          .inputs = {{.name = "u", .range = range, .trim = trim, .weight = 1.7}},
          .solver = {.saturation = saturation}};
}

TEST(Saturation, CostsTwiceTheIntegralOfItsInverse) {
  for (const char* kind : {"tanh", "algebraic"})
    for (const Range range : {Range{-1, 4}, Range{0, kInfinity}, Range{}})
      for (const double v : {-7.0, -0.4, 0.02, 2.9, 11.0}) {
        const Problem problem = actuator(range, 1, kind);
        const auto offset = [&](double at) { return saturate(problem, 0, at).offset.value(); };
        double integral = 0;  // of v d(offset), by the midpoint rule
        for (int k = 0; k < 1000; ++k)
          integral += v * (k + 0.5) / 1000 * (offset(v * (k + 1) / 1000) - offset(v * k / 1000));
        const Action action = saturate(problem, 0, v);
        EXPECT_NEAR(action.cost.value() / (2 * 1.7 * integral), 1, 1e-5) << kind << " at " << v;
        EXPECT_NEAR(action.slope.value(), (offset(v + 1e-6) - offset(v - 1e-6)) / 2e-6, 1e-7);
      }
}

TEST(Saturation, IsAccurateAndWithinItsLimitsAtAnySize) {
  EXPECT_PROPERTY([](bool negative, bool algebraic) {
    const double v = (negative ? -1 : 1) * std::pow(10, *rc::gen::resize(100, rc::gen::inRange(-120, 120)) / 10.0);
    const Action action = saturate(actuator({-2, 0.5}, 0, algebraic ? "algebraic" : "tanh"), 0, v);
    const double bound = negative ? 2 : 0.5, s = std::abs(v) / bound;
    const double expected = std::copysign(bound * (algebraic ? s / std::hypot(1, s) : std::tanh(s)), v);
    RC_ASSERT(std::abs(action.offset.value() / expected - 1) < 1e-14);
    RC_ASSERT(action.cost.value() > 0 && action.cost.value() <= 2.001 * 1.7 * bound * bound);
    if (s < 1e-7) RC_ASSERT(std::abs(action.cost.value() / (1.7 * v * v) - 1) < 1e-12);
  });
}

TEST(Basis, TermsEqualTheirNames) {
  const Problem problem = actuator({}, 0, "tanh");
  const Basis basis = make_basis(problem, {{1, 3, 5}, {"cos(x)*y"}});
  ASSERT_EQ(basis.size(), 3 + 10 + 21 + 1);
  const Symbols at = symbols(problem, {0.3, -0.7, 1.9});
  const Features features(basis, at);
  const Exprs terms = features.times(2), ones(terms.size(), 1);
  for (Index k = 0; k < basis.size(); ++k)
    EXPECT_NEAR(terms[k].value(), 2 * parse(basis.name(k), at).value(), 1e-11) << basis.name(k);
  EXPECT_NEAR(features.dot(ones).value(), values(terms).sum() / 2, 1e-11);
  EXPECT_TRUE(values(Features(basis, symbols(problem, constants(problem.setpoint()))).times()).isZero(0));
}

}  // namespace
}  // namespace hjb::test
