// What one long run shows of a rig that has more to it than its sensors.
#include <rapidcheck.h>

#include "hjb/base/text.hpp"
#include "hjb/identify/free_run.hpp"
#include "hjb/identify/simulation_error.hpp"
#include "hjb/solve.hpp"
#include "support/plants.hpp"
#include "support/rig.hpp"

namespace hjb::test {
namespace {

Plant best_plant(const Identification& found) { return fitted_plant(found.problem, found.model()); }

/// The rms error of a free run on another log of the rig, over that log's spread. The start is left out, since the
/// inputs before it are unknown.
double free_run_error(const Identification& found, const LogTable& other) {
  const Matrix predicted = predict(found.problem, found.model(), other).values;
  const Index sensors = predicted.cols() - 1;
  const Index rows = 3 * predicted.rows() / 4;
  const Matrix truth = other.values.middleCols(1, sensors).bottomRows(rows);
  return (predicted.bottomRightCorner(rows, sensors) - truth).norm() / truth.norm();
}

TEST(Hidden, FindsALagAndItsNoiseBehindAnyDeadTime) {
  for (const size_t dead_rows : {0, 7, 240}) {
    const Identification found = fit(tracking_problem(), {two_lags(dead_rows).record_steps(6000, 25)});
    EXPECT_EQ(found.model().hidden.size(), 1) << dead_rows;
    EXPECT_NEAR(found.model().delays.inputs[0], dead_rows, 1);
    EXPECT_NEAR(found.model().noise.sensors[0], 0.005, 5e-4);
    const Eigen::VectorXcd poles = eigenvalues(best_plant(found).sampled(1).a);
    EXPECT_NEAR(-1 / std::log(poles.cwiseAbs().maxCoeff()), 20, 1) << dead_rows;
    EXPECT_LT(free_run_error(found, two_lags(dead_rows).record_steps(1500, 60)), 0.05) << dead_rows;
  }
}

TEST(Hidden, KeepsAStatedDelay) {
  EXPECT_EQ(fit(tracking_problem(", delay = 5"), {two_lags(7).record_steps(3000, 25)}).model().delays.inputs[0], 5);
}

TEST(Hidden, FindsThePlantUnderItsPidDespiteUnloggedLoads) {
  Rig rig = two_lags(4);
  double integral = 0;
  const LogTable log = rig.record(6000, [&](Index row, const Vector& y) {
    rig.load = 0.15 * uniform(8, row / 700, 0);
    const double error = uniform(9, row / 150, 0) - y[0];
    integral += 0.02 * error;
    return std::clamp(0.6 * error + integral, -1.0, 1.0);
  });
  const Identification found = fit(tracking_problem(), {log});
  EXPECT_NEAR(best_plant(found).sampled(500).b(0, 0) * found.problem.box()[0], 2, 0.15);
  EXPECT_GT(found.model().noise.loads.norm(), 0);
  EXPECT_NEAR(found.model().delays.inputs[0], 4, 1);
}

TEST(Hidden, FindsAResonance) {
  // A damped mass drives the sensor through a spring, at 9 rad/s.
  Rig rig(Matrix{{0, 1, 0, 0}, {-81, -0.5, 81, 0}, {0, 0, 0, 1}, {0, 0, -2, -2}}, Vector{{0, 0, 0, 2}}, 1, 0.04);
  rig.noise = 0.001;
  const Plant plant = best_plant(fit(tracking_problem(), {rig.record_steps(8000, 6)}));
  EXPECT_NEAR(eigenvalues(plant.sampled(0.04).a).array().arg().maxCoeff() / 0.04, 9, 0.2);
}

TEST(Hidden, FindsALateSensor) {
  Rig rig(Matrix{{-0.1, 0}, {0, -0.04}}, Vector{{0.1, 0.08}}, 2, 1);
  rig.late_sensors = {0, 40};
  Problem problem = tracking_problem();
  problem.states.push_back({.name = "y1"});
  const Model model = fit(problem, {rig.record_steps(5000, 15)}).model();
  EXPECT_NEAR(model.delays.sensors[1], 40, 1);
  EXPECT_EQ(model.delays.sensors[0], 0);
  EXPECT_EQ(model.delays.inputs[0], 0);
}

TEST(Hidden, FindsACurvedValveAndADeadBand) {
  const std::function<double(double)> valves[] = {[](double u) { return u + 0.4 * u * u; },
                                                  [](double u) { return u - std::clamp(u, -0.25, 0.25); }};
  for (const auto& valve : valves) {
    const auto log_of = [&](Index rows, Index hold) {
      Rig rig = two_lags();
      return rig.record(rows, [&](Index row, const Vector&) {
        const double u = uniform(3, row / hold, 0);
        rig.load = valve(u) - u;
        return u;
      });
    };
    EXPECT_LT(free_run_error(fit(tracking_problem(), {log_of(5000, 25)}), log_of(1500, 70)), 0.08);
  }
}

TEST(Hidden, BridgesMissingReadings) {
  LogTable log = two_lags(3).record_steps(4000, 25);
  for (Index row = 0; row < log.values.rows(); ++row)
    if (uniform(4, row, 0) > 0.7) log.values(row, 1) = std::nan("");
  EXPECT_LT(free_run_error(fit(tracking_problem(), {log}), two_lags(3).record_steps(1500, 60)), 0.05);
}

TEST(Hidden, FindsWhichWayAnInputActsDespiteWanderingSensorsAndAWeakProbe) {
  const Problem problem = parse_problem(R"toml(
    state = [{name = "x", range = [-1, 1]}, {name = "v", range = [-3, 3]}]
    input = [{name = "u", range = [-2, 2]}]
    cost.state = "x^2")toml");
  LogTable log{"log", {"t", "x", "v", "u"}, Matrix(20'000, 4)};
  Eigen::Array2d state;
  Eigen::Array2d errors(0, 0);
  for (Index row = 0; row < log.values.rows(); ++row) {
    if (row % 200 == 0) state = {uniform(1, row, 0), 3 * uniform(1, row, 1)};
    const double u = std::clamp(-2.9 * state[0] - 2 * state[1] + 0.3 * uniform(2, row / 10, 0), -2.0, 2.0);
    errors = 0.95 * errors + Eigen::Array2d(0.012 * normal(3, row, 0), 0.036 * normal(3, row, 1));
    log.values.row(row) << 0.02 * (row % 200), (state + errors).matrix().transpose(), u;
    state += 0.02 * Eigen::Array2d(state[1], 2 * u - 4 * state[0]);
  }
  // In the first 0.4 s the true x rises by 0.145 times a step of u. A fit that takes the errors as white has it fall.
  const Plant plant = best_plant(fit(problem, {log}));
  EXPECT_NEAR(plant.sampled(0.4).b(0, 0) * plant.problem.box()[0], 0.145, 0.08);
}

Records records_of(const LogTable& log) {
  const Problem problem = tracking_problem();
  return make_records(problem, resample(problem, read_logs(problem, {log}, {})), {0});
}

TEST(FreeRunFit, FindsTheOrderAndTheStopOfAnOverflowingLag) {
  LogTable overflowing = two_lags().record_steps(1000, 25);
  Rig full = two_lags();
  for (auto row : overflowing.values.rowwise()) {
    full.x[0] = std::min(full.x[0], 0.6);
    row[1] = full.x[0];
    full.apply(row[2]);
  }
  const Records records = records_of(overflowing);
  const StateSpace model = fit_free_runs(tracking_problem(), records, {{0}, {0}}, 0).value().model;
  EXPECT_EQ(model.states(), 2);
  ASSERT_EQ(model.stops.size(), 1);
  EXPECT_NEAR(records.of_states.centre[0] + records.of_states.unit[0] * model.stops[0].travel.high, 0.6, 1e-9);
}

TEST(FreeRunFit, DeclinesALogInWhichFeedbackAnswersLoads) {
  Rig rig = two_lags();
  const LogTable log = rig.record(1000, [&](Index row, const Vector& y) {
    rig.load = 0.3 * uniform(8, row / 40, 0);
    return 0.1 * uniform(3, row / 25, 0) - 2 * y[0];
  });
  EXPECT_FALSE(fit_free_runs(tracking_problem(), records_of(log), {{0}, {0}}, 0));
}

// The benchmark of Schoukens, Mattsson, Wigren and Noel. A published polynomial state-space model reaches 0.450.
TEST(FreeRunFit, PredictsTheCascadedTanks) {
  const Path log = source_file("../shared/logs/cascaded_tanks.csv");
  if (!std::filesystem::exists(log)) GTEST_SKIP() << "the tanks' measured log is not here: " << log;
  const auto problem_for = [](const std::string& part) {
    return parse_problem(text(R"toml(
      state = [{{name = "y{0}", setpoint = 5}}]
      input = [{{name = "u{0}", range = [0, 10]}}]
      log.period = 4
      cost.state = "(y{0} - 5)^2")toml",
                              part));
  };
  const Identification found = fit(problem_for("Est"), {log});
  const Problem testing = problem_for("Val");
  const Series test = resample(testing, read_logs(testing, {log}, {}));
  const Vector errors = free_run(best_plant(found), test, 0, {}).col(0) - test.values.col(0);
  EXPECT_LT(errors.norm() / std::sqrt(errors.size()), 0.45);
}

TEST(CanonicalForm, LinearisesAGentleKneeAtThePointOfRest) {
  // y[k + 1] - y[k] = (tanh(u / 2) - y) / 10 rests at y = 0.8 where the slope of tanh is 1 - 0.8^2.
  const StateSpace model{
      .successor = {-1}, .linear = Matrix{{-0.1, 0, 0}}, .knees = {{Vector{{0.1}}, Vector{{0, 0.5}}}}};
  const Problem problem = parse_problem(R"toml(
    state = [{name = "y", setpoint = 0.8, range = [-0.2, 1.8]}]
    input = [{name = "u", range = [-5, 5], trim = 2}]
    cost.state = "(y - 0.8)^2")toml");
  const Records records{.step = 1,
                        .sensors = {0},
                        .inputs = 1,
                        .of_states = {Vector::Zero(1), Vector::Ones(1)},
                        .of_drives = {Vector::Zero(1), Vector::Ones(1)}};
  const Plant plant = fitted_plant(problem, to_model(problem, records, model));
  EXPECT_NEAR(plant.problem.trim()[0], 2 * std::atanh(0.8), 1e-3);
  EXPECT_NEAR(plant.linear.b(0, 0), 0.1 * 0.5 * (1 - 0.8 * 0.8), 1e-3);
}

TEST(CanonicalForm, KeepsThePulseResponseOfAnyModelAndWithALongerChain) {
  EXPECT_PROPERTY([](std::uint16_t seed) {
    const Index n = 2 + seed % 4;
    const Index sensors = 1 + seed / 4 % 2;
    const auto random = [&](Index rows, Index columns, Index part) {
      return Matrix::NullaryExpr(rows, columns, [&](Index i, Index j) { return uniform(seed, 10 * part + i, j); })
          .eval();
    };
    const Realisation given{0.3 * random(n, n, 0), random(n, 1, 1), random(sensors, n, 2)};
    Problem problem = tracking_problem();
    std::vector<int> read{0};
    if (sensors == 2) {
      problem.states.push_back({.name = "y1"});
      read.push_back(1);
    }
    const std::optional<StateSpace> model = canonical_form(problem, read, given);
    RC_PRE(model.has_value());
    const Index end = std::ranges::find(model->successor, -1) - model->successor.begin();
    const NoiseLevels noise{.states = Vector::Zero(model->states()), .loads = Matrix(model->states(), 0)};
    for (const StateSpace& form : {*model, with_longer_chain({*model, {}, {{}, noise}}, end).model}) {
      const Realisation found = form.realisation(read);
      Matrix own = given.b;
      Matrix other = found.b;
      for (int row = 0; row < 8; ++row) {
        RC_ASSERT((given.c * own - found.c * other).norm() < 1e-6);
        own += given.d * own;
        other += found.d * other;
      }
    }
  });
}

}  // namespace
}  // namespace hjb::test
