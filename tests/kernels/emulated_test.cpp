// The real plugin and NVRTC's real PTX, on the GPU in emulator/.
#include <nlohmann/json.hpp>
#include <regex>

#include "backend/environment.hpp"
#include "backend/random_programs.hpp"
#include "backend/reference.hpp"
#include "hjb/backend/automatic.hpp"
#include "hjb/backend/cpu.hpp"
#include "hjb/base/json.hpp"
#include "hjb/base/text.hpp"
#include "programs.hpp"
#include "support/support.hpp"

namespace hjb::test {
namespace {

using ::testing::ElementsAre;
using ::testing::Not;

class EmulatedGpu : public ::testing::Test {
 protected:
  /// How often the trace has `line` since the last call of `clear_trace`.
  Index traced(const std::string& line) const {
    const std::string trace = scratch.read("trace");
    Index count = 0;
    for (size_t at = trace.find(line); at != std::string::npos; at = trace.find(line, at + 1)) ++count;
    return count;
  }

  void clear_trace() const { scratch.write("trace", ""); }

  /// Runs some of the tests that a real GPU runs.
  void expect_to_pass(const std::string& names, const std::string& program = "backend_tests") const {
    clear_trace();
    const Outcome outcome = scratch.shell(text("{} --gtest_filter='{}'", program, names));
    EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
    EXPECT_THAT(outcome.out, ::testing::AllOf(HasSubstr("[       OK ]"), Not(HasSubstr("SKIPPED"))));
  }

  Json json_of(const std::string& command) const {
    const Outcome outcome = scratch.shell(command + " --json");
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return parse_json(outcome.out);
  }

  const Scratch scratch;

 private:
  Setting plugin_{"HJB_PLUGIN_DIR", HJB_EMULATED_DIR}, cache_{"HJB_CACHE_DIR", scratch / "cache"};
  Setting trace_{"HJB_EMULATED_TRACE", scratch.write("trace", "")};
};

// ---- The back ends' common tests. ----

TEST_F(EmulatedGpu, FormsGramMatricesOfAwkwardSizes) { expect_to_pass("*AwkwardSizes/cuda"); }

TEST_F(EmulatedGpu, PassesTheOtherTestsOfABackEnd) {
  expect_to_pass("*/cuda-*AwkwardSizes*:*AWideMatrix*:*Windows*:*RollOutAndBack*");
}

TEST_F(EmulatedGpu, ReachesDsyrkAndSeveralChunksAndBatches) {
  expect_to_pass("*AWideMatrix/cuda");
  EXPECT_GE(traced("DSYRK"), 2 * 3) << "two blocks of three chunks";
  expect_to_pass("*Windows*/cuda");
  EXPECT_GE(traced("launch write_rows"), 2 * 8) << "600 windows are 8 batches";
  EXPECT_GT(traced("batched DGEMM"), 0);
  expect_to_pass("*RollOutAndBack/cuda");
  EXPECT_GT(traced("launch run_backward"), 1 + 2) << "a check, and two plans that are not both one batch";
}

TEST_F(EmulatedGpu, MultipliesAsOlderCardsDo) {
  for (const char* capability : {"75", "80"}) {
    const Setting card("HJB_EMULATED_CAPABILITY", capability);
    expect_to_pass("*BlocksOfAnIteration/cuda:*EveryOperation*/cuda:*RollOutAndBack/cuda");
  }
}

TEST_F(EmulatedGpu, RollsOutANetwork) { expect_to_pass("*RollsOutANetwork*/cuda", "design_tests"); }

// ---- Whole commands. ----

TEST_F(EmulatedGpu, RunsTheBenchmarkWithoutSpills) {
  for (const char* capability : {"80", "90"}) {
    const Setting card("HJB_EMULATED_CAPABILITY", capability);
    clear_trace();
    const Json results = json_of("hjb bench --workload rtac-94 --samples 1000");
    EXPECT_EQ(results.at(1)["backend"], "cuda");
    EXPECT_LT(results.at(1)["difference"].get<double>(), 1e-6);

    const std::string trace = scratch.read("trace");
    const std::regex report("properties for fused_gram\n.* (\\d+) bytes spill stores");
    std::vector<std::string> spills(std::sregex_token_iterator(trace.begin(), trace.end(), report, 1), {});
    EXPECT_THAT(spills, ::testing::AllOf(Not(::testing::IsEmpty()), ::testing::Each("0"))) << capability;
  }
}

TEST_F(EmulatedGpu, RunsAWideActorAndItsCostates) {
  const Json results = json_of("hjb bench --workload steps --samples 8");
  for (const char* answer : {"mean_cost", "costate_norm"})
    EXPECT_NEAR(results.at(1)[answer].get<double>(), results.at(0)[answer].get<double>(), 1e-9);
}

TEST_F(EmulatedGpu, SolvesAsTheCpuDoes) {
  scratch.write("lag.toml", R"toml(
[[state]]
name = "x"
range = [-1, 1]
dynamics = "-x - 0.3*x^3 + u"
[[input]]
name = "u"
range = [-2, 2]
[cost]
state = "3*x^2"
)toml");
  const auto gain = [&](const std::string& backend) {
    return json_of("hjb solve lag.toml -o policy.json --backend " + backend)["linear_gain"][0][0].get<double>();
  };
  const double on_gpu = gain("cuda");
  EXPECT_NEAR(on_gpu, gain("cpu"), 1e-4);
  EXPECT_NEAR(on_gpu, -1, 0.2) << "LQR's is 1 - sqrt(1 + 3)";
  EXPECT_GT(traced("launch run_forward"), 0);
}

TEST_F(EmulatedGpu, ExitsWith1AndNamesAWrongKernel) {
  const Outcome outcome = scratch.shell("HJB_EMULATED_FAULT=write_rows hjb bench --backend cuda --samples 1000");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("the GPU kernel write_rows is wrong"));
}

// ---- The first-run check, and `auto`. ----

const Vector kParameter{{1.3}};

Matrix form_waves(Backend& backend, const Source& source) {
  return backend.gram(wave_program(9))->form(source, {0, 500}, {9, 0}, kParameter).triangularView<Eigen::Upper>();
}

Flights roll_out(Backend& backend) {
  Dice dice(1);
  const Recurrence recurrence = random_recurrence(dice);
  return backend.rollouts(recurrence)->run(random_matrix(50, recurrence.step.inputs), kParameter, {20, 2, true});
}

TEST_F(EmulatedGpu, ChecksAKernelOnceOnEachCard) {
  form_waves(*make_cuda_backend(), Draws{});
  EXPECT_EQ(traced("launch fused_gram"), 2);
  form_waves(*make_cuda_backend(), Draws{});
  EXPECT_EQ(traced("launch fused_gram"), 3);
  const Setting card("HJB_EMULATED_CAPABILITY", "89");
  form_waves(*make_cuda_backend(), Draws{});
  EXPECT_EQ(traced("launch fused_gram"), 5);
}

TEST_F(EmulatedGpu, NeverTrustsAWrongKernel) {
  for (const std::string kernel : {"fused_gram", "fused_gram", "run_forward", "run_backward"}) {
    const Setting fault("HJB_EMULATED_FAULT", kernel);
    const auto work = [] {
      const auto backend = make_cuda_backend();
      form_waves(*backend, Draws{});
      roll_out(*backend);
    };
    EXPECT_THAT(work, fails_with<MachineError>("kernel " + kernel + " is wrong"));
  }
}

TEST_F(EmulatedGpu, TrustsAKernelWhoseFormulaMagnifiesRounding) {
  Graph graph;
  const Exprs y = graph.inputs(2);
  const Expr logistic = 3.99 * y[0] * (1 - y[0]);
  const Expr rounding = (logistic * y[0] + 0.1) - (3.99 * square(y[0]) * (1 - y[0]) + 0.1);
  const Recurrence chaos{graph.compile(Exprs{3.99 * logistic * (1 - logistic), rounding, 0})};
  EXPECT_NO_THROW(make_cuda_backend()->rollouts(chaos)->run(random_matrix(64, 2).cwiseAbs(), {}, {100}));
}

TEST_F(EmulatedGpu, IsDividedAmongTheRanksThatShareIt) {
  EXPECT_NEAR(make_cuda_backend(2, 4)->free_bytes() / make_cuda_backend()->free_bytes(), 0.25, 1e-6);
}

class Auto : public EmulatedGpu {
 protected:
  /// `core_speed` decides whether the small jobs here seem worth a GPU.
  std::unique_ptr<Backend> automatic(double core_speed) {
    const auto start_gpu = [this] {
      ++starts;
      return make_cuda_backend();
    };
    return make_automatic_backend(
        {{.core = core_speed}, start_gpu, [this](const std::string& message) { warnings.push_back(message); }});
  }

  const std::unique_ptr<Backend> cpu = make_cpu_backend(1);
  const Matrix table = random_matrix(500, 3);
  std::vector<std::string> warnings;
  int starts = 0;
};

TEST_F(Auto, LeavesTheGpuAloneForSmallWork) {
  const auto backend = automatic(Speeds().core);
  EXPECT_EQ(form_waves(*backend, backend->store(table)), form_waves(*cpu, cpu->store(table)));
  EXPECT_EQ(roll_out(*backend).path, roll_out(*cpu).path);
  EXPECT_EQ(starts, 0);
  EXPECT_EQ(backend->name(), "cpu");
}

TEST_F(Auto, MovesLargeWorkAndItsTablesToTheGpu) {
  const auto backend = automatic(1);
  EXPECT_TRUE(agree(form_waves(*backend, backend->store(table)), form_waves(*cpu, cpu->store(table)), 1e-11));
  EXPECT_TRUE(agree(roll_out(*backend).path, roll_out(*cpu).path, 1e-11));
  EXPECT_GT(traced("launch fused_gram") * traced("launch run_backward"), 0);
  EXPECT_EQ(backend->name(), "cuda");
  EXPECT_THAT(warnings, ElementsAre());
}

TEST_F(Auto, UsesTheCpuWhileAKernelCompiles) {
  const auto backend = automatic(1e5);
  const auto gram = backend->gram(wave_program(9));
  backend->gram(wave_program(3))->form(Draws{}, {0, 30'000}, {3, 0}, kParameter);  // seems to take 10 s
  ASSERT_EQ(backend->name(), "cuda");
  clear_trace();
  const Matrix sums = gram->form(Draws{}, {0, 100}, {9, 0}, kParameter);  // seems to take 0.1 s
  EXPECT_EQ(sums, cpu->gram(wave_program(9))->form(Draws{}, {0, 100}, {9, 0}, kParameter));
  EXPECT_EQ(traced("launch fused_gram"), 0);
}

TEST_F(Auto, SaysThatAKernelIsWrongAndUsesTheCpu) {
  const Setting fault("HJB_EMULATED_FAULT", "fused_gram");
  const auto backend = automatic(1);
  EXPECT_EQ(form_waves(*backend, Draws{}), form_waves(*cpu, Draws{}));
  EXPECT_EQ(roll_out(*backend).path, roll_out(*cpu).path);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("kernel fused_gram is wrong")));
  EXPECT_EQ(backend->name(), "cpu");
}

}  // namespace
}  // namespace hjb::test
