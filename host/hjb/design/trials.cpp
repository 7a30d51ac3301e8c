#include "hjb/design/trials.hpp"

#include "hjb/backend/cpu.hpp"
#include "hjb/base/linalg.hpp"
#include "hjb/base/parallel.hpp"
#include "hjb/design/training_loop.hpp"
#include "hjb/system/rest.hpp"

namespace hjb {
namespace {

constexpr double kGainMargin = 4.0 / 3, kReducedGainMargin = 1.1;
constexpr double kFittedRows = 2;  // a logger can put a column a row or two out of step
constexpr double kDeadTimeShare = 0.1;
constexpr double kUnstableDelay =
    0.1;  // the most delay that is asked for, in the time that the plant takes to grow by e
// A run lasts so many of the loop's slowest and fastest time constants, periods, and dead times.
constexpr double kSlowestSpans = 20, kFastestSpans = 200, kPeriods = 100, kDeadTimes = 12;
constexpr double kBias = 0.015;             // in scales
constexpr double kNear = 0.05, kFar = 0.6;  // of the ranges
// A load takes this share of an input's scale, or less if it would take much of the room to a limit, or push the plant
// far under the regulator alone.
constexpr double kLoadSize = 0.2, kLoadRoom = 0.4, kLoadDeviation = 0.15;
// A fitted load counts if it moves the point of rest by this many scales in so many rows.
constexpr double kLeastLoad = 0.004, kLoadRows = 1000;

double choose_load_size(const RegulatedPlant& design) {
  const Vector scales = input_scales(design.problem);
  const Matrix steady =
      solve_least_squares(design.linear.a + design.linear.b * design.lqr.gain, design.linear.b * scales.asDiagonal());
  double size = std::min(kLoadSize, kLoadDeviation / steady.topRows(design.own_states).cwiseAbs().maxCoeff());
  for (int j = 0; const Input& input : design.problem.inputs)
    size = std::min(size,
                    kLoadRoom * std::min(*input.trim - input.range.low, input.range.high - *input.trim) / scales[j++]);
  return size;
}

bool can_hold(const Problem& problem, const Vector& u) {
  constexpr double kSpare = 0.05;  // of the room from the trim to a limit
  for (int j = 0; const Input& input : problem.inputs)
    if (!input.range.contains(*input.trim + (u[j++] - *input.trim) / (1 - kSpare))) return false;
  return true;
}

/// The set points and their point of rest.
std::pair<Vector, RestPoint> reachable(const Plant& plant, const RestSolver& solver, Vector shares) {
  const Problem& problem = plant.problem;
  for (int attempt = 0;; ++attempt, shares *= 0.7) {
    Vector setpoints(shares.size());
    for (Index k = 0; const int i : problem.tracked()) {
      const State& state = problem.states[i];
      setpoints[k] =
          std::lerp(state.setpoint, shares[k] < 0 ? state.track->low : state.track->high, std::abs(shares[k]));
      ++k;
    }
    RestPoint rest = solver.find(setpoints);
    if (can_hold(problem, rest.u) || attempt == 12) return {setpoints, rest};
  }
}

RequiredMargins halved(RequiredMargins margins) { return {std::sqrt(margins.gain), margins.delay / 2}; }

/// +1 and -1 by turns, in blocks of `block`.
Vector alternating(Index size, Index block) {
  return Vector::NullaryExpr(size, [&](Index k) { return k / block % 2 == 0 ? 1.0 : -1.0; });
}

/// A step of the loads that the logs showed, one the other way with the disturbances, and one at an input while the
/// sensors that may have a bias gain one.
std::vector<Scenario> load_steps(const Plant& plant, double size) {
  const Problem& problem = plant.problem;
  const Index m = plant.input_count();
  const Matrix directions = load_directions(plant);
  const Matrix logged = directions.leftCols(directions.cols() > m ? directions.cols() - m : m);
  const Index count = logged.cols();
  const RestSolver solver(plant);
  std::vector<Scenario> steps(3, from_state(plant, plant.rest.head(plant.visible), Scenario::Kind::load));
  steps[0].push = logged * alternating(count, 1) * size / std::sqrt(count);
  steps[1].push = logged * -alternating(count, count) * size / std::sqrt(count);
  steps[2].push = directions.rightCols(m) * Vector::Unit(m, m - 1) * -size;
  for (Index k = 0; const Disturbance& disturbance : problem.disturbances) {
    steps[1].disturbances[k++] += disturbance.range->width() / 4;
    steps[1].push.setZero();
  }
  const std::vector<int> held = solver.held();
  for (const int i : plant.sensors)
    if (std::ranges::count(held, i) == 0) steps[2].biases[i] = kBias * problem.states[i].box();
  for (Scenario& step : steps) step.rest = solver.find(step.setpoints, step.disturbances, step.push);
  std::erase_if(steps, [&](const Scenario& step) { return !can_hold(problem, step.rest.u); });
  return steps;
}

std::vector<Scenario> nominal_scenarios(const Plant& plant, bool has_estimator, double load_size) {
  const Scenario::Kind near_state = Scenario::Kind::near_state;
  const auto state = [&](Index number, double size) {
    return Vector(draw_states(plant.problem, {0, number}, 1, size).row(0).head(plant.visible));
  };
  std::vector<Scenario> scenarios{from_state(plant, plant.rest.head(plant.visible), Scenario::Kind::noise),
                                  from_state(plant, state(0, kNear), near_state)};
  if (has_estimator) std::ranges::move(load_steps(plant, load_size), std::back_inserter(scenarios));
  if (const Index tracked = std::ssize(plant.problem.tracked()); tracked > 0) {
    const Vector up = Vector::Ones(tracked);
    scenarios.push_back(setpoint_change(plant, -up, up));
    scenarios.push_back(setpoint_change(plant, up, -up));
    scenarios.push_back(setpoint_change(plant, 0 * up, 0.3 * alternating(tracked, 1)));
  }
  // Eight runs under each of four variations fill the lanes of one batch.
  for (Index number = 1; scenarios.size() < 8; ++number)
    scenarios.push_back(has_estimator && number > 1 ? from_state(plant, state(number, kFar))
                                                    : from_state(plant, state(number, kNear), near_state));
  return scenarios;
}

}  // namespace

double open_loop_growth(const Plant& plant) {
  return plant.step > 0 ? std::log(spectral_radius(plant.sampled(plant.step).a)) / plant.step
                        : growth_rate(plant.linear.a);
}

RequiredMargins required_margins(const Plant& plant, double period, bool is_reduced) {
  if (period == 0) return {is_reduced ? kReducedGainMargin : kGainMargin, 0};
  const double dead_time = plant.delays.inputs.head(plant.input_count()).maxCoeff() + plant.delays.sensors.maxCoeff();
  const double rows = std::round((plant.is_fitted ? kFittedRows : 1) * std::max(1.0, plant.step / period) +
                                 kDeadTimeShare * dead_time / period);
  const double delay = std::min(rows * period, kUnstableDelay / std::max(open_loop_growth(plant), 1e-300));
  return is_reduced ? RequiredMargins{kReducedGainMargin, delay / 4} : RequiredMargins{kGainMargin, delay};
}

Matrix load_directions(const Plant& plant) {
  constexpr double kSmall = 0.01;
  const Problem& problem = plant.problem;
  const Vector scales = input_scales(problem);
  const RestSolver solver(plant);
  const Vector setpoints = problem.setpoint()(problem.tracked());
  const RestPoint nominal = solver.find(setpoints);
  const double seconds = kLoadRows * (plant.step > 0 ? plant.step : 0.1 / plant.stiffness);

  Matrix directions(plant.state_count(), 0);
  const auto add = [&](const Vector& push) {
    directions.conservativeResize(Eigen::NoChange, directions.cols() + 1);
    directions.rightCols(1) = push;
  };
  // Any rotation of the fitted loads is as likely, so they are turned to their principal effects on the point of rest.
  const Matrix typical = plant.noise.loads * std::sqrt(seconds);
  Matrix effects(plant.input_count() + plant.visible, typical.cols());
  for (Index k = 0; k < typical.cols(); ++k) {
    const RestPoint moved = solver.find(setpoints, {}, kSmall * typical.col(k));
    effects.col(k) << (moved.u - nominal.u).cwiseQuotient(scales) / kSmall,
        (moved.x - nominal.x).cwiseQuotient(problem.box()).head(plant.visible) / kSmall;
  }
  if (typical.cols() > 0) {
    const SingularValues principal = singular_values(effects);
    for (Index k = 0; k < principal.values.size() && principal.values[k] >= kLeastLoad; ++k)
      add(typical * principal.v.col(k) / principal.values[k]);
  }
  for (int j = 0; j < plant.input_count(); ++j) add(problem.box().cwiseProduct(plant.linear.b.col(j)) * scales[j]);
  return directions;
}

Scenario from_state(const Plant& plant, const Vector& x, Scenario::Kind kind) {
  const Problem& problem = plant.problem;
  const RestPoint rest{plant.rest, problem.trim()};
  Scenario scenario{kind,
                    rest,
                    rest,
                    problem.setpoint()(problem.tracked()),
                    problem.nominal_disturbances(),
                    Vector::Zero(plant.state_count()),
                    Vector::Zero(plant.visible)};
  scenario.start.x.head(x.size()) = x;
  return scenario;
}

Scenario setpoint_change(const Plant& plant, const Vector& from, const Vector& to) {
  const RestSolver solver(plant);
  Scenario scenario = from_state(plant, {}, Scenario::Kind::setpoint_change);
  scenario.start = reachable(plant, solver, from).second;
  std::tie(scenario.setpoints, scenario.rest) = reachable(plant, solver, to);
  return scenario;
}

Trials::Trials(const RegulatedPlant& design, std::vector<Trial> models, double period, double step, bool has_estimator,
               RequiredMargins margins)
    : models_(std::move(models)), margins_(margins), load_size_(choose_load_size(design)) {
  const Delays& delays = models_[0].plant.delays;
  plan_ = {.duration = std::max({kSlowestSpans / design.slowest_rate(), kFastestSpans / design.fastest_rate(),
                                 kPeriods * period}) +
                       kDeadTimes * (delays.inputs.maxCoeff() + delays.sensors.maxCoeff()),
           .step = step,
           .allows_offset = !has_estimator};

  const auto nominal = in_parallel(
      models_.size(), [&](size_t k) { return nominal_scenarios(models_[k].plant, has_estimator, load_size_); });
  for (size_t k = 0; Trial& trial : models_) {
    // A refit is at the edge of what the logs allow. Independent errors are seldom both at their worst, so it gets half
    // the margins.
    const RequiredMargins own = trial.is_refit ? halved(margins) : margins;
    for (const RequiredMargins change : {RequiredMargins(), {own.gain, 0}, {1 / own.gain, 0}, {1, own.delay}})
      for (Scenario scenario : nominal[k]) {
        // A long move saturates the inputs, so it too is asked for with half the margins.
        const auto [gain, delay] = scenario.kind == Scenario::Kind::setpoint_change ? halved(change) : change;
        scenario.gain = gain;
        scenario.delay = delay;
        const Vector trim = trial.plant.problem.trim();
        scenario.rest.u = trim + (scenario.rest.u - trim) / scenario.gain;
        if (scenario.is_nominal() || can_hold(trial.plant.problem, scenario.rest.u))
          trial.scenarios.push_back(std::move(scenario));
      }
    ++k;
  }
}

std::vector<Outcome> Trials::run(size_t model, const Controller& controller) const {
  const std::unique_ptr<Backend> cpu = make_cpu_backend(1);
  return run_experiment({*cpu}, models_[model].plant, controller, models_[model].scenarios, plan_);
}

}  // namespace hjb
