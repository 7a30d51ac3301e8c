#include "hjb/online/learner.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"
#include "hjb/verify/models.hpp"

namespace hjb::online {
namespace {

/// Why a policy cannot do without its estimator; empty if a law on the readings can stand in for it.
std::string need_for_estimator(const Policy& policy) {
  if (!policy.estimator) return "";
  if (const std::optional<Model>& model = policy.model) {
    if (!model->hidden.empty()) return "the policy's model has hidden states";
    if (model->step > 0) return "the policy's model is sampled";
    if (std::ssize(model->sensors) < policy.problem.state_count()) return "a state has no sensor";
    if (model->delays.inputs.any() || model->delays.sensors.any()) return "the policy's model has dead time";
  }
  return need_for_memory(policy.problem);
}

/// Whether to run the policy whole, as an AdaptivePolicy: if it needs its estimator, or `online.step` is set to its
/// period. Throws InputError if it must be, and the method or the step rules that out.
bool runs_policy_whole(const Problem& problem, const Policy& policy, Method method) {
  const std::string need = need_for_estimator(policy);
  const bool is_step_set = problem.online.step != OnlineSettings().step;
  const bool is_at_period = std::abs(problem.online.step - policy.period) < 1e-3 * policy.period;
  if (need.empty()) return policy.estimator && method == Method::automatic && is_step_set && is_at_period;
  if (method != Method::automatic)
    throw InputError(text("the method '{}' needs every state, but {}: use the default method", name_of(method), need));
  if (is_step_set && !is_at_period)
    throw InputError(text("online.step is {:g} s, but {}, so it must run at its period of {:g} s: leave out the step",
                          problem.online.step, need, policy.period));
  return true;
}

std::variant<ActorCritic, AdaptivePolicy> choose_law(const Problem& problem, const LearnerOptions& options) {
  if (options.start.size() > 0) check_initial_state(problem, options.start);
  if (const std::optional<Policy>& policy = options.warm_start) {
    require_same_plant(problem, *policy);
    if (!policy->rejection.empty()) throw Refusal(text("the warm start failed its checks: {}", policy->rejection));
    if (runs_policy_whole(problem, *policy, options.method)) return AdaptivePolicy(problem, *policy);
  }
  if (const std::string need = need_for_memory(problem); !need.empty())
    throw InputError(
        text("{}, so the learner needs an estimator: solve this problem, and give --warm-start its policy", need));
  return ActorCritic(problem, options.method, options.warm_start, options.start, options.progress);
}

}  // namespace

Method method_named(std::string_view name) {
  const auto found = std::ranges::find(kMethodNames, name);
  if (found == kMethodNames.end())
    throw InputError(text("'{}' is not an online method; {}", name, suggestion(name, kMethodNames)));
  return static_cast<Method>(found - kMethodNames.begin());
}

void check_initial_state(const Problem& problem, const Vector& x) {
  if (x.size() != problem.state_count() || !x.allFinite())
    throw InputError(text("the initial state (--x0) must be {} finite numbers: {}", problem.state_count(),
                          join(problem.state_names())));
}

Learner::Learner(const Problem& problem, const LearnerOptions& options) : law_(choose_law(problem, options)) {}

std::span<const double> Learner::step(std::span<const double> readings, std::span<const double> setpoints,
                                      std::span<const double> applied, Limits limits) {
  const Problem& own = problem();
  const Index reading_count = own.state_count() + own.disturbance_count();
  const Index tracked = std::ranges::count_if(own.states, [](const State& state) { return state.track.has_value(); });
  if (std::ssize(readings) != reading_count || (!setpoints.empty() && std::ssize(setpoints) != tracked) ||
      (!applied.empty() && applied.size() != own.inputs.size()))
    throw InputError(text("a step takes {}, {} and {}", counted(reading_count, "reading"),
                          counted(tracked, "set point"), counted(own.input_count(), "applied input")));
  if (auto* law = std::get_if<ActorCritic>(&law_)) return law->step(readings, applied, limits);
  return std::get<AdaptivePolicy>(law_).step(readings, setpoints, applied);
}

std::span<const double> Learner::restart() {
  return std::visit([](auto& law) { return law.restart(); }, law_);
}

const Problem& Learner::problem() const {
  return actor_critic() ? actor_critic()->task().problem : adaptive_policy()->problem();
}

const Policy* Learner::warm_start() const {
  if (adaptive_policy()) return &adaptive_policy()->warm_start();
  const std::optional<Policy>& policy = actor_critic()->task().warm_start;
  return policy ? &*policy : nullptr;
}

std::uint64_t Learner::steps() const {
  return std::visit([](const auto& law) { return law.steps(); }, law_);
}

const Vector& Learner::gain_factors() const {
  return actor_critic() ? actor_critic()->model().gain_factors() : adaptive_policy()->gain_factors();
}

StepStatus Learner::status() const {
  return std::visit([](const auto& law) { return law.status(); }, law_);
}

double Learner::distance() const {
  return std::visit([](const auto& law) { return law.distance(); }, law_);
}

double Learner::noise() const { return actor_critic() ? actor_critic()->model().noise() : adaptive_policy()->noise(); }

}  // namespace hjb::online
