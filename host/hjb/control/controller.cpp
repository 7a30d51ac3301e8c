#include "hjb/control/controller.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"
#include "hjb/control/actor.hpp"
#include "hjb/control/rate_filter.hpp"
#include "hjb/system/rest.hpp"

namespace hjb {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
// In scales: how far beyond its domain a model is wholly doubted, and how near its point of rest it is believed again.
constexpr double kFade = 0.25, kBack = 0.25;

Expr within(Range range, Expr u) {
  if (std::isfinite(range.low)) u = max(u, range.low);
  if (std::isfinite(range.high)) u = min(u, range.high);
  return u;
}

Exprs within_limits(const Problem& problem, Exprs u, const Precision& precision) {
  for (size_t j = 0; j < u.size(); ++j)
    u[j] = within(precision.limits.empty() ? problem.inputs[j].range : precision.limits[j], u[j]);
  return u;
}

Exprs guarded_law(const Problem& problem, const StaticLaw& law, const Exprs& x, const Precision& precision) {
  Expr is_usable = 1;
  for (const Expr state : x) is_usable = is_usable * is_finite(state);
  Exprs u = law(problem, x);
  for (Index j = 0; j < std::ssize(u); ++j) u[j] = select(is_usable * is_finite(u[j]), u[j], law.rest.u[j]);
  return within_limits(problem, u, precision);
}

/// Counts the cells that `step` takes, by calling it once without any.
Controller with_memory(const Problem& problem, double period, std::function<Command(const Call&)> step) {
  const Call nominal{{},
                     joined(constants(problem.setpoint()), constants(problem.nominal_disturbances())),
                     constants(Vector(problem.setpoint()(problem.tracked()))),
                     constants(problem.trim())};
  const Index cells = std::ssize(step(nominal).memory);
  return {period, cells, std::move(step)};
}

/// The parts of a controller with an estimator, in the order of a call.
///
/// A plant that has left the model's domain comes back by a way that the logs hardly show, where nonlinear terms can
/// hold the estimate or the plant at a false point of rest. A linear controller with integral action has none. So the
/// doubt that an excursion raises lasts until the plant is back.
class Chain {
 public:
  Chain(const Plant& plant, Expansion actor, Governor governor, Estimator estimator, double period, Precision precision)
      : plant_(plant),
        rest_solver_(plant),
        input_scales_(input_scales(plant.problem)),
        actor_(std::move(actor)),
        governor_(std::move(governor)),
        estimator_(std::move(estimator)),
        period_(period),
        precision_(std::move(precision)) {}

  Command operator()(const Call& call) const {
    const Problem& problem = plant_.problem;
    Memory memory(call.memory);
    const Memory::Cells returned = memory.take(constants(problem.trim()));
    const Exprs applied = really_applied(call.applied, returned.values);
    const Exprs setpoints = wanted_setpoints(memory, call.setpoints);
    const Exprs disturbances = measured_disturbances(memory, call.readings);

    const Memory::Cells doubted = memory.take(Exprs(std::isfinite(estimator_.domain) ? 1 : 0));
    const Expr last_doubt = doubted.values.empty() ? 0 : doubted.values[0];

    const Observer observer(plant_, estimator_, period_, memory, call.readings,
                            drives_of_last_period(memory, applied, disturbances), last_doubt);
    const StateEstimate& estimate = observer.estimate();
    const Expr doubt = max(last_doubt, min(estimate.beyond / kFade, 1));
    const Rest rest = follow_rest(memory, {setpoints, disturbances, estimate.push, estimate.biases}, doubt);
    const Expr is_back = less(distance_from(plant_, estimate.x, rest.x), kBack);
    memory.store(doubted, Exprs(doubted.values.size(), select(is_back, 0, doubt)));
    const auto law = [&](const Exprs& x) {
      const Exprs v = act(actor_symbols(problem, x, rest, setpoints, applied), doubt);
      return saturated(problem, governor_(problem, as_read(x, estimate), {as_read(rest.x, estimate), rest.u}, v),
                       rest.u)
          .u;
    };
    Exprs u = observer.act_ahead(law, disturbances);

    for (size_t j = 0; j < u.size(); ++j) u[j] = select((1 - estimate.is_lost) * is_finite(u[j]), u[j], rest.u[j]);
    u = within_limits(problem, rate_limited(problem, u, applied, period_, precision_.epsilon), precision_);
    memory.store(returned, u);
    return {u, memory.next()};
  }

 private:
  /// The terms of higher degree fade out with `doubt`, and so does a network, unless an angle goes round: the linear
  /// part alone would then never bring the plant back.
  Exprs act(const Symbols& names, Expr doubt) const {
    Exprs v = actor_(names);
    const bool fades =
        actor_.network.empty() ? actor_.basis.degree() > 1 : std::ranges::none_of(plant_.problem.states, goes_round);
    if (doubt.is(0) || !fades) return v;
    Expansion linear{actor_.basis, actor_.weights};
    for (Index k = 0; k < linear.basis.size(); ++k)
      if (linear.basis.terms[k].size() > 1) linear.weights.col(k).setZero();
    return blended(v, linear(names), doubt);
  }

  /// The limits are on what the sensors read.
  static Exprs as_read(Exprs x, const StateEstimate& estimate) {
    for (size_t i = 0; i < estimate.biases.size(); ++i) x[i] += estimate.biases[i];
    return x;
  }

  /// An operator may go beyond the range, but a value far beyond it is a fault.
  Exprs really_applied(Exprs applied, const Exprs& returned) const {
    for (int j = 0; j < plant_.input_count(); ++j) {
      const auto [low, high] = plant_.problem.inputs[j].range;
      const Range believable{low - input_scales_[j], high + input_scales_[j]};
      applied[j] = within(believable, select(is_finite(applied[j]), applied[j], returned[j]));
    }
    return applied;
  }

  Exprs wanted_setpoints(Memory& memory, Exprs setpoints) const {
    for (size_t k = 0; const int i : plant_.problem.tracked()) {
      const State& state = plant_.problem.states[i];
      const Expr clamped = within(*state.track, setpoints[k]);
      setpoints[k++] = memory.last_usable(clamped, is_finite(clamped), state.setpoint);
    }
    return setpoints;
  }

  Exprs measured_disturbances(Memory& memory, const Exprs& readings) const {
    Exprs values;
    for (auto reading = readings.end() - plant_.problem.disturbance_count();
         const Disturbance& disturbance : plant_.problem.disturbances) {
      const Expr is_usable = is_plausible(*reading, disturbance.nominal(), disturbance.range->width() / 2);
      values.push_back(memory.last_usable(*reading++, is_usable, disturbance.nominal()));
    }
    return values;
  }

  static Exprs drives_of_last_period(Memory& memory, Exprs applied, const Exprs& disturbances) {
    for (const Expr disturbance : disturbances) applied.push_back(memory.history(disturbance, 1).back());
    return applied;
  }

  /// A full step and a half step converge while the plant's slope is under three times the nominal one, and the
  /// iteration goes on from call to call. One step from the nominal point gives the linearisation's point of rest.
  Rest follow_rest(Memory& memory, const Demand& demand, Expr doubt) const {
    const Rest nominal = nominal_rest(plant_);
    const Memory::Cells x = memory.take(nominal.x);
    const Memory::Cells u = memory.take(nominal.u);
    const Rest first = rest_solver_.improve({x.values, u.values}, demand);
    const Rest second = rest_solver_.improve(first, demand);
    const auto halfway = [](Exprs from, const Exprs& to, const Exprs& otherwise) {
      for (size_t k = 0; k < from.size(); ++k) {
        const Expr middle = (from[k] + to[k]) / 2;
        from[k] = select(is_finite(middle), middle, otherwise[k]);
      }
      return from;
    };
    Rest rest{halfway(first.x, second.x, nominal.x), halfway(first.u, second.u, nominal.u)};
    if (!doubt.is(0)) {
      const Rest linear = rest_solver_.improve(nominal, {demand.setpoints, {}, demand.push, demand.biases});
      rest = {blended(rest.x, linear.x, doubt), blended(rest.u, linear.u, doubt)};
    }
    memory.store(x, rest.x);
    memory.store(u, rest.u);
    return rest;
  }

  Plant plant_;
  RestSolver rest_solver_;
  Vector input_scales_;
  Expansion actor_;
  Governor governor_;
  Estimator estimator_;
  double period_;
  Precision precision_;
};

}  // namespace

Controller make_controller(const Plant& plant, const Expansion& actor, const Governor& governor,
                           const Estimator& estimator, double period, const Precision& precision) {
  return with_memory(plant.problem, period, Chain(plant, actor, governor, estimator, period, precision));
}

Controller make_controller(const Problem& problem, const StaticLaw& law, double period, const Precision& precision) {
  return {period, 0, [=](const Call& call) {
            return Command{guarded_law(problem, law, head(call.readings, problem.states.size()), precision)};
          }};
}

Controller make_controller(const Policy& policy, const Precision& precision) {
  if (policy.estimator)
    return make_controller(plant_of(policy), policy.actor, policy.governor, *policy.estimator, policy.period,
                           precision);
  if (policy.derived_rates.states.empty())
    return make_controller(policy.problem, policy.law.value(), policy.period, precision);
  return with_memory(policy.problem, policy.period, [policy, precision, filter = RateFilter(policy)](const Call& call) {
    Memory memory(call.memory);
    const Exprs x = filter(memory, call.readings);
    return Command{guarded_law(policy.problem, *policy.law, x, precision), memory.next()};
  });
}

Program step_program(const Problem& problem, const Controller& controller) {
  Graph graph;
  const Call call{graph.inputs(controller.memory), graph.inputs(problem.states.size() + problem.disturbances.size()),
                  graph.inputs(problem.tracked().size()), graph.inputs(problem.inputs.size())};
  const Command command = controller.step(call);
  return graph.compile(joined(command.u, command.memory));
}

Program guarded_controller(const Policy& policy, const Precision& precision) {
  if (!policy.law)
    throw InputError(
        "this policy has no law on the states alone, since none is stable on its models: run it step by step");
  Graph graph;
  return graph.compile(guarded_law(policy.problem, *policy.law, graph.inputs(policy.problem.states.size()), precision));
}

RunningController::RunningController(const Policy& policy)
    : readings_(policy.problem.states.size() + policy.problem.disturbances.size()),
      setpoints_(policy.problem.tracked().size()),
      inputs_(policy.problem.inputs.size()) {
  const Controller controller = make_controller(policy);
  period_ = controller.period;
  memory_ = controller.memory;
  evaluate_ = Evaluator(step_program(policy.problem, controller));
  arguments_.resize(memory_ + readings_ + setpoints_ + inputs_);
}

std::span<const double> RunningController::step(std::span<const double> readings, std::span<const double> setpoints,
                                                std::span<const double> applied) {
  if (readings.size() != readings_ || setpoints.size() != setpoints_ || (!applied.empty() && applied.size() != inputs_))
    throw InputError(text("a step takes {}, {} and {}", counted(readings_, "reading"), counted(setpoints_, "set point"),
                          counted(inputs_, "applied input")));
  auto next = std::ranges::copy(readings, arguments_.begin() + memory_).out;
  next = std::ranges::copy(setpoints, next).out;
  std::fill(std::ranges::copy(applied, next).out, arguments_.end(), kNan);
  const std::span<const double> results = evaluate_(arguments_);
  std::ranges::copy(results.last(memory_), arguments_.begin());
  return results.first(inputs_);
}

void RunningController::reset() { std::ranges::fill(arguments_, 0); }

}  // namespace hjb
