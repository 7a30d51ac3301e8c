#include "hjb/verify/verdict.hpp"

#include "hjb/backend/cpu.hpp"
#include "hjb/base/parallel.hpp"
#include "hjb/base/philox.hpp"
#include "hjb/base/text.hpp"
#include "hjb/design/training_loop.hpp"

namespace hjb {
namespace {

constexpr Index kInitialStates = 512, kRivalStates = 64;  // on the best model, and on each of the others
constexpr Index kNearStates = 32, kSetpointChanges = 32;
constexpr double kNear = 0.05;  // of the ranges
// The share of initial states from which only the regulator may settle: usually, and for any controller.
constexpr double kUsualLoss = 0.05, kLargestLoss = 0.25;
constexpr double kLimitTolerance = 0.002;  // of a limit's span

constexpr const char* kRecordMore = "Record a longer log, with larger steps or a probing signal on every input";

std::string event_in_words(const Scenario& scenario) {
  switch (scenario.kind) {
    case Scenario::Kind::setpoint_change: return "after a change of set point";
    case Scenario::Kind::load: return "after a step of the load";
    case Scenario::Kind::noise: return "under the sensors' noise";
    default: return "from near the set point";
  }
}

Finding unsettled(const Trials& trials, size_t model, const Scenario& scenario, const Outcome& outcome) {
  const std::string what =
      text("the loop {} {}", std::isinf(outcome.cost) ? "runs away" : "does not settle", event_in_words(scenario));
  if (!scenario.is_nominal()) {
    const std::string change = scenario.delay > 0 ? text("act {:.3g} s later", scenario.delay)
                                                  : text("have {:.2g} times their effect", scenario.gain);
    return {Cause::no_margin, "",
            text("the controller has too little margin: {} if the inputs {}, on {}", what, change,
                 trials.models()[model].name),
            "Sample faster, shorten the dead time, or add a sensor on the unstable motion"};
  }
  if (model > 0)
    return {Cause::uncertain_model, "",
            text("the logs leave the plant too uncertain: {} on {}", what, trials.models()[model].name), kRecordMore};
  return {Cause::does_not_settle, "", text("the controller fails on {}: {}", trials.models()[0].name, what),
          scenario.kind == Scenario::Kind::noise
              ? "Use quieter sensors, sample faster, or widen the inputs' limits"
              : "Use the default method, widen the inputs' limits, or narrow the ranges"};
}

std::optional<Finding> first_failure(const Trials& trials, const std::vector<std::vector<Outcome>>& outcomes) {
  for (const bool is_nominal : {true, false})
    for (size_t model = 0; model < outcomes.size(); ++model)
      for (size_t k = 0; const Scenario& scenario : trials.models()[model].scenarios) {
        const Outcome& outcome = outcomes[model][k++];
        if (scenario.is_nominal() == is_nominal && scenario.kind != Scenario::Kind::far_state && !outcome.has_settled)
          return unsettled(trials, model, scenario, outcome);
      }
  return {};
}

std::vector<std::vector<Outcome>> run_trials(const Trials& trials, const Controller& controller) {
  return in_parallel(trials.models().size(), [&](size_t model) { return trials.run(model, controller); });
}

Vector settled_costs(std::span<const Outcome> outcomes) {
  return Vector::NullaryExpr(std::ssize(outcomes),
                             [&](Index k) { return outcomes[k].has_settled ? outcomes[k].cost : kInfinity; });
}

/// The runs of one controller from initial states across the ranges.
struct Coverage {
  std::vector<Outcome> best;   // those states, the near ones, those that must settle, then changes of set point
  std::vector<Vector> rivals;  // the costs from the first of those states, on each other model

  Vector costs() const { return settled_costs(std::span(best).first(kInitialStates)); }

  double settled() const {
    const Eigen::ArrayX<bool> settles = costs().head(kRivalStates).array().isFinite();
    double lost = 0;
    for (const Vector& rival : rivals) lost = std::max(lost, (settles && rival.array().isInf()).cast<double>().mean());
    return std::max(0.0, settled_share(costs()) - lost);
  }
};

/// The steps of the verdict after the trials.
class Examination {
 public:
  Examination(const Context& context, const Trials& trials, std::uint64_t seed)
      : context_(context), trials_(trials), plant_(trials.models()[0].plant), plan_(trials.plan()) {
    const Problem& problem = plant_.problem;
    plan_.stops_early = true;
    states_ = draw_states(problem, {~seed, 0}, kInitialStates).leftCols(plant_.visible);
    for (const auto& x : states_.rowwise()) scenarios_.push_back(from_state(plant_, x));
    const Matrix near = draw_states(problem, {seed, 0}, kNearStates, kNear).leftCols(plant_.visible);
    for (const auto& x : near.rowwise()) scenarios_.push_back(from_state(plant_, x, Scenario::Kind::near_state));
    for (const std::vector<double>& x : problem.controller.must_settle)
      scenarios_.push_back(from_state(plant_, to_vector(x)));
    const Index tracked = std::ssize(problem.tracked());
    for (Index k = 0; k < kSetpointChanges && tracked > 0; ++k) {
      const auto shares = [&](Index end) {
        return Vector::NullaryExpr(tracked, [&](Index i) { return uniform(seed, 2 * k + end, i); }).eval();
      };
      scenarios_.push_back(setpoint_change(plant_, shares(0), shares(1)));
    }
  }

  const Matrix& states() const { return states_; }

  Coverage cover(const Controller& controller) const {
    return {run_experiment(context_, plant_, controller, scenarios_, plan_),
            in_parallel(trials_.models().size() - 1, [&](size_t k) {
              const Plant& rival = trials_.models()[k + 1].plant;
              std::vector<Scenario> scenarios;
              for (const auto& x : states_.topRows(kRivalStates).rowwise()) scenarios.push_back(from_state(rival, x));
              const std::unique_ptr<Backend> cpu = make_cpu_backend(1);
              return settled_costs(run_experiment({*cpu}, rival, controller, scenarios, plan_));
            })};
  }

  std::optional<Finding> unsettled_state(const Coverage& own) const {
    for (size_t k = kInitialStates; k < scenarios_.size(); ++k) {
      if (scenarios_[k].kind == Scenario::Kind::far_state) {
        if (std::optional<Finding> finding = failed_listed_state(scenarios_[k], own.best[k])) return finding;
      } else if (!own.best[k].has_settled) {
        return unsettled(trials_, 0, scenarios_[k], own.best[k]);
      }
    }
    return {};
  }

  /// Over the set-point changes and loads of every model, as modelled; and from the initial states inside each limit.
  std::vector<Approach> approaches(const std::vector<std::vector<Outcome>>& outcomes, const Coverage& own) const {
    const std::vector<Limit> limits = state_limits(plant_.problem);
    Vector worst = Vector::Constant(std::ssize(limits), -kInfinity);
    const auto include = [&](const std::vector<Scenario>& scenarios, const std::vector<Outcome>& results) {
      for (size_t k = 0; k < scenarios.size(); ++k)
        if (scenarios[k].is_nominal() && scenarios[k].kind != Scenario::Kind::far_state)
          worst = worst.cwiseMax(results[k].excesses);
    };
    for (size_t model = 0; model < outcomes.size(); ++model)
      include(trials_.models()[model].scenarios, outcomes[model]);
    include(scenarios_, own.best);

    Vector inside = Vector::Zero(worst.size());
    Vector kept = inside;
    for (Index k = 0; k < kInitialStates && !limits.empty(); ++k) {
      const Vector first = first_excesses(scenarios_[k]);
      inside += (first.array() <= 0).cast<double>().matrix();
      kept += (first.array() <= 0 && own.best[k].excesses.array() <= kLimitTolerance).cast<double>().matrix();
    }
    std::vector<Approach> found;
    for (Index k = 0; const Limit& limit : limits) {
      found.push_back({limit, -worst[k] * limit.span, kept[k] / std::max(1.0, inside[k])});
      ++k;
    }
    return found;
  }

 private:
  Vector first_excesses(const Scenario& scenario) const {
    const Problem& problem = plant_.problem;
    return values(excesses(problem, state_limits(problem), constants(scenario.start.x), constants(scenario.start.u)));
  }

  /// From a state in `must_settle`, the loop must also keep each limit that it starts inside.
  std::optional<Finding> failed_listed_state(const Scenario& scenario, const Outcome& outcome) const {
    std::string fault = outcome.has_settled ? "" : "does not settle";
    const Vector first = first_excesses(scenario);
    for (Index k = 0; k < first.size() && fault.empty(); ++k)
      if (first[k] <= 0 && outcome.excesses[k] > kLimitTolerance)
        fault = "passes the limit " + state_limits(plant_.problem)[k].name;
    if (fault.empty()) return {};
    std::vector<std::string> numbers;
    for (const double value : scenario.start.x.head(plant_.visible)) numbers.push_back(text("{:g}", value));
    return Finding{Cause::initial_state_fails, "",
                   text("the loop {} from ({}), which is in `must_settle`", fault, join(numbers)),
                   "Widen the inputs' limits, or widen the ranges and the logs to cover the way from there"};
  }

  const Context& context_;
  const Trials& trials_;
  const Plant& plant_;
  ExperimentPlan plan_;
  Matrix states_;
  std::vector<Scenario> scenarios_;
};

/// The geometric mean of the ratios, where both settle.
double cost_ratio(const Vector& costs, const Vector& reference) {
  const Vector logs = costs.cwiseQuotient(reference).array().log();
  const auto both = logs.array().isFinite();
  return std::exp(both.select(logs, 0).sum() / std::max<double>(1, both.count()));
}

/// On any model. The few runs of a rival must lose by more, since chance counts for more there.
std::optional<Finding> worse_than_regulator(const Trials& trials, const Coverage& own, const Coverage& lqr,
                                            double largest_excess) {
  const double loss = std::clamp(largest_excess / 4, kUsualLoss, kLargestLoss);
  const auto is_worse = [&](const Vector& costs, const Vector& reference, double allowance) {
    return excess(costs, reference) > largest_excess + allowance ||
           settled_share(costs) < settled_share(reference) - loss - allowance;
  };
  const auto finding = [&](size_t model, const Vector& costs, const Vector& reference) {
    return Finding{Cause::worse_than_lqr, "",
                   text("the controller is worse than LQR on {}: it costs {:.2f} times as much, and {:.0f}% of the "
                        "initial states settle, against {:.0f}%",
                        trials.models()[model].name, cost_ratio(costs, reference), 100 * settled_share(costs),
                        100 * settled_share(reference)),
                   "Use the default method, a lower degree or narrower ranges, or record more data"};
  };
  if (is_worse(settled_costs(own.best), settled_costs(lqr.best), 0)) return finding(0, own.costs(), lqr.costs());
  for (size_t k = 0; k < own.rivals.size(); ++k)
    if (is_worse(own.rivals[k], lqr.rivals[k], kUsualLoss)) return finding(k + 1, own.rivals[k], lqr.rivals[k]);
  return {};
}

std::optional<Finding> passed_limit(const std::vector<Approach>& approaches) {
  for (const Approach& approach : approaches)
    if (approach.room < -kLimitTolerance * approach.limit.span)
      return Finding{Cause::limit_passed, approach.limit.name,
                     text("the limit {} is passed by {:.3g}, near the set point or as it or the load changes",
                          approach.limit.name, -approach.room),
                     "Move the limit or the set points apart, or widen the inputs' limits"};
  return {};
}

/// By the time that lies midway, on a logarithmic scale, between the loop's fastest and slowest time constants.
std::vector<std::string> describe_effects(const RegulatedPlant& plant) {
  const Problem& problem = plant.problem;
  const double time = std::max(plant.step, 1 / std::sqrt(plant.fastest_rate() * plant.slowest_rate()));
  const Matrix responses = plant.sampled(time).b.topRows(plant.own_states);
  std::vector<std::string> effects;
  for (int j = 0; j < problem.input_count(); ++j) {
    const Vector effect = responses.col(j);
    std::vector<std::string> parts;
    for (int i = 0; i < plant.own_states; ++i)
      if (std::abs(effect[i]) > 0.1 * effect.cwiseAbs().maxCoeff())
        parts.push_back(text("{} {} ({:+.3g})", problem.states[i].name, effect[i] > 0 ? "up" : "down",
                             effect[i] * problem.states[i].box()));
    effects.push_back(parts.empty() ? text("raising {} does nothing at the set point", problem.inputs[j].name)
                                    : text("raising {} by 1 drives {}, in {:.2g} s of acting", problem.inputs[j].name,
                                           join(parts), time));
  }
  return effects;
}

}  // namespace

std::optional<Finding> first_failure(const Trials& trials, const Controller& controller) {
  return first_failure(trials, run_trials(trials, controller));
}

Verdict verify(const Context& context, const RegulatedPlant& design, const Trials& trials, const Controller& controller,
               const Comparison& comparison) {
  const std::vector<std::vector<Outcome>> outcomes = run_trials(trials, controller);
  Verdict verdict{first_failure(trials, outcomes), trials.models().size(), trials.margins()};
  if (verdict.failure) return verdict;

  const Examination examination(context, trials, comparison.seed);
  const Coverage own = examination.cover(controller);
  const Coverage lqr = &controller == &comparison.regulator ? own : examination.cover(comparison.regulator);
  verdict.settled = own.settled();
  verdict.lqr_settled = lqr.settled();
  verdict.cost_ratio = cost_ratio(settled_costs(own.best), settled_costs(lqr.best));
  verdict.initial_states = examination.states();
  verdict.costs = own.costs();
  verdict.lqr_costs = lqr.costs();
  verdict.approaches = examination.approaches(outcomes, own);

  verdict.failure = examination.unsettled_state(own);
  if (!verdict.failure) verdict.failure = passed_limit(verdict.approaches);
  if (!verdict.failure) verdict.failure = worse_than_regulator(trials, own, lqr, comparison.largest_excess);
  if (verdict.failure) return verdict;

  verdict.activity = outcomes[0][0].activity;
  verdict.effects = describe_effects(design);
  return verdict;
}

}  // namespace hjb
