// NVRTC compiles the kernels that real solves would run. The solves themselves run on the CPU.
#include <set>

#include "compiler.hpp"
#include "hjb/backend/cpu.hpp"
#include "hjb/design/selection.hpp"
#include "hjb/problem/problem_file.hpp"
#include "hjb/verify/record.hpp"
#include "programs.hpp"
#include "source.hpp"
#include "support/support.hpp"

namespace hjb::test {
namespace {

using namespace gpu;
using ::testing::UnorderedElementsAre;

constexpr const char* kPendulum = R"toml(
[[state]]
name = "angle"
range = [-0.5, 0.5]
angle = true
dynamics = "rate"
[[state]]
name = "rate"
range = [-1, 1]
dynamics = "-4*sin(angle) - 0.3*rate + torque"
[[input]]
name = "torque"
range = [-2, 3]
[cost]
state = "10*angle^2 + rate^2"
)toml";

/// Compiles each new source for each card.
class Workshop {
 public:
  /// `make` gives the source for a card.
  void compile(auto make) {
    for (const Card card : {kTuring, kAmpere, kHopper}) {
      const KernelSource source = make(card);
      if (!done_.emplace(card.capability, source.text).second) continue;
      EXPECT_THAT(Compiler(card.capability, Cache({})).compile(source.text), ::testing::StartsWith("\177ELF"));
      kernels.insert(source.name);
    }
  }

  std::set<std::string> kernels;

 private:
  std::set<std::pair<int, std::string>> done_;
};

struct CompilingGram : Gram {
  CompilingGram(Workshop& workshop, Program row, std::unique_ptr<Gram> cpu)
      : workshop(workshop), row(std::move(row)), cpu(std::move(cpu)) {}

  Matrix form(const Source& source, Span span, Block block, const Vector& parameters) override {
    workshop.compile([&](Card card) {
      const std::optional<Tiling> tiling = plan_tiling(row.width(), block, card.shared_limit);
      const InputKind kind = kind_of(source);
      return kind != InputKind::nodes && tiling ? fused_source(row, kind, *tiling) : rows_source(row, kind);
    });
    return cpu->form(source, span, block, parameters);
  }

  Workshop& workshop;
  Program row;
  std::unique_ptr<Gram> cpu;
};

struct CompilingBackend : Backend {
  std::string name() const override { return cpu->name(); }
  std::string description() const override { return cpu->description(); }
  double free_bytes() const override { return cpu->free_bytes(); }
  double peak_bytes() const override { return cpu->peak_bytes(); }
  double slice_work() const override { return cpu->slice_work(); }
  Stored store(Matrix table) override { return cpu->store(std::move(table)); }

  std::optional<Vector> solve(const Matrix& a, const Vector& b, bool definite) override {
    return cpu->solve(a, b, definite);
  }

  Stored generate(const Program& program, Draws draws, Index count) override {
    workshop.compile([&](Card) { return rows_source(program, InputKind::drawn); });
    return cpu->generate(program, draws, count);
  }

  std::unique_ptr<Gram> gram(const Program& row) override {
    return std::make_unique<CompilingGram>(workshop, row, cpu->gram(row));
  }

  std::unique_ptr<Rollouts> rollouts(const Recurrence& recurrence) override {
    workshop.compile([&](Card) { return forward_source(recurrence); });
    workshop.compile([&](Card) { return backward_source(recurrence); });
    return cpu->rollouts(recurrence);
  }

  std::unique_ptr<Backend> cpu = make_cpu_backend(1);
  Workshop workshop;
};

void run(const Context& context, const Plant& plant, const Fit* fit, const SolveOptions& options) {
  const Trial trial(context, plant, options.seed);
  EXPECT_GT(run_methods(context, plant, fit, trial, options).size(), 1);
}

TEST(Nvrtc, CompilesTheKernelsOfASolveOnADeclaredPlant) {
  CompilingBackend backend;
  const Context context{backend};
  Problem problem = parse_problem(kPendulum);
  run(context, declared_plant(problem), nullptr, {.degree = 4});
  problem.solver.weighting = "galerkin";
  run(context, declared_plant(problem), nullptr, {.method = "paper", .degree = 4});
  EXPECT_THAT(backend.workshop.kernels,
              UnorderedElementsAre("write_rows", "fused_gram", "run_forward", "run_backward"));
}

TEST(Nvrtc, CompilesTheKernelsOfASolveFromALog) {
  CompilingBackend backend;
  const Context context{backend};
  const Problem problem = parse_problem(kPendulum);
  const Fit fit = fit_model(context, problem, read_logs(problem, {record(problem, {.rows = 5000})}));
  run(context, make_plant(fit.problem, frictionless(fit.problem, fit.model), 2), &fit,
      {.method = "direct", .degree = 2});
  EXPECT_THAT(backend.workshop.kernels, ::testing::IsSupersetOf({"write_rows", "run_forward"}));
}

}  // namespace
}  // namespace hjb::test
