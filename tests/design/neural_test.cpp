// The neural actor and critic, against trajectory optimisation and plain arithmetic.
#include <rapidcheck.h>

#include "hjb/base/philox.hpp"
#include "hjb/control/policy_file.hpp"
#include "hjb/design/improvement.hpp"
#include "hjb/design/lookahead.hpp"
#include "hjb/design/network_fit.hpp"
#include "hjb/online/learner.hpp"
#include "hjb/solve.hpp"
#include "hjb/verify/simulate.hpp"
#include "support/backends.hpp"
#include "support/plants.hpp"

namespace hjb::test {
namespace {

/// Its motor has 0.4 of the torque that would lift it.
Problem weak_pendulum() {
  return parse_problem(R"toml(
    state = [{name = "angle", range = [-3.141593, 3.141593], angle = true, dynamics = "rate"},
             {name = "rate", range = [-8, 8], dynamics = "9.81*sin(angle) - 0.1*rate + torque"}]
    input = [{name = "torque", range = [-4, 4], weight = 1}]
    cost.state = "20*(1 - cos(angle)) + rate^2")toml");
}

class SwingUp : public OnBackend {};
RUN_ON_BACKENDS(SwingUp, "cpu", "cuda");

TEST_P(SwingUp, TheDefaultTrainsANetworkThatIsNearTheOptimum) {
  const Problem problem = weak_pendulum();
  const Solution solution = solve(problem, {}, {.hardware = {GetParam()}, .period = 0});
  ASSERT_EQ(solution.chosen, "neural network");
  EXPECT_EQ(solution.verdict.settled, 1);
  const Scratch scratch;
  save_policy(solution.policy, scratch / "policy.json");
  const Policy policy = load_policy(scratch / "policy.json");

  // The angle, the rate, and the least cost that trajectory optimisation found from there.
  const Matrix optima{{3.1, 0, 153.0998}, {2, 0, 71.25413}, {1, 0, 51.25755}, {3, 3, 89.32313}, {-1.5, 5, 9.337672}};
  Evaluator critic(value_function(policy));
  Vector ratios(optima.rows());
  for (Index k = 0; k < optima.rows(); ++k) {
    const Vector start = optima.row(k).head(2);
    ratios[k] = simulate(problem, policy, start).cost / optima(k, 2);
    EXPECT_NEAR(critic(as_span(start))[0] / optima(k, 2), 1, 0.3) << k;
  }
  EXPECT_GT(ratios.minCoeff(), 0.995);
  EXPECT_LT(ratios.mean(), 1.05);

  // The Riccati equation of dx/dt = [0 1; g -d] x + [0; 1] u, with Q = diag(10, 1) and R = 1, by hand.
  const double on_angle = 9.81 + std::sqrt(9.81 * 9.81 + 10);
  const double on_rate = -0.1 + std::sqrt(0.01 + 1 + 2 * on_angle);
  EXPECT_TRUE(gain_of(policy).isApprox(Matrix{{-on_angle, -on_rate}}, 1e-5)) << gain_of(policy);

  const auto warm_start = [&] { online::Learner(problem, {.warm_start = policy}); };
  EXPECT_THAT(warm_start, ::testing::ThrowsMessage<InputError>(HasSubstr("neural network")));
}

TEST(Lookahead, FindsShortcutsOnlyWhereTheRegulatorIsInTheWrongBasin) {
  const std::unique_ptr<Backend> cpu = make_cpu_backend();
  const auto gain_over_lqr = [&](const Problem& problem) {
    const RegulatedPlant plant = regulate(declared_plant(problem));
    return lookahead_gain({*cpu}, plant, lqr_actor(plant), 1);
  };
  EXPECT_GT(gain_over_lqr(weak_pendulum()), 0.02);
  EXPECT_EQ(gain_over_lqr(linear_problem(Matrix{{0, 1}, {2, -1}}, Matrix{{0}, {1}}, Matrix::Identity(2, 2))), 0);
}

TEST(Lookahead, RunsBackInTimeAreRunsThatEndWhereTheyWereAskedTo) {
  const std::unique_ptr<Backend> cpu = make_cpu_backend();
  const Context context{*cpu};
  const RegulatedPlant plant = regulate(declared_plant(weak_pendulum()));
  TrainingLoop loop(context, plant, lqr_actor(plant));
  EXPECT_PROPERTY([&](std::uint16_t seed) {
    const Starts end{draw_states(plant.problem, {seed}, 1, 0.3)};
    const Matrix held{{8 * uniform(seed, 0, 5)}};
    const HeldRuns back = loop.hold(end, held, 3, -2);
    const HeldRuns ahead = loop.hold(back.points.rows({0}), held, 3, 2);
    RC_ASSERT((ahead.points.x - back.points.x).norm() < 1e-2);
    RC_ASSERT(back.points.x.bottomRows(1) == end.x);
    RC_ASSERT(std::abs((back.costs[2] - back.costs[0]) / ahead.costs[2] - 1) < 1e-2);
  });
}

Vector by_plain_arithmetic(const Network& network, Vector values) {
  for (const Matrix& layer : network.layers) {
    values = (layer.leftCols(values.size()) * values + layer.rightCols(1)).eval();
    if (&layer != &network.layers.back()) values.array() /= 1 + values.array().abs();
  }
  return values;
}

TEST(Network, IsItsLayersAppliedInTurn) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    const Index factors = *rc::gen::inRange(1, 7);
    Network network{{}, random_layers(factors, *rc::gen::inRange(1, 4), seed)};
    network.set_weights(Vector::NullaryExpr(network.weights().size(), [&](Index k) { return uniform(seed, k, 0); }));
    const Vector x = Vector::NullaryExpr(factors, [&](Index i) { return 3 * uniform(seed, i, 1); });
    const Vector outputs = values(network(constants(x), constants(network.weights())));
    RC_ASSERT((outputs - by_plain_arithmetic(network, x)).norm() < 1e-12);
  }));
}

class NetworkFitting : public OnBackend {};
RUN_ON_BACKENDS(NetworkFitting, "cpu", "cuda");

TEST_P(NetworkFitting, RollsOutANetworkWithTheCostatesOfItsCost) {
  const RegulatedPlant plant = regulate(declared_plant(weak_pendulum()));
  Expansion actor{actor_basis(plant.problem, 1), Matrix{{-20, -50, 0}}};
  actor.network = {10 * Matrix::Identity(3, 3), random_layers(3, 1, 1)};
  actor.network.layers.back().setConstant(0.3);
  const Context context{*backend};
  TrainingLoop loop(context, plant, actor);
  loop.set_horizon(1);
  const auto first_visit = [&](double angle) { return loop.run(actor, {Matrix{{angle, 1}}}, {1000, 1}).visits; };
  const double slope = (first_visit(2 + 1e-6).value[0] - first_visit(2 - 1e-6).value[0]) / 2e-6;
  EXPECT_NEAR(first_visit(2).costate(0, 0) / slope, 1, 1e-6);
}

TEST_P(NetworkFitting, FindsAJumpThatNoLowPolynomialHolds) {
  Network network{{}, random_layers(2, 1, 1)};
  Graph graph;
  const Exprs x = graph.inputs(2);
  const Expr target = graph.inputs(1)[0];
  const Exprs weights = graph.parameters(network.weights().size());
  const Expr output = graph.parameters(1)[0] * network(x, weights)[0];
  const Context context{*backend};
  NetworkFit fit(context, graph.compile(gauss_newton_row(output, weights, target - output, 1)), network,
                 Vector::Ones(1));

  Matrix table = Matrix::NullaryExpr(600, 3, [](Index k, Index i) { return uniform(1, k, i); });
  table.col(2) = (20 * (table.col(0).array() - table.col(1).array().square())).tanh();
  const auto error = [&] {
    const auto at = [&](Index k) { return by_plain_arithmetic(network, table.row(k).head(2))[0] - table(k, 2); };
    return std::sqrt(Vector(Vector::NullaryExpr(table.rows(), at)).squaredNorm() / 600);
  };
  for (int iteration = 0; iteration < 25; ++iteration) {
    const double before = error();
    fit.improve(network, table, network.weights(), {0.5, kInfinity}, [&] { return error() < before; });
  }
  EXPECT_LT(error(), 0.03);
}

}  // namespace
}  // namespace hjb::test
