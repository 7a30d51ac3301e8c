#include "hjb/online/learned_policy.hpp"

#include "hjb/backend/cpu.hpp"
#include "hjb/base/text.hpp"
#include "hjb/base/version.hpp"
#include "hjb/design/selection.hpp"
#include "hjb/online/formula_text.hpp"
#include "hjb/verify/fallback.hpp"

namespace hjb::online {
namespace {

constexpr std::uint64_t kSeed = 1;    // of the verdict's initial states, as in `check`
constexpr double kLeastNoise = 1e-3;  // in scales, for a model that had no log

/// A policy's formulas are given angles that are wrapped already.
Problem unwrapped(Problem problem) {
  for (State& state : problem.states) state.angle = false;
  return problem;
}

/// The learner's formulas on a graph of its states and inputs, from which they can be written as text.
class Transcript {
 public:
  explicit Transcript(const ActorCritic& learner) : learner_(learner), problem_(unwrapped(learner.task().problem)) {
    std::optional<Policy> warm_start = learner.task().warm_start;
    if (warm_start) warm_start->problem = unwrapped(warm_start->problem);
    x_ = graph_.inputs(problem_.states.size());
    u_ = graph_.inputs(problem_.inputs.size());
    gain_ = input_gain(problem_, warm_start, x_, graph_.parameters(u_.size()));
    known_drift_ = known_drift(problem_, warm_start, x_).smooth;
  }

  /// v = -R^-1 diag(gain_factors) g' grad V / 2, with a term for each state and input.
  Expansion actor() {
    const Task& task = learner_.task();
    const Exprs slopes =
        gradient(Features(task.critic_basis, symbols(problem_, x_)).dot(constants(learner_.weights())), x_);
    Exprs terms;
    Matrix weights = Matrix::Zero(std::ssize(u_), std::ssize(u_) * std::ssize(x_));
    for (Index j = 0; j < std::ssize(u_); ++j) {
      for (size_t i = 0; i < x_.size(); ++i) {
        if (gain_[j][i].is(0)) continue;
        weights(j, std::ssize(terms)) = -learner_.model().gain_factors()[j] / (2 * task.input_weights[j]);
        terms.push_back(gain_[j][i] * slopes[i]);
      }
    }
    return {basis_of(terms), weights.leftCols(std::ssize(terms))};
  }

  /// dx/dt = known drift + A drift_terms + g diag(gain_factors) (u - trim), with a term for each state.
  Expansion rates() {
    const Task& task = learner_.task();
    Exprs rates = times(learner_.model().drift_weights(), Features(task.drift_basis, symbols(problem_, x_)).times());
    for (size_t i = 0; i < x_.size(); ++i) {
      rates[i] += known_drift_[i];
      for (Index j = 0; j < std::ssize(u_); ++j)
        rates[i] += gain_[j][i] * learner_.model().gain_factors()[j] * (u_[j] - task.trim[j]);
    }
    return {basis_of(rates), Matrix::Identity(std::ssize(x_), std::ssize(x_))};
  }

 private:
  Basis basis_of(const Exprs& terms) {
    std::vector<std::string> names = problem_.state_names();
    for (const Input& input : problem_.inputs) names.push_back(input.name);
    for (const Input& input : problem_.inputs) names.push_back(text("({})", *input.trim));
    return {formulas_of(graph_.compile(terms), names), monomials(static_cast<int>(terms.size()), 1)};
  }

  const ActorCritic& learner_;
  Problem problem_;
  Graph graph_;
  Exprs x_, u_, known_drift_;
  std::vector<Exprs> gain_;
};

/// A warm start's model keeps its friction and its noise.
Model model_with(Expansion rates, const ActorCritic& learner) {
  const Task& task = learner.task();
  const Index n = task.scales.size();
  Model model{
      .friction = {{}, Matrix(n, 0)},
      .delays = {Vector::Zero(task.trim.size()), Vector::Zero(n)},
      .noise = {std::max(kLeastNoise, learner.model().noise()) * task.scales, Matrix::Zero(n, n), Matrix(n, 0)}};
  if (task.warm_start && task.warm_start->model) {
    model.friction = task.warm_start->model->friction;
    if (task.warm_start->model->noise.sensors.any()) model.noise = task.warm_start->model->noise;
  }
  model.smooth = std::move(rates);
  for (int i = 0; i < n; ++i) model.sensors.push_back(i);
  return model;
}

Models own_models(const Policy& policy) {
  return {policy.problem, policy.model, {{"the learned model", plant_of(policy)}}};
}

/// The declared dynamics. A rig's policy has the trims of its logs, which need not hold them.
Models true_models(const Learner& learner) {
  Problem problem = learner.problem();
  if (learner.adaptive_policy())
    for (Input& input : problem.inputs) input.trim.reset();
  return declared_models(problem);
}

DesignOptions options_for(const Context& context, const RegulatedPlant& regulated, double period) {
  return {period, integration_step(context, regulated, kSeed), kSeed, false};
}

Verdict verdict_on(const Context& context, const Models& models, const Policy& policy) {
  const RegulatedPlant regulated = regulate(models.plant(), policy.period);
  return examine_policy(context, models, regulated, policy, options_for(context, regulated, policy.period)).verdict;
}

/// The learner's actor, with the governor and the estimator that `solve` would give it.
std::pair<Policy, Verdict> from_actor_critic(const Context& context, const ActorCritic& learner) {
  const Task& task = learner.task();
  Transcript transcript(learner);
  Policy policy{.problem = task.problem,
                .actor = transcript.actor(),
                .critic = {task.critic_basis, learner.weights().transpose()},
                .model = model_with(transcript.rates(), learner),
                .period = task.problem.controller.period.value_or(task.warm_start ? task.warm_start->period : 0)};
  const Models models = own_models(policy);
  const RegulatedPlant regulated = regulate(models.plant(), policy.period);
  const DesignOptions options = options_for(context, regulated, policy.period);
  Design design = design_controller(context, models, regulated, policy.actor, false, options);
  policy.estimator = design.estimator;
  if (design.estimator) policy.governor = design.governor;
  policy.law = find_static_law(models, regulated, design, nullptr, options);
  return {std::move(policy), std::move(design.verdict)};
}

std::pair<Policy, Verdict> from_adaptive_policy(const Context& context, const AdaptivePolicy& learner) {
  Policy policy = learner.policy();
  Verdict verdict = verdict_on(context, own_models(policy), policy);
  return {std::move(policy), std::move(verdict)};
}

/// For a verdict that rests on the learned model alone.
void require_trusted_model(const Learner& learner) {
  if (learner.distance() > 1)
    throw Refusal(
        "the plant was last seen beyond its ranges, so what was learned cannot be trusted: bring it back, "
        "and let the learner settle it");
  if (learner.warm_start()) return;
  if (const std::string term = learner.actor_critic()->unknown_drift_term(); !term.empty())
    throw Refusal(
        text("the learner has seen too little to know how {} moves the plant: let it settle the plant from "
             "other initial states",
             term));
}

}  // namespace

Policy learned_policy(const Learner& learner, Experience experience, const Progress& progress) {
  const bool was_declared = experience == Experience::simulation && learner.problem().has_dynamics();
  if (!was_declared) require_trusted_model(learner);

  const std::unique_ptr<Backend> backend = make_cpu_backend();
  const Context context{*backend, progress};
  auto [policy, verdict] = learner.actor_critic() ? from_actor_critic(context, *learner.actor_critic())
                                                  : from_adaptive_policy(context, *learner.adaptive_policy());
  const bool meets_declared = verdict.passed() && was_declared;
  if (meets_declared) verdict = verdict_on(context, true_models(learner), policy);

  const char* remedy =
      learner.actor_critic()
          ? "Let it learn for longer and from other initial states, or give a warm start or `drift_terms`"
          : "Log the rig as it is now, and solve again";
  if (verdict.failure)
    policy.rejection = text("in the check on {}, {}. {}", meets_declared ? "the declared dynamics" : "what was learned",
                            verdict.failure->what, remedy);
  policy.origin = {.version = kVersion,
                   .method = "online " + name_of(learner.method()),
                   .backend = backend->name(),
                   .seed = kSeed,
                   .logs = learner.warm_start() ? learner.warm_start()->origin.logs : std::vector<std::string>(),
                   .samples = static_cast<std::int64_t>(learner.steps())};
  return policy;
}

}  // namespace hjb::online
