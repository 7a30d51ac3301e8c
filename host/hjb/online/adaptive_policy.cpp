#include "hjb/online/adaptive_policy.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/linalg.hpp"
#include "hjb/base/text.hpp"
#include "hjb/control/controller.hpp"
#include "hjb/design/regulator.hpp"
#include "hjb/online/formula_text.hpp"
#include "hjb/system/rest.hpp"
#include "hjb/system/simulator.hpp"

namespace hjb::online {
namespace {

void require_same_limits(const Problem& problem, const Problem& own) {
  if (!std::ranges::equal(state_limits(problem), state_limits(own), {}, &Limit::formula, &Limit::formula) ||
      !std::ranges::equal(problem.inputs, own.inputs, {}, &Input::rate_limit, &Input::rate_limit))
    throw InputError("the policy was solved for other limits, rate limits or constraints: solve again");
}

/// Divides each of an actor's outputs by its factor. Both the weighted sums and a network's last layer are linear.
void divide_outputs(Expansion& actor, const Vector& factors) {
  actor.weights = factors.cwiseInverse().asDiagonal() * actor.weights;
  if (!actor.network.empty()) actor.network.layers.back().array().colwise() /= factors.array();
}

}  // namespace

Policy with_gains(Policy policy, const Vector& factors, const Vector& trims) {
  const Vector old_trims = plant_of(policy).problem.trim();
  if (factors.isOnes(0) && trims == old_trims) return policy;
  for (Index j = 0; Input& input : policy.problem.inputs) {
    const std::string effect = text("{} + {}*({})", old_trims[j], factors[j], offset_formula(input.name, trims[j]));
    const auto substitute = [&](std::string& formula) { formula = substituted(formula, input.name, effect); };
    if (policy.model) {
      std::ranges::for_each(policy.model->smooth.basis.factors, substitute);
      std::ranges::for_each(policy.model->friction.basis.factors, substitute);
    } else {
      for (State& state : policy.problem.states) substitute(state.dynamics);
    }
    std::ranges::for_each(policy.actor.basis.factors, substitute);  // there, an input stands for its last value
    input.trim = trims[j];
    ++j;
  }

  // A governor's response takes (x, v) to (x, u), and both v and u are divided by the factors.
  const auto correct = [&](Expansion& actor, Governor& governor) {
    divide_outputs(actor, factors);
    for (Matrix& response : governor.responses) {
      response.rightCols(factors.size()) *= factors.asDiagonal();
      response.bottomRows(factors.size()).array().colwise() /= factors.array();
    }
  };
  correct(policy.actor, policy.governor);
  if (policy.law) {
    correct(policy.law->actor, policy.law->governor);
    policy.law->rest.u = trims + (policy.law->rest.u - old_trims).cwiseQuotient(factors);
  }
  return policy;
}

AdaptivePolicy::AdaptivePolicy(const Problem& problem, Policy policy)
    : problem_(under_policy(problem, policy)),
      warm_start_(std::move(policy)),
      plant_(plant_of(warm_start_)),
      held_(RestSolver(plant_).held()),
      gains_(warm_start_),
      trims_(plant_.problem.trim()),
      readings_(plant_.rest.head(plant_.visible)),
      setpoints_(problem_.setpoint()(problem_.tracked())),
      u_(trims_),
      present_rest_{0, setpoints_, trims_, problem_.nominal_disturbances()},
      last_rest_(present_rest_) {
  require_same_limits(problem_, warm_start_.problem);
  problem_.online.step = warm_start_.period;
  rebuild();
}

void AdaptivePolicy::rebuild() {
  if (!(gains_.factors().array() > 0).all()) throw InputError("a gain factor is not positive");
  const Controller controller = make_controller(with_gains(warm_start_, gains_.factors(), trims_));
  const Program program = step_program(problem_, controller);
  controller_ = Evaluator(program);
  arguments_.resize(program.inputs);
  memory_.resize(controller.memory);
}

std::span<const double> AdaptivePolicy::step(std::span<const double> readings, std::span<const double> setpoints,
                                             std::span<const double> applied) {
  ++steps_;
  for (Index j = 0; j < std::ssize(applied); ++j)
    if (std::isfinite(applied[j])) u_[j] = applied[j];
  keep_finite(readings, setpoints);
  watch_rest(readings.subspan(plant_.visible));
  learn(readings);

  auto next = std::ranges::copy(memory_, arguments_.begin()).out;
  next = std::ranges::copy(readings, next).out;
  next = std::ranges::copy(setpoints_, next).out;
  std::ranges::copy(u_, next);
  const std::span<const double> results = controller_(arguments_);
  std::ranges::copy(results.first(u_.size()), u_.begin());
  std::ranges::copy(results.last(memory_.size()), memory_.begin());
  return as_span(u_);
}

void AdaptivePolicy::keep_finite(std::span<const double> readings, std::span<const double> setpoints) {
  for (Index k = 0; k < std::ssize(setpoints); ++k) {
    const Range track = *plant_.problem.states[held_[k]].track;
    if (std::isfinite(setpoints[k])) setpoints_[k] = std::clamp(setpoints[k], track.low, track.high);
  }
  status_ = StepStatus::bad_state;
  for (const int i : plant_.sensors) {
    if (!std::isfinite(readings[i])) continue;
    readings_[i] = readings[i];
    status_ = StepStatus::ok;
  }
}

void AdaptivePolicy::watch_rest(std::span<const double> disturbances) {
  if (status_ != StepStatus::ok) return;
  Stretch& rest = present_rest_;
  if (!is_settled(distance(), noise()) || rest.setpoints != setpoints_) {
    rest.steps = 0;
    rest.setpoints = setpoints_;
    return;
  }
  ++rest.steps;
  const double share = 1 / static_cast<double>(std::min(rest.steps, gains_.settling_steps()));
  rest.inputs += share * (u_ - rest.inputs);
  for (Index k = 0; k < rest.disturbances.size(); ++k) {
    const Disturbance& disturbance = problem_.disturbances[k];
    if (is_plausible(disturbances[k], disturbance.nominal(), disturbance.range->width() / 2).is(1))
      rest.disturbances[k] += share * (disturbances[k] - rest.disturbances[k]);
  }
  if (rest.steps >= gains_.settling_steps()) last_rest_ = rest;
}

// The controller's estimate of the loads has taken up the error of the old factors. So that it stays right, and the
// input does not jump, the trims move to keep the present inputs' effect, factor (u - trim), as it was.
void AdaptivePolicy::learn(std::span<const double> readings) {
  effects_ = gains_.factors().cwiseProduct(u_ - trims_);
  if (!gains_.observe(readings, u_)) return;
  for (Index j = 0; j < u_.size(); ++j)
    trims_[j] = inside_limits(plant_.problem.inputs[j], u_[j] - effects_[j] / gains_.factors()[j]).value();
  last_rest_.steps = 0;  // it may be from before the plant changed
  rebuild();
}

std::span<const double> AdaptivePolicy::restart() {
  gains_.restart();
  std::ranges::fill(memory_, 0);
  present_rest_.steps = 0;
  return as_span(u_);
}

// The plant rested under the input u where the warm start's model needs m. The corrected model does so too if
// old trim + factor (u - trim) = m. Otherwise each new start of the controller would have to find the gap as a load.
Vector AdaptivePolicy::learned_trims() const {
  Vector trims = plant_.problem.trim();
  if (last_rest_.steps == 0) return trims;
  const Vector modelled = RestSolver(plant_).find(last_rest_.setpoints, last_rest_.disturbances).u;
  for (Index j = 0; j < trims.size(); ++j) {
    const double factor = gains_.factors()[j];
    const double trim = last_rest_.inputs[j] - (modelled[j] - trims[j]) / factor;
    if (factor != 1 && std::isfinite(trim)) trims[j] = inside_limits(plant_.problem.inputs[j], trim).value();
  }
  return trims;
}

Policy AdaptivePolicy::policy() const { return with_gains(warm_start_, gains_.factors(), learned_trims()); }

double AdaptivePolicy::settling_time() const {
  constexpr double kTimeConstants = 4, kMostSteps = 20'000;
  const Matrix closed = plant_.linear.a + plant_.linear.b * linear_gain(plant_.problem, warm_start_.actor);
  const double period = warm_start_.period;
  return std::min(kTimeConstants / std::abs(growth_rate(closed)), kMostSteps * period) +
         static_cast<double>(gains_.settling_steps()) * period;
}

double AdaptivePolicy::distance() const {
  double farthest = 0;
  for (Index k = 0; const int i : held_) {
    const State& state = plant_.problem.states[i];
    const double wanted = state.track ? setpoints_[k++] : plant_.rest[i];
    const double error = deviation({.setpoint = wanted, .angle = state.angle}, readings_[i]).value();
    farthest = std::max(farthest, std::abs(error) / state.box());
  }
  return farthest;
}

double AdaptivePolicy::noise() const {
  double largest = 0;
  for (const int i : held_) largest = std::max(largest, plant_.noise.sensors[i] / plant_.problem.states[i].box());
  return largest;
}

}  // namespace hjb::online
