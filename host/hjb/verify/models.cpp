#include "hjb/verify/models.hpp"

#include "hjb/base/finding.hpp"
#include "hjb/base/text.hpp"
#include "hjb/system/rest.hpp"

namespace hjb {
namespace {

constexpr double kNoticeable = 0.02;  // of a scale

/// A fit has directions that the logs say nothing of, such as the pole of a motion that nothing excites. A rival can
/// make such a motion unstable, though the logs would then have shown it. It is known by how costly it is to stabilise.
bool has_phantom_motion(const Plant& rival, const Plant& best, double period) {
  constexpr double kCostlier = 30;
  const auto cost = [&](const Plant& plant) {
    try {
      const RegulatedPlant regulated = regulate(plant, period);
      return regulated.lqr.p.topLeftCorner(plant.visible, plant.visible).trace();
    } catch (const FailedCheck&) {
      return kInfinity;
    }
  };
  return open_loop_growth(rival) > 0 && cost(rival) > kCostlier * cost(best);
}

/// Where nothing is tracked, the point of rest is the best compromise between the set points. Far from them, by the
/// cost's measure, it is not what was asked for.
void require_rest_near_setpoints(const Plant& plant) {
  constexpr double kFarthest = 0.15;  // of every scale
  const Problem& problem = plant.problem;
  const Matrix curvature = cost_curvature(problem);
  const Vector offsets = values(scaled_state(problem, constants(plant.rest)));
  const Vector costs = offsets.cwiseProduct(curvature * offsets);
  if (!problem.tracked().empty() || costs.sum() <= kFarthest * kFarthest * curvature.trace()) return;
  Index worst = 0;
  costs.maxCoeff(&worst);
  const State& state = problem.states[worst];
  throw FailedCheck(
      {Cause::unreachable_setpoint, state.name,
       text("the inputs cannot hold the model at its set points: '{}' would come to rest at {:.4g}, not {:.4g}",
            state.name, plant.rest[worst], state.setpoint),
       "Move the set points to where the plant can rest, or record more data near them"});
}

void require_reachable(const Plant& plant) {
  const Problem& problem = plant.problem;
  if (const int i = RestSolver(plant).unreachable(); i >= 0)
    throw FailedCheck({Cause::unreachable_setpoint, problem.states[i].name,
                       text("no input can hold '{}' at a set point of its own: at rest, it does not depend on them",
                            problem.states[i].name),
                       "Remove its `track`"});
  for (const Input& input : problem.inputs)
    if (!(input.range.low < *input.trim && *input.trim < input.range.high))
      throw FailedCheck({Cause::unreachable_setpoint, input.name,
                         text("holding {} at the set point needs {} = {:.4g}, which is not inside its limits",
                              costed_states(problem), input.name, *input.trim),
                         "Move the set point"});
  const std::vector<Limit> limits = state_limits(problem);
  const Vector at_rest = values(excesses(problem, limits, constants(plant.rest), constants(problem.trim())));
  for (Index k = 0; k < at_rest.size(); ++k)
    if (!(at_rest[k] <= 0))
      throw FailedCheck({Cause::unreachable_setpoint, limits[k].name,
                         text("the set point lies beyond the limit {}", limits[k].name), "Move one of them"});
}

}  // namespace

Models declared_models(const Problem& problem) {
  Plant plant = declared_plant(problem);
  return {plant.problem, {}, {{"the declared model", std::move(plant)}}};
}

Models fitted_models(const Identification& identification, bool needs_own_states) {
  const std::vector<Structured>& structures = identification.structures;
  const auto first = needs_own_states
                         ? std::ranges::find(structures, 0.0, [](const Structured& one) { return one.model.step; })
                         : structures.begin();
  if (first == structures.end())
    throw InputError(
        "the runs are too short for a model in continuous time: use the default method, and give a period");

  Models models{identification.problem, first->model, {}, {}, 0, identification.series.step};
  const auto add = [&](std::string name, const Model& model, bool is_refit = false) {
    Plant plant = fitted_plant(models.problem, model);
    if (models.trials.empty() || !has_phantom_motion(plant, models.plant(), identification.series.step))
      models.trials.push_back({std::move(name), std::move(plant), is_refit});
  };
  add("the fitted model", first->model);
  for (const Structured& other : structures)
    if (other.is_plausible && &other != &*first)
      add(text("a model that fits as well ({})", other.description), other.model);
  const auto simpler = std::ranges::find_if(structures, [&](const Structured& other) {
    return &other != &*first && !needs_own_states && other.model.friction.basis.size() == 0;
  });
  if (simpler != structures.end()) models.simpler = simpler->model;
  models.structures = models.trials.size();
  for (const Model& refit : identification.refits) add("a refit to part of the logs", refit, true);
  return models;
}

std::string need_for_memory(const Problem& problem) {
  for (const State& state : problem.states) {
    if (state.track) return text("'{}' is tracked", state.name);
    if (!state.measured) return text("'{}' is not measured", state.name);
    if (state.delay.value_or(0) > 0) return text("'{}' has a delay", state.name);
  }
  for (const Input& input : problem.inputs) {
    if (input.rate_limit) return text("'{}' has a rate limit", input.name);
    if (input.delay.value_or(0) > 0) return text("'{}' has a delay", input.name);
  }
  return problem.disturbances.empty() ? "" : text("'{}' is a disturbance", problem.disturbances[0].name);
}

void require_period(const Problem& problem, double period) {
  if (!(period >= 0) || std::isinf(period))
    throw InputError(text("the period must be a number of seconds, or 0, not {}", period));
  if (const std::string need = need_for_memory(problem); period == 0 && !need.empty())
    throw InputError(
        text("{}, so the controller needs memory and must know how often it is called: give --period, or "
             "`period` under [controller]",
             need));
}

std::vector<std::string> examine_setpoints(const Problem& asked, const Plant& plant) {
  require_reachable(plant);
  require_rest_near_setpoints(plant);
  const Problem& problem = plant.problem;
  std::vector<std::string> cautions;
  for (int i = 0; i < plant.visible; ++i)
    if (const State& state = problem.states[i];
        has_cost(problem, i) && std::abs(plant.rest[i] - state.setpoint) > kNoticeable * state.box())
      cautions.push_back(text("the inputs cannot hold every set point at once: {} comes to rest at {:.4g}", state.name,
                              plant.rest[i]));
  const Vector scales = input_scales(problem);
  for (int j = 0; j < problem.input_count(); ++j)
    if (const std::optional<double> trim = asked.inputs[j].trim;
        trim && std::abs(*trim - *problem.inputs[j].trim) > kNoticeable * scales[j])
      cautions.push_back(text("the set point is held by {} = {:.4g}, not by its stated trim", problem.inputs[j].name,
                              *problem.inputs[j].trim));

  const std::vector<int> tracked = problem.tracked();
  for (Index k = 0; k < std::ssize(tracked); ++k)
    for (const double end : {-1, 1}) {
      const State& state = problem.states[tracked[k]];
      const Vector shares = end * Vector::Unit(std::ssize(tracked), k);
      const double reached = setpoint_change(plant, 0 * shares, shares).setpoints[k];
      if (const double wanted = end < 0 ? state.track->low : state.track->high; reached != wanted)
        cautions.push_back(text("the inputs can hardly or not at all hold {} at {:g}; it was checked as far as {:.4g}",
                                state.name, wanted, reached));
    }
  return cautions;
}

}  // namespace hjb
