// What the learner learns, against published and analytic answers.
#include <nlohmann/json.hpp>

#include "hjb/base/philox.hpp"
#include "hjb/control/controller.hpp"
#include "hjb/control/policy_file.hpp"
#include "hjb/online/formula_text.hpp"
#include "hjb/online/learned_policy.hpp"
#include "hjb/online/simulated_plant.hpp"
#include "hjb/online/step_timing.hpp"
#include "online/plants.hpp"

namespace {
thread_local long allocations = 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's --wrap fixes these names
#define HJB_COUNT_CALLS(name, parameters, arguments) \
  extern "C" void* __real_##name parameters;         \
  extern "C" void* __wrap_##name parameters { return ++allocations, __real_##name arguments; }
HJB_COUNT_CALLS(malloc, (size_t size), (size))
HJB_COUNT_CALLS(calloc, (size_t count, size_t size), (count, size))
HJB_COUNT_CALLS(realloc, (void* old, size_t size), (old, size))
HJB_COUNT_CALLS(_Znwm, (size_t size), (size))
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace hjb::test {
namespace {

const Vector kStart = numbers({-5, 5});

void drive(Learner& learner, SimulatedPlant& plant, int steps) {
  for (int k = 0; k < steps; ++k) plant.advance(learner.step(plant.readings()));
}

// The reference figures come from a separate implementation of the laws.
TEST(PaperLaws, GiveTheReferenceCostsAndWeights) {
  const Problem problem = example("lee_choi");
  Learner learner(problem, {Method::paper});
  const Episode paper = run_episodes(learner, {kStart}).episodes[0], td = run(problem, kStart, 1, Method::td)[0];
  EXPECT_NEAR(paper.cost, 38.95168, 1e-5);
  EXPECT_THAT(paper.critic_weights, is_near(numbers({1.43532, 1.55952, 1.31065}), 1e-5));
  EXPECT_NEAR(learner.actor_critic()->bellman_multiplier(), 3.89441, 1e-5);
  EXPECT_NEAR(td.cost, 41.30213, 1e-5);
  EXPECT_THAT(td.critic_weights, is_near(numbers({1.76512, 1.14043, 2.10875}), 1e-5));
  EXPECT_NEAR(run(problem, kStart, 1, Method::optimum)[0].cost, 37.50011, 1e-5);
}

TEST(PaperLaws, BreakTheirConstraints) {
  const Episode episode = run(example("lee_choi_constrained"), kStart, 1, Method::paper)[0];
  EXPECT_NEAR(episode.cost, 42.85054, 1e-5);
  EXPECT_NEAR(episode.worst_violation, 3.096, 1e-3);
  EXPECT_EQ(episode.violating_steps, 781);
}

TEST(PaperLaws, NeedNoRangesOrSettingsAndTakeAnyBasis) {
  Problem problem = example("lee_choi");
  problem.online = {};
  for (State& state : problem.states) state.range.reset();
  problem.basis.critic.expressions = {"x2^2", "x1*x2", "x1^2"};
  EXPECT_NEAR(run(problem, kStart, 1, Method::paper)[0].cost, 38.95168, 1e-5);
}

TEST(PaperLaws, TreatTwoSeparatePlantsAlike) {
  const LinearPlant twins{-Matrix::Identity(2, 2), Matrix::Identity(2, 2)};
  Problem problem = twins.problem();
  for (Input& input : problem.inputs) input.range = {-1, 1};
  Learner learner(problem, {Method::paper});
  const Trace trace = run_episodes(learner, {numbers({2, 2})}).trace;
  EXPECT_THAT(Vector(trace.inputs.col(0)), is_near(Vector(trace.inputs.col(1)), 1e-9));
  EXPECT_NEAR(trace.inputs(0, 1), -4.5, 1e-12);  // half the slope of 1.5 (a^2 + ab + b^2)
  EXPECT_NEAR(trace.inputs(100, 1), -1, 0.02);   // by now the multipliers hold it at the limit
}

TEST(Default, NearsTheOptimumWithNoHelpAndDoesNotDrift) {
  const std::vector<Episode> episodes = run(example("lee_choi"), kStart, 30);
  ASSERT_EQ(episodes.size(), 30);
  for (size_t k = 1; k < episodes.size(); ++k) EXPECT_LT(episodes[k].cost, 37.7) << k;
  EXPECT_THAT(episodes[29].critic_weights, is_near(episodes[9].critic_weights, 1e-3));
}

TEST(Default, FindsTheOptimalValueGivenTheDriftsTerms) {
  Problem problem = example("lee_choi");
  problem.online.drift_terms = {"x2*sin(x1)^2"};
  Learner learner(problem);
  const Summary summary = run_episodes(learner, {kStart, 2});
  EXPECT_THAT(learner.actor_critic()->weights(), is_near(numbers({0.5, 0, 1}), 1e-5));
  EXPECT_THAT(Vector(summary.drift_weights.row(1)), is_near(numbers({-0.5, -0.5, 0.5}), 1e-4));
  EXPECT_NEAR(summary.episodes[1].cost, 37.50011, 0.01);
}

TEST(Default, FindsAQuarticOptimalValue) {  // the harder plant of Vrabie and Lewis
  Problem problem = example("lee_choi");
  problem.states[0].dynamics = "-x1 + x2 + 2*x2^3";
  problem.states[1].dynamics = "-(x1 + x2)/2 + x2*(1 + 2*x2^2)*sin(x1)^2/2 + sin(x1)*u";
  for (State& state : problem.states) state.range = {-1, 1};
  problem.cost.state = "x1^2 + x2^2 + 2*x2^4";
  problem.basis.critic = {{2}, {"x2^4"}};
  problem.online.drift_terms = {"x2^3", "x2*(1 + 2*x2^2)*sin(x1)^2"};
  EXPECT_THAT(run(problem, numbers({1, -1}), 3)[2].critic_weights, is_near(numbers({0.5, 0, 1, 1}), 1e-3));
}

TEST(Default, FindsTheRiccatiSolutionOfAnUnstablePlant) {
  const LinearPlant plant = unstable_plant();
  const Vector start = numbers({1, -1, 2});
  const Episode second = run(plant.problem(), start, 2)[1];
  EXPECT_THAT(second.critic_weights, is_near(plant.optimal_weights(), 1e-4));
  EXPECT_NEAR(second.cost, start.dot(plant.riccati() * start), 1e-3);
}

TEST(Default, DoesNotDependOnUnitsSetPointOrTrim) {
  // dz/dt = 2 z + d, where z = (x - 300)/50, d = u - 7, and time runs in units of 100 s.
  const Problem problem = parse_problem(R"toml(
    state = [{name = "x", setpoint = 300, dynamics = "(2*(x - 300) + 50*(u - 7))/100"}]
    input = [{name = "u"}]
    cost.state = "((x - 300)/50)^2"
    online = {step = 0.1, duration = 2000})toml");
  const double optimum = 100 * (2 + std::sqrt(5));
  const Episode second = run(problem, numbers({350}), 2)[1];
  EXPECT_NEAR(second.cost, optimum, 1e-4 * optimum);
  EXPECT_NEAR(second.final_state[0], 300, 1e-6);
}

class Change : public ::testing::TestWithParam<LinearPlant> {};

TEST_P(Change, IsFollowedMidRun) {
  const Vector start = numbers({1, -1, 2});
  Learner learner(unstable_plant().problem(), {.start = start});
  const Learner changed(GetParam().problem());
  run_episodes(learner, {start});
  learner.restart();
  SimulatedPlant before(learner, start);
  drive(learner, before, 500);
  SimulatedPlant after(changed, before.state());
  drive(learner, after, 15'000);
  EXPECT_LT(after.state().norm(), 0.01);

  SimulatedPlant again(changed, start);
  learner.restart();
  drive(learner, again, 15'000);
  EXPECT_NEAR(again.cost() / start.dot(GetParam().riccati() * start), 1, 0.01);
  EXPECT_THAT(learner.actor_critic()->weights(),
              is_near(GetParam().optimal_weights(), 0.01 * GetParam().optimal_weights().norm()));
}

INSTANTIATE_TEST_SUITE_P(OfDriftOrGain, Change,
                         ::testing::Values(LinearPlant{unstable_plant().a + Matrix::Identity(3, 3), unstable_plant().b},
                                           LinearPlant{unstable_plant().a, 0.4 * unstable_plant().b},
                                           LinearPlant{unstable_plant().a, Matrix{{0, 0}, {0.5, 0}, {0.15, 2}}}));

TEST(Default, DoesNotWindUpUnderASteadyLoad) {
  const LinearPlant plant{Matrix{{0, 1}, {1, -0.5}}, Matrix{{0}, {1}}};
  Learner learner(plant.problem(), {.start = numbers({2, 2})});
  SimulatedPlant simulator(learner, numbers({1, 1}));
  for (int k = 0; k < 60'000; ++k) simulator.advance(std::array{learner.step(simulator.readings())[0] + 0.1});
  EXPECT_LT(learner.actor_critic()->weights().norm(), 3 * plant.optimal_weights().norm());
  EXPECT_LT(learner.distance(), 0.05);
}

TEST(Default, LearnsNothingFromAJumpOfTheState) {
  const LinearPlant plant = unstable_plant();
  const Vector start = numbers({1, -1, 2});
  Learner learner(plant.problem(), {.start = start});
  run_episodes(learner, {start, 2});
  for (const double size : {1.0, -0.05, 1e5, 0.5}) {
    SimulatedPlant kicked(learner, size * start);
    drive(learner, kicked, size > 1 ? 1 : 300);
    EXPECT_THAT(learner.actor_critic()->weights(), is_near(plant.optimal_weights(), 1e-3)) << size;
  }
}

/// The pendulum's linearisation and its regulator's value function.
Policy pendulum_policy() {
  Policy policy{example("pendulum")};
  policy.problem.inputs[0].trim = 0;
  for (State& state : policy.problem.states) state.dynamics.clear();
  const Matrix a{{0, 1}, {9.81, -0.1}}, p = *solve_riccati(a, Matrix{{0, 0}, {0, 2}}, Matrix{{10, 0}, {0, 1}});
  policy.critic = {make_basis(policy.problem, {{2, 3, 4}}), Matrix::Zero(1, 12)};
  policy.critic.weights.leftCols(3) << p(0, 0), 2 * p(0, 1), p(1, 1);
  policy.actor = {make_basis(policy.problem, {{1}}), -2 * p.row(1)};
  policy.model = {{{{"angle", "rate", "torque"}, {{0}, {1}, {2}}}, Matrix{{0, 1, 0}, {9.81, -0.1, 1}}},
                  {{}, Matrix(2, 0)},
                  0,
                  {},
                  {0, 1},
                  {Vector::Zero(1), Vector::Zero(2)},
                  {Vector::Zero(2), Matrix::Zero(2, 2), Matrix(2, 0)}};
  policy.law = {policy.actor, {Vector::Zero(2), Vector::Zero(1)}};
  return policy;
}

TEST(WarmStart, GivesTheValueFunctionAndABetterFirstEpisode) {
  const Policy policy = pendulum_policy();
  const Vector start = numbers({0.8, 0});
  Learner learner(example("pendulum"), {.warm_start = policy});
  EXPECT_THAT(learner.actor_critic()->weights(), is_near(Vector(policy.critic.weights.row(0)), 1e-9));
  const std::vector<Episode> cold = run(example("pendulum"), start, 2);
  const double first = run_episodes(learner, {start}).episodes[0].cost;
  EXPECT_LT(first, cold[0].cost);
  EXPECT_LT(first, 1.01 * cold[1].cost);
}

TEST(WarmStart, NeedsNoEquationsOrRanges) {
  const Policy policy = pendulum_policy();
  Problem problem = policy.problem;
  problem.inputs[0].trim.reset();
  problem.states[0].range.reset();
  EXPECT_THAT([&] { Learner learner(problem); }, fails_with("--warm-start"));

  Learner learner(problem, {.warm_start = policy});
  const double predicted = 0.04 * policy.critic.weights(0, 0);
  EXPECT_NEAR(run_episodes(learner, {numbers({0.2, 0})}).episodes[0].cost, predicted, 1e-3 * predicted);
  SimulatedPlant real(Learner(example("pendulum")), numbers({0.8 + kTurn, 0}));
  learner.restart();
  drive(learner, real, 10'000);
  EXPECT_THAT(real.state(), is_near(numbers({kTurn, 0}), 1e-4));
}

TEST(WarmStart, OverRangesMostlyBeyondControlStillRegulates) {
  const LinearPlant cart{Matrix{{0, 1, 0, 0}, {0, 0, -1, 0}, {0, 0, 0, 1}, {0, 0, 21, 0}}, Matrix{{0}, {1}, {0}, {-2}}};
  Policy policy{cart.problem()};
  for (State& state : policy.problem.states) state.range = {-3, 3};
  policy.problem.inputs[0].range = {-2, 2};
  policy.problem.inputs[0].trim = 0;
  policy.critic = {make_basis(policy.problem, {{2, 4}}), Matrix::Zero(1, 45)};
  policy.critic.weights.leftCols(10) = cart.optimal_weights().transpose();
  const Vector start = numbers({0, 0, 0.03, 0});
  Learner learner(policy.problem, {.warm_start = policy});
  EXPECT_NEAR(run_episodes(learner, {start}).episodes[0].cost / start.dot(cart.riccati() * start), 1, 0.1);
}

TEST(WarmStart, IsRefusedIfRejectedOrForAnotherPlant) {
  Policy policy = pendulum_policy();
  EXPECT_THAT([&] { Learner(example("lee_choi"), {.warm_start = policy}); }, fails_with("the policy is for states"));
  policy.rejection = "too noisy";
  EXPECT_THAT([&] { Learner(example("pendulum"), {.warm_start = policy}); }, fails_with<Refusal>("too noisy"));
}

TEST(Noise, NoneOfAHundredInitialStatesDiverges) {
  for (const auto& [name, policy] : {std::pair("lee_choi", std::optional<Policy>()), {"pendulum", pendulum_policy()}}) {
    Problem problem = example(name);
    problem.online.duration = policy ? 4 : 8;
    const Learner fresh(problem, {.warm_start = policy});
    for (const double noise : {0.0002, 0.002}) {
      for (unsigned seed = 0; seed < 100; ++seed) {
        Learner learner = fresh;
        const Vector start = problem.box().cwiseProduct(numbers({uniform(1, seed, 0), uniform(1, seed, 1)}));
        EXPECT_TRUE(run_episodes(learner, {start, 1, noise, seed, 0}).episodes[0].settled)
            << name << noise << ' ' << seed;
      }
    }
  }
}

/// Left alone, RTAC keeps its energy. A learner that acts on a wrong model can spin its mass up.
TEST(ColdStart, DoesNoHarmToAStablePlantUnderNoise) {
  const Problem problem = example("rtac");
  const Learner fresh(problem);
  for (unsigned seed = 0; seed < 15; ++seed) {
    const Vector shares = Vector::NullaryExpr(4, [&](Index i) { return 0.6 * uniform(2, seed, i); });
    const Vector start = seed == 0 ? numbers({0.4, 0, 0.4, 0}) : Vector(problem.box().cwiseProduct(shares));
    SimulatedPlant alone(fresh, start);
    for (int k = 0; k < 20'000; ++k) alone.advance(std::array{0.0});
    for (const double noise : {0.001, 0.003}) {
      Learner learner = fresh;
      EXPECT_LT(run_episodes(learner, {start, 1, noise, seed, 0}).episodes[0].cost, alone.cost())
          << noise << ' ' << seed;
    }
  }
}

TEST(LearnedPolicy, IsTheRiccatiLawAndCarriesTheLearnedModel) {
  const LinearPlant plant = unstable_plant();
  Learner learner(plant.problem(), {.start = numbers({1, -1, 2})});
  run_episodes(learner, {numbers({1, -1, 2})});
  run_episodes(learner, {numbers({-1, -1, 0})});
  const Policy policy = parse_policy(policy_text(learned_policy(learner, Experience::rig)));
  EXPECT_EQ(policy.rejection, "");
  const Vector x = numbers({0.3, 0.2, -0.5});
  const Vector u = -plant.b.transpose() * plant.riccati() * x;
  EXPECT_THAT(to_vector(Evaluator(guarded_controller(policy))(as_span(x))), is_near(u, 1e-3));
  EXPECT_THAT(values(plant_of(policy).rates(constants(x), constants(u))),
              is_near(Vector(plant.a * x + plant.b * u), 1e-3));
}

TEST(LearnedPolicy, KeepsAGainThatDependsOnTheState) {
  Problem problem = example("lee_choi");
  problem.online.drift_terms = {"x2*sin(x1)^2"};
  Learner learner(problem);
  run_episodes(learner, {kStart, 2});
  const Policy policy = learned_policy(learner, Experience::simulation);
  EXPECT_EQ(policy.rejection, "");
  EXPECT_NEAR(Evaluator(guarded_controller(policy))(std::array{2.0, -3.0})[0], 3 * std::sin(2.0), 1e-3);  // -x2 sin(x1)
}

TEST(LearnedPolicy, IsRefusedWhereNothingSupportsIt) {
  Learner learner(example("pendulum"));
  learner.step(std::array{0.01, 0.0});
  EXPECT_THAT([&] { learned_policy(learner, Experience::rig); }, fails_with<Refusal>("seen too little"));
  EXPECT_THAT(learned_policy(learner, Experience::simulation).rejection, HasSubstr("the declared model"));

  Learner warm(example("pendulum"), {.warm_start = pendulum_policy()});
  warm.step(std::array{3.0, 5.0});
  EXPECT_THAT([&] { learned_policy(warm, Experience::rig); }, fails_with<Refusal>("beyond its ranges"));
}

TEST(FormulaText, ReadsBackAsTheSameFunction) {
  for (const char* formula : {"a - (b - 2)/(a*b) - -3/(b/a)", "max(a, b^3)*abs(a - b) + min(sign(a), b)",
                              "-(a + b)*atan2(a, b)^-1.5*exp(-a)"}) {
    Graph graph;
    const Exprs x = graph.inputs(2);
    const Expr value = parse(formula, {{"a", x[0]}, {"b", x[1]}});
    const Program program = graph.compile(joined({value}, gradient(value, x)));
    const std::vector<std::string> texts = formulas_of(program, {"p", "q"});
    for (unsigned sample = 0; sample < 20; ++sample) {
      const std::array point{1.1 + uniform(1, sample, 0), 2 * uniform(1, sample, 1)};
      Evaluator evaluate(program);
      for (size_t k = 0; const double expected : evaluate(point))
        EXPECT_NEAR(parse(texts[k++], {{"p", point[0]}, {"q", point[1]}}).value(), expected,
                    1e-12 * (1 + std::abs(expected)))
            << formula;
    }
  }
  EXPECT_EQ(substituted("e5*1.e5 + e5_x - e5 (e5)", "e5", "a + b"), "(a + b)*1.e5 + e5_x - e5 ((a + b))");
}

TEST(SavedLearner, OfTheFirstReleaseResumesWhole) {
  const std::string saved = read_file(source_file("tests/online/learner_format_1.json"), 1 << 20);
  Learner learner = Learner::from_state_text(example("lee_choi_constrained"), saved);
  EXPECT_EQ(parse_json(learner.state_text()), parse_json(saved));
  EXPECT_NEAR(run_episodes(learner, {kStart}).episodes[0].cost, 42.55487, 1e-5);  // that release's second episode
}

TEST(SavedLearner, ContinuesExactlyFromAnyStep) {
  Problem problem = example("pendulum");
  problem.constraints = {{"-rate - 1"}, {"torque - 8 - angle"}};
  for (const Method method : {Method::automatic, Method::paper, Method::td}) {
    Learner learner(problem, {method, pendulum_policy()});
    SimulatedPlant plant(learner, numbers({0.8, 0}));
    for (const int steps : {0, 1, 2, 335, 701}) {
      drive(learner, plant, steps);
      Learner resumed = Learner::from_state_text(problem, learner.state_text());
      SimulatedPlant twin = plant;
      drive(learner, plant, 200);
      drive(resumed, twin, 200);
      EXPECT_EQ(twin.cost(), plant.cost());
      EXPECT_EQ(resumed.state_text(), learner.state_text());
    }
  }
}

TEST(SavedLearner, IsRefusedIfDamagedNewerOrForAnotherProblem) {
  Problem problem = example("lee_choi");
  const std::string saved = Learner(problem).state_text();
  const auto resuming = [&](const std::string& from, const std::string& to) {
    return [&problem, content = std::string(saved).replace(saved.find(from), from.size(), to)] {
      Learner::from_state_text(problem, content);
    };
  };
  EXPECT_THAT(resuming("{", ""), fails_with("not valid JSON"));
  EXPECT_THAT(resuming("\"version\": 1", "\"version\": 2"), fails_with("format version 2"));
  EXPECT_THAT(resuming("\"weights\": [", "\"weights\": [1,"), fails_with("3 numbers"));
  EXPECT_THAT(resuming("\"gram\"", "\"other\""), fails_with("damaged"));
  problem.online.step = 0.01;
  EXPECT_THAT(resuming("{", "{"), fails_with("saved with step = 0.001"));
}

TEST(Step, AllocatesNothing) {
  Problem problem = unstable_plant().problem();
  problem.basis.critic.degrees = {2, 4};
  problem.inputs[0].range = {-3, 3};
  problem.constraints = {{"-u0 - u1 - 4"}, {"-x1 - 1.2"}, {"u0 + 10*x2 - 10"}};
  for (const Method method : {Method::automatic, Method::paper, Method::td}) {
    const long at_first = allocations;
    Learner learner(problem, {method});
    SimulatedPlant plant(learner, numbers({1, -1, 2}));
    const long before = allocations;
    ASSERT_GT(before, at_first);
    drive(learner, plant, 3000);
    learner.step(std::array{kInfinity, 0.0, 0.0});
    learner.restart();
    EXPECT_EQ(allocations, before);
  }
}

TEST(Step, FactorisesForTheLargestCriticWithoutAllocating) {
  Matrix gram = Matrix::Identity(kMostTerms, kMostTerms);
  Vector moment = Vector::Ones(kMostTerms);
  const long before = allocations;
  EXPECT_TRUE(factorise_in_place(gram, kMostTerms));
  solve_in_place(gram, kMostTerms, moment);
  EXPECT_EQ(allocations, before);
}

TEST(Step, IsTimed) {
  const StepTiming timing = time_steps(example("lee_choi"), kStart, Method::automatic, 25'000);
  EXPECT_EQ(timing.steps, 25'000);
  EXPECT_GT(timing.median_us, 0);
  EXPECT_GE(timing.p999_us, timing.median_us);
}

}  // namespace
}  // namespace hjb::test
