#include "hjb/export/export.hpp"

#include <rapidcheck.h>

#include "hjb/control/policy_file.hpp"
#include "hjb/control/rate_filter.hpp"
#include "hjb/solve.hpp"
#include "output/export_support.hpp"

namespace hjb::test {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr size_t kUsualRows = 40;

/// Rows of x and the applied inputs: first `kUsualRows` out to four times the ranges and many turns, then each extreme
/// in each place. All are floats where they can be, so that both precisions see the same x.
Rows trial_rows() {
  const auto usual = [](size_t k) {
    const double reach = k % 2 == 0 ? 1 : 4;
    Row row{30 * reach * uniform(1, k, 0),
            3 + reach * reach * uniform(1, k, 1),
            5 * reach * uniform(1, k, 2),
            1e5 + 1e4 * reach * uniform(1, k, 3),
            0,
            1,
            0,
            0};
    for (double& value : row) value = static_cast<float>(value);
    return row;
  };
  Rows rows;
  while (rows.size() < kUsualRows) rows.push_back(usual(rows.size()));
  for (const double extreme : {kNan, kInfinity, -kInfinity, 0.0, -1e7, 3e19, -3e38, 1e160, -1.7e308})
    for (int i = 0; i < 4; ++i) rows.emplace_back(usual(rows.size()))[i] = extreme;
  rows.push_back({0, 3 + kTurn / 2, 0, 1e5, 0, 1, 0, 0});  // a tie in the wrap
  return rows;
}

/// Carries a rate filter's memory.
class Filter {
 public:
  explicit Filter(const Policy& policy) : filter_(policy) {}

  Row operator()(const Row& x) {
    Memory memory(cells_);
    const Vector filtered = values(filter_(memory, constants(x)));
    cells_ = memory.next();
    return {filtered.begin(), filtered.end()};
  }

 private:
  RateFilter filter_;
  Exprs cells_;
};

auto near(double value, double tolerance) {
  return ::testing::NanSensitiveDoubleNear(value, std::isfinite(value) ? tolerance * (1 + std::abs(value)) : 0);
}

class Exported : public ::testing::TestWithParam<Runner> {
 protected:
  void SetUp() override {
    if (folder_.shell(GetParam().probe).status != 0) GTEST_SKIP() << "this fails here: " << GetParam().probe;
  }

  void expect_as_library(const Policy& policy) {
    const Runner& runner = GetParam();
    export_policy(policy, folder_ / runner.file, {.float32 = runner.float32});
    const Rows rows = trial_rows(), results = run(runner, folder_, policy, rows);
    ASSERT_EQ(results.size(), rows.size());
    Evaluator controller(guarded_controller(policy));
    RunningController stepped(policy);
    for (size_t k = 0; k < rows.size(); ++k) {
      SCOPED_TRACE(::testing::PrintToString(rows[k]));
      ASSERT_EQ(results[k].size(), 8);
      const Row x(rows[k].begin(), rows[k].begin() + 4);
      const std::span<const double> of_step = stepped.step(x);
      const std::span<const double> u = controller(x);
      const bool is_finite = to_vector(x).allFinite(), comparable = !runner.float32 || k < kUsualRows;
      for (int j = 0; j < 4; ++j) {
        const Input& input = policy.problem.inputs[j];
        for (const double value : {results[k][j], results[k][4 + j]})
          EXPECT_TRUE(std::isfinite(value) && input.range.contains(value)) << value;
        if (!is_finite) {
          EXPECT_EQ(results[k][4 + j], runner.float32 ? static_cast<float>(*input.trim) : *input.trim);
        }
        if (!comparable) continue;
        EXPECT_THAT(results[k][4 + j], near(u[j], runner.float32 ? 1e-4 : 1e-11));
        EXPECT_THAT(results[k][j], near(of_step[j], runner.float32 ? 1e-2 : 1e-9));
      }
    }
  }

  Scratch folder_;
};

TEST_P(Exported, TemperedTanhPolicyRunsWithUsersTextKeptAsText) {
  Policy policy = awkward_policy();
  policy.origin.logs = {"a*/b.csv", "c:\\logs\\", "what?\?/", "x\n#error\r\"\"\"\n%{\n)", "Pr\u00fcfstand.csv"};
  policy.origin.method = "\xe2\x80\xae\xe2\x80\xac\xff\n)";
  policy.problem.cost.state = "speed^2\n + 0";
  expect_as_library(policy);
}

TEST_P(Exported, PlainAlgebraicPolicyRuns) { expect_as_library(awkward_policy("algebraic", false)); }

TEST_P(Exported, NeuralPolicyRuns) {
  Policy policy = awkward_policy();
  Network& network = policy.actor.network;
  network = {2 * Matrix::Identity(4, 4), {Matrix(7, 5), Matrix(6, 8), Matrix(4, 7)}};
  network.set_weights(Vector::NullaryExpr(network.weights().size(), [](Index k) { return uniform(3, k, 0); }));
  policy.law->actor = policy.actor;
  expect_as_library(policy);
}

TEST_P(Exported, EveryOperationRunsInAndOutOfItsDomain) {
  Policy policy =
      random_policy(kAwkwardProblem,
                    polynomials({"sqrt(speed + 12) - log(speed + 11) - (log1p(speed/13) - speed/(angle*(2 + speed^2)))",
                                 "asin(acceleration/100) - acos(acceleration/110)*-(atan(speed) + atan2(speed, angle))",
                                 "(speed + 10)^1.5/20 - 2^-(speed/9) + exp(speed/9)/(angle/3) - expm1(-(-speed/9))",
                                 "sin(angle)*cos(speed) + tan(angle/9) - sinh(speed/9)*cosh(speed/8) + tanh(speed)",
                                 "sign(speed)/sign(angle + 9) + abs(speed/5) - min(speed, 1)*max(angle, 3)/9"},
                                1, false));
  expect_as_library(policy);
}

// The stored policy has hidden states, a delay, a disturbance, a rate limit and a governor.
TEST_P(Exported, StepFollowsTheLibraryThroughAClosedLoopRunWithFaults) {
  const Policy policy = load_policy(source_file("tests/core/policy_format_2.json"));
  const Rows rows = heater_rows(policy);
  export_policy(policy, folder_ / GetParam().file, {.float32 = GetParam().float32});
  const Rows results = run(GetParam(), folder_, policy, rows);
  ASSERT_EQ(results.size(), rows.size());
  RunningController controller(policy);
  for (size_t k = 0; const std::span<const double> row : rows) {
    const double u = results[k++][0];
    EXPECT_NEAR(u, controller.step(row.first(3), row.subspan(3, 1), row.last(1))[0], GetParam().float32 ? 0.05 : 1e-8)
        << k;
    EXPECT_TRUE(u >= 0 && u <= 100 && !(std::abs(u - static_cast<float>(row[4])) > 20)) << k;
  }
}

INSTANTIATE_TEST_SUITE_P(Export, Exported, ::testing::ValuesIn(runners()),
                         [](const auto& runner) { return runner.param.name; });

/// Compiles and runs C, and gives the numbers that it prints.
Rows run_c(const Scratch& folder, const std::string& source, std::string_view flags = "") {
  folder.write("main.c", "#include <stdio.h>\n" + source);
  const Outcome outcome = folder.shell(text("cc -std=c99 {} {} main.c -lm -o main && ./main", kStrict, flags));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return parse_rows(outcome.out);
}

/// u = 2 + weight (x - setpoint)^power, for x within `reach` of the set point.
Policy power_law(double setpoint, double reach, double weight, int power = 1) {
  Policy policy = random_policy(text(R"(state = [{{name = "x", setpoint = {0:#e}, range = [{1:.17e}, {2:.17e}]}}]
                                        input = [{{name = "u", trim = 2}}]
                                        cost.state = "(x - {0})^2")",
                                     setpoint, setpoint - reach, setpoint + reach),
                                {{offset_formula("x", setpoint)}, {Term(power, 0)}});
  policy.actor.weights(0, 0) = policy.law->actor.weights(0, 0) = weight;
  return policy;
}

TEST(Export, TwoControllersShareAFileAndMayWriteOverTheState) {
  const Scratch folder;
  save_policy(power_law(1, 1, 3), folder / "a.json");
  save_policy(awkward_policy(), folder / "b.json");
  const Outcome outcome =
      folder.shell("hjb export a.json -o 'my law.h' --name pump --float32 && hjb export b.json -o Pump.h");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(folder.read("Pump.h"), HasSubstr("floor         limits [0.7, inf], trim 0.9"));
  EXPECT_EQ(run_c(folder, R"(#include "my law.h"
                             #include "Pump.h"
                             #include "Pump.h"
                             int main(void) {
                               float x[] = {1.5f}, u[1];
                               double y[] = {1, 2, 3, 1e5}, v[4];
                               pump(x, u), Pump(y, v), Pump(y, y);
                               printf("%g %g\n", (double)u[0], y[3] - v[3]);
                             })"),
            Rows({{3.5, 0}}));
}

TEST(Export, PoliciesWithoutAFilterRunInPythonAndOctave) {
  const Scratch folder;
  if (folder.shell("python3 -c 'import numpy' && command -v octave-cli").status != 0)
    GTEST_SKIP() << "this needs NumPy and Octave";
  for (const char* file : {"law.py", "law.m"}) export_policy(power_law(1, 1, 3), folder / file);
  const Outcome python = folder.shell("python3 -c 'from law import law; print(*law([2])); law([1, 2])'");
  const Outcome octave = folder.shell("octave-cli --no-history --eval 'disp(law(2)); law([1, 2])'");
  for (const Outcome& outcome : {python, octave}) {
    EXPECT_EQ(parse_rows(outcome.out), Rows({{5}}));
    EXPECT_THAT(outcome.err, HasSubstr("must hold 1 states"));
  }
}

TEST(Export, FastMathCannotRemoveTheGuard) {
  const Scratch folder;
  export_policy(power_law(1, 1, 3), folder / "law.h");
  const std::string source = R"(#include "law.h"
                                int main(void) {
                                  double x[1], u[1];
                                  if (sscanf("nan", "%lf", x) == 1) law(x, u), printf("%g\n", u[0]);
                                })";
  EXPECT_EQ(run_c(folder, source, "-O2 -ffast-math -fno-finite-math-only"), Rows({{2}}));
  EXPECT_THAT(folder.shell("cc -O2 -ffast-math -c main.c").err, HasSubstr("Add -fno-finite-math-only"));
}

TEST(Export, Float32HoldsWeightsBeyondItsRange) {
  const Scratch folder;
  export_policy(power_law(1e5, 1e5, 1e-50, 10), folder / "large.h", {.float32 = true});
  export_policy(power_law(0, 1e-9, 1e45, 5), folder / "small.h", {.float32 = true});
  const Rows u = run_c(folder, R"(#include "large.h"
                                  #include "small.h"
                                  int main(void) {
                                    float x[] = {2e5f, -1e-9f}, u[2];
                                    large(x, u), small(x + 1, u + 1);
                                    printf("%.4f %.4f\n", (double)u[0], (double)u[1]);
                                  })");
  EXPECT_EQ(u, Rows({{3, 1}}));
}

TEST(Export, Float32IsRefusedWhereItIsTooCoarse) {
  const Scratch folder;
  const auto attempt = [&](const Policy& policy) {
    return [&folder, policy] { export_policy(policy, folder / "law.h", {.float32 = true}); };
  };
  EXPECT_THAT(attempt(power_law(1e5, 0.01, 100)), fails_with<Refusal>("float32 would change 'u'"));
  EXPECT_THAT(attempt(power_law(0, 1, 1e40)), fails_with<Refusal>("float32 would change 'u'"));
  Policy narrow = power_law(0, 1, 1);
  narrow.problem.inputs[0].range = {2 - 1e-9, 2 + 1e-9};
  EXPECT_THAT(attempt(narrow), fails_with<Refusal>("cannot resolve the range of 'u'"));
  EXPECT_FALSE(std::filesystem::exists(folder / "law.h"));
}

TEST(Export, RejectedPolicyIsRefusedOrMarked) {
  const Scratch folder;
  Policy policy = power_law(0, 1, 1);
  policy.rejection = "unstable\nat 3 starts";
  save_policy(policy, folder / "policy.json");
  const std::string earlier = "// An earlier one, written by `hjb export`.";
  folder.write("law.h", earlier);
  const Outcome refused = folder.shell("hjb export policy.json -o law.h");
  EXPECT_EQ(refused.status, 3);
  EXPECT_THAT(refused.err, HasSubstr("unstable"));
  EXPECT_EQ(folder.read("law.h"), earlier);
  EXPECT_EQ(folder.shell("hjb export policy.json -o law.h --keep-rejected && cc -fsyntax-only law.h").status, 0);
  EXPECT_THAT(folder.read("law.h"), ::testing::StartsWith("// REJECTED"));
}

TEST(Export, BadUsageNamesTheMend) {
  const Scratch folder;
  save_policy(power_law(0, 1, 1), folder / "policy.h");
  for (const auto& [arguments, message] : {std::pair("-o law.c", "end the file's name with .h"),
                                           {"-o my-law.h", "give --name"},
                                           {"-o 2nd.m", "cannot name a function"},
                                           {"-o law.py --name 'a b'", "give another --name"},
                                           {"-o class.h", "is taken in C"},
                                           {"-o tanhf.h", "is taken in C"},
                                           {"-o lambda.py", "is taken in Python"},
                                           {"-o zeros.m", "is taken in MATLAB"},
                                           {"-o law.m --name other", "write to other.m"},
                                           {"-o law.py --float32", "is for C"},
                                           {"-o absent/law.h", "folder does not exist"},
                                           {"-o policy.h", "would overwrite"}}) {
    const Outcome outcome = folder.shell(text("hjb export policy.h {}", arguments));
    EXPECT_EQ(outcome.status, 2) << arguments;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
}

TEST(RateFilter, FindsASteadySpeedThroughWrapsAndLostSamples) {
  EXPECT_PROPERTY([](std::int8_t speed, std::uint16_t seed) {
    Filter filter(awkward_policy());
    Row x;
    for (int k = 0; k <= 200; ++k) {
      const bool is_lost = k % 3 == 1 && uniform(seed, k, 1) > 0;
      x = filter({kNan, is_lost ? kNan : std::remainder(speed * 0.01 * k, kTurn), kNan, 7});
      RC_ASSERT(std::isnan(x[2]) == is_lost);
    }
    RC_ASSERT(std::abs(x[2] - speed) < 1e-6 && std::abs(x[0]) < 1e-6 && x[3] == 7);
  });
}

TEST(RateFilter, StartsAtRestAndLagsAsStated) {
  const Policy policy = awkward_policy();
  Filter filter(policy);
  EXPECT_EQ(filter({9, 1, 9, 7}), Row({0, 1, 0, 7}));
  Row x;
  for (int k = 1; k <= 100; ++k) x = filter({0, 1 + 2 * std::pow(k * 0.01, 2), 0, 7});
  EXPECT_DOUBLE_EQ(RateFilter(policy).lag(), 0.03);
  EXPECT_NEAR(x[2], 4 * (1 - 0.03 - 0.01 / 2), 1e-9);
  EXPECT_NEAR(x[0], 4, 1e-9);
}

TEST(RateFilter, RecoversFromAnOverflow) {
  Policy policy = awkward_policy();
  policy.problem.states[1].angle = false;
  Filter filter(policy);
  for (const double glitch : {1e308, -1e308}) filter({0, glitch, 0, 7});
  Row x;
  for (int k = 0; k < 100; ++k) x = filter({0, 0.05 * k, 0, 7});
  EXPECT_NEAR(x[2], 5, 1e-9);
}

/// u = -stiffness x - damping v, for dv/dt = growth v + u with v derived.
Policy derived_rate_loop(double stiffness, double damping, double growth) {
  Policy policy = random_policy(R"(state = [{name = "x", range = [-1, 1]}, {name = "v", rate_of = "x", range = [-1, 1]}]
                                   input = [{name = "u", range = [-1, 1], trim = 0}]
                                   cost.state = "x^2")",
                                polynomials({"x", "v"}, 1, false));
  policy.law->actor.weights << -stiffness, -damping;
  policy.model = {.smooth = {polynomials({"v", "u"}, 1, false), Matrix{{1, 0}, {growth, 1}}}};
  policy.derived_rates = {{"v"}, 0.002, 100};
  return policy;
}

TEST(RateFilter, ShortensItsLagForAFastLoop) {
  EXPECT_NEAR(RateFilter(derived_rate_loop(1000, 110, 0)).lag(), 0.5 / 100, 1e-12);  // the poles are -10 and -100
}

TEST(RateFilter, KeepsASlowLoopAroundAnUnstablePlantStable) {
  Filter filter(derived_rate_loop(1, 12, 10));  // both poles are -1
  double x = 0.01, v = 0;
  for (int k = 0; k < 5000; ++k) {
    v += 0.002 * (10 * v - x - 12 * filter({x, 0})[1]);
    x += 0.002 * v;
  }
  EXPECT_LT(std::abs(x), 1e-4);
}

/// Runs a QUBE-Servo's rotary pendulum for 4 s at 500 Hz, from encoders of 2048 counts a turn. For each start it
/// prints the largest arm angle, pendulum angle and voltage of the last 2 s.
constexpr const char* kQubeRun = R"(
#include "qube.h"
static void advance(double x[4], double volts, double step) {
  const double s = sin(x[1]), c = cos(x[1]), inertia = 2.58304 + s * s, coupling = 1.0563 * c;
  const double arm = 44.5321 * volts - 2.53172 * x[2] - 9.69437 * x[0] - 2.48876 * tanh(x[2] / 0.1) -
                     2 * s * c * x[2] * x[3] + 1.0563 * s * x[3] * x[3];
  const double pendulum = 125.56 * s + s * c * x[2] * x[2], determinant = inertia - coupling * coupling;
  x[2] += step * (arm - coupling * pendulum) / determinant;
  x[3] += step * (inertia * pendulum - coupling * arm) / determinant;
  x[0] += step * x[2], x[1] += step * x[3];
}
static float encoder(double angle) { return (float)(lround(angle * 2048 / 6.283185307) & 2047) * 6.283185307f / 2048; }
int main(void) {
  double starts[][4] = {{0.3, 0, 0, 0}, {0, 0.15, 0, 0},  {-0.2, 0.1, 0, 0},
                        {0, 0, 2, -1},  {0.2, 0.2, 0, 0}, {-0.3, -0.1, 1, 1}};
  for (int start = 0; start < 6; ++start) {
    double *x = starts[start], arm = 0, pendulum = 0, volts = 0;
    qube_memory memory = {{0}};
    float u[1] = {0};
    for (int k = 0; k < 2000; ++k) {
      float seen[4] = {encoder(x[0]), encoder(x[1]), NAN, NAN};
      qube_step(&memory, seen, NULL, u);
      for (int part = 0; part < 10; ++part) advance(x, (double)u[0], 0.0002);
      if (k < 1000) continue;
      arm = fmax(arm, fabs(x[0])), pendulum = fmax(pendulum, fabs(x[1])), volts = fmax(volts, fabs((double)u[0]));
    }
    printf("%g %g %g\n", isfinite(x[0]) ? arm : x[0], pendulum, volts);
  }
})";

constexpr std::string_view kQubeProblem = R"(
    state = [{name = "theta", angle = true, range = [-1, 1]}, {name = "alpha", angle = true, range = [-0.3, 0.3]},
             {name = "theta_dot", rate_of = "theta", range = [-5, 5]},
             {name = "alpha_dot", rate_of = "alpha", range = [-5, 5]}]
    input = [{name = "plant_input", range = [-10, 10], trim = 0}]
    cost.state = "25*theta^2 + 25*alpha^2 + theta_dot^2 + 0.1*alpha_dot^2")";

void expect_to_balance_the_qube(const Policy& policy) {
  using ::testing::Lt;
  const Scratch folder;
  export_policy(policy, folder / "qube.h", {.float32 = true});
  const Rows peaks = run_c(folder, kQubeRun);
  EXPECT_EQ(peaks.size(), 6);
  EXPECT_THAT(peaks, ::testing::Each(::testing::ElementsAre(Lt(0.05), Lt(0.02), Lt(2))));
}

TEST(RateFilter, BalancesTheQubeFromQuantisedAngles) {
  Policy policy = random_policy(kQubeProblem, polynomials({"theta", "alpha", "theta_dot", "alpha_dot"}, 1, false));
  policy.law->actor.weights << 5.222, 46.48, 2.133, 3.861;  // LQR
  policy.period = 0.002;
  for (const int half_width : {3, 6, 12}) {
    policy.derived_rates = {{"theta_dot", "alpha_dot"}, 0.002, half_width};
    expect_to_balance_the_qube(policy);
  }
}

// The log is dataset/controller_20230828/qube_20230828T161155_317_133_447.csv of decargroup/closed_loop_koopman.
TEST(Qube, BalancesFromItsMeasuredLog) {
  const Path log = source_file("../shared/logs/qube_upright_a.csv");
  if (!std::filesystem::exists(log)) GTEST_SKIP() << "the Qube's measured log is not here: " << log;
  Problem problem = parse_problem(kQubeProblem);
  for (State& state : problem.states) state.range.reset();
  expect_to_balance_the_qube(solve(problem, {log}).policy);
}

}  // namespace
}  // namespace hjb::test
