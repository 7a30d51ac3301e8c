#include "hjb/online/adaptive_policy.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/linalg.hpp"
#include "hjb/base/text.hpp"
#include "hjb/control/controller.hpp"
#include "hjb/design/regulator.hpp"
#include "hjb/online/formula_text.hpp"
#include "hjb/system/rest.hpp"

namespace hjb::online {
namespace {

void require_same_limits(const Problem& problem, const Problem& own) {
  if (!std::ranges::equal(state_limits(problem), state_limits(own), {}, &Limit::formula, &Limit::formula) ||
      !std::ranges::equal(problem.inputs, own.inputs, {}, &Input::rate_limit, &Input::rate_limit))
    throw InputError("the policy was solved for other limits, rate limits or constraints: solve again");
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
    actor.weights = factors.cwiseInverse().asDiagonal() * actor.weights;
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
      u_(trims_) {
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
  note(readings, setpoints);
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

void AdaptivePolicy::note(std::span<const double> readings, std::span<const double> setpoints) {
  for (Index k = 0; k < std::ssize(setpoints); ++k)
    if (std::isfinite(setpoints[k])) setpoints_[k] = setpoints[k];
  status_ = StepStatus::bad_state;
  for (const int i : plant_.sensors) {
    if (!std::isfinite(readings[i])) continue;
    readings_[i] = readings[i];
    status_ = StepStatus::ok;
  }
}

// The controller's estimate of the loads has taken up the error of the old factors. So that it stays right, and the
// input does not jump, the trims move to keep the present inputs' effect, factor (u - trim), as it was.
void AdaptivePolicy::learn(std::span<const double> readings) {
  effects_ = gains_.factors().cwiseProduct(u_ - trims_);
  if (!gains_.observe(readings, u_)) return;
  for (Index j = 0; j < u_.size(); ++j)
    trims_[j] = inside_limits(plant_.problem.inputs[j], u_[j] - effects_[j] / gains_.factors()[j]).value();
  rebuild();
}

std::span<const double> AdaptivePolicy::restart() {
  gains_.restart();
  std::ranges::fill(memory_, 0);
  return as_span(u_);
}

Policy AdaptivePolicy::policy() const { return with_gains(warm_start_, gains_.factors(), plant_.problem.trim()); }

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
    State state = plant_.problem.states[i];
    const double scale = state.box();
    state.setpoint = state.track ? std::clamp(setpoints_[k++], state.track->low, state.track->high) : plant_.rest[i];
    farthest = std::max(farthest, std::abs(deviation(state, readings_[i]).value()) / scale);
  }
  return farthest;
}

double AdaptivePolicy::noise() const {
  double largest = 0;
  for (const int i : held_) largest = std::max(largest, plant_.noise.sensors[i] / plant_.problem.states[i].box());
  return largest;
}

}  // namespace hjb::online
