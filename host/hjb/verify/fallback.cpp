#include "hjb/verify/fallback.hpp"

#include "hjb/base/text.hpp"
#include "hjb/control/controller.hpp"
#include "hjb/design/kalman.hpp"

namespace hjb {
namespace {

constexpr double kCautions[] = {1, 4, 16, 100, 1e3, 1e4}, kMostSimplifiedCaution = 4;
// A limit that is passed, by noise or on any model, is aimed so many times as far inside in the next round.
constexpr int kBackoffRounds = 4;
constexpr double kBackoffGrowth = 1.3;
// In log cost over the regulator's: for an actor that may give way to it, and for one that was asked for.
constexpr double kNoWorse = 0.01, kNotFarWorse = 0.2;

StaticLaw law_of(const Plant& plant, const Expansion& actor, const Governor& governor = {}) {
  return {actor, {plant.rest.head(plant.visible), plant.problem.trim()}, governor};
}

/// Logs cannot show feedback that is faster than their rows, so it is checked at their step.
double checked_period(const Models& models, double period) { return period > 0 ? period : models.log_step; }

/// Makes controllers that rest on `plant`, and verifies them on all the models.
class Designer {
 public:
  Designer(const Context& context, const Models& models, const Plant& plant, const DesignOptions& options)
      : context_(context), models_(models), plant_(plant), options_(options) {}

  Trials trials_for(const RegulatedPlant& regulated, bool has_estimator, bool is_reduced) const {
    const double period = checked_period(models_, options_.period);
    return {regulated,     models_.trials, period,
            options_.step, has_estimator,  required_margins(models_.plant(), period, is_reduced)};
  }

  Controller controller_for(const Expansion& actor, const Governor& governor,
                            const std::optional<Estimator>& estimator) const {
    if (estimator) return make_controller(plant_, actor, governor, *estimator, options_.period);
    return make_controller(models_.problem, law_of(plant_, actor, governor), checked_period(models_, options_.period));
  }

  /// `regulated` has the actor's own time scales, and `baseline` the user's weights.
  Design attempt(const RegulatedPlant& baseline, const RegulatedPlant& regulated, const Expansion& actor,
                 double caution, bool is_reduced) const {
    Design design{actor, caution, {}, design_governor(regulated)};
    const Trials& trials = design.trials.emplace(trials_for(regulated, options_.period > 0, is_reduced));
    const double largest_excess = caution > 0 ? kInfinity : options_.may_fall_back ? kNoWorse : kNotFarWorse;
    for (int round = 0; round < kBackoffRounds; ++round) {
      if (options_.period > 0)
        design.estimator = tune_estimator(trials, models_.structures, plant_, regulated, actor, design.governor,
                                          options_.period, context_.progress);
      design.controller = controller_for(actor, design.governor, design.estimator);
      Governor of_baseline = design_governor(baseline);
      of_baseline.backoffs = design.governor.backoffs;
      design.regulator = controller_for(lqr_actor(baseline), of_baseline, design.estimator);
      design.verdict = verify(context_, baseline, trials, design.controller,
                              {caution == 1 ? design.controller : design.regulator, largest_excess, options_.seed});
      if (design.verdict.passed() || design.verdict.failure->cause != Cause::limit_passed) break;
      for (Index k = 0; const Approach& approach : design.verdict.approaches)
        design.governor.backoffs[k++] += kBackoffGrowth * std::max(0.0, -approach.room / approach.limit.span);
    }
    if (design.verdict.passed())
      add_margins(design);
    else
      context_.progress.line("a controller failed: " + design.verdict.failure->what);
    return design;
  }

  Design attempt_regulator(const RegulatedPlant& baseline, double caution, bool is_reduced) const {
    const RegulatedPlant gentler = regulate(plant_, options_.period, caution);
    return attempt(baseline, gentler, lqr_actor(gentler), caution, is_reduced);
  }

  /// The boldest regulator that passes is at the edge of what the models allow, and so may lean on them far from the
  /// logs. This is the first from `design` on that passes and does not, or else `design`.
  Design kept_near_ranges(const RegulatedPlant& baseline, Design design, bool is_reduced) const {
    if (!plant_.is_fitted || moves_near_ranges(design)) return design;
    for (const double caution : kCautions) {
      if (caution <= design.caution) continue;
      Design gentler = attempt_regulator(baseline, caution, is_reduced);
      if (gentler.verdict.passed() && moves_near_ranges(gentler)) return gentler;
    }
    return design;
  }

  /// On the best model, with the steep terms of neither that nor the estimator's.
  void add_margins(Design& design) const {
    const Controller smooth = design.estimator
                                  ? make_controller(without_steep_terms(plant_), design.actor, design.governor,
                                                    *design.estimator, design.controller.period)
                                  : design.controller;
    design.verdict.margins = measure_margins(without_steep_terms(models_.plant()), smooth, design.trials->plan());
  }

 private:
  /// Whether changes of set point keep the best model as near its ranges as a polynomial model must stay.
  bool moves_near_ranges(const Design& design) const {
    constexpr double kReach = 2;  // in scales
    Trial trial = design.trials->models()[0];
    trial.plant.reach = kReach;
    std::erase_if(trial.scenarios, [](const Scenario& scenario) {
      return !scenario.is_nominal() || scenario.kind != Scenario::Kind::setpoint_change;
    });
    return trial.scenarios.empty() || std::ranges::all_of(run_experiment(context_, trial.plant, design.controller,
                                                                         trial.scenarios, design.trials->plan()),
                                                          &Outcome::has_settled);
  }

  const Context& context_;
  const Models& models_;
  const Plant& plant_;
  const DesignOptions& options_;
};

/// The regulator of the simpler model, if there is one and it passes.
std::optional<Design> simplified(const Context& context, const Models& models, const DesignOptions& options,
                                 double caution, bool is_reduced) try {
  if (!models.simpler) return {};
  const Plant plant = fitted_plant(models.problem, *models.simpler);
  examine_setpoints(models.problem, plant);
  const RegulatedPlant gentler = regulate(plant, options.period, caution);
  Design design = Designer(context, models, plant, options)
                      .attempt(regulate(plant, options.period), gentler, lqr_actor(gentler), caution, is_reduced);
  design.is_simplified = true;
  return design.verdict.passed() ? std::optional(std::move(design)) : std::nullopt;
} catch (const FailedCheck&) {  // that model cannot hold the set point, or be stabilised
  return {};
}

void explain_fallback(Design& design, const Finding& first, bool is_reduced) {
  std::vector<std::string>& cautions = design.verdict.cautions;
  const bool lacks_data = first.cause == Cause::uncertain_model || first.cause == Cause::worse_than_lqr;
  if (design.caution > 0)
    cautions.push_back(
        text("this is {}{}, after the first choice failed ({}). {}",
             design.caution == 1 ? "LQR" : text("LQR for {:g} times the inputs' weights", design.caution),
             design.is_simplified ? " on a simpler model" : "", first.what,
             lacks_data ? "A longer log with larger steps would buy more"
                        : "Faster sampling or less dead time would buy more"));
  if (is_reduced)
    cautions.emplace_back(
        "the plant is so unstable that no controller was found with the usual margins, so smaller ones were asked for");
}

}  // namespace

Design design_controller(const Context& context, const Models& models, const RegulatedPlant& regulated,
                         const Expansion& actor, bool is_regulator, const DesignOptions& options) {
  const Designer designer(context, models, models.plant(), options);
  const bool is_unstable = open_loop_growth(models.plant()) > 0.01 * regulated.slowest_rate();
  std::optional<Design> first;
  for (const bool is_reduced : {false, true}) {
    if (is_reduced && !(is_unstable && first->verdict.failure->cause == Cause::no_margin)) break;
    Design design = designer.attempt(regulated, regulated, actor, is_regulator ? 1 : 0, is_reduced);
    if (!first) first = design;
    for (const double caution : kCautions) {
      if (design.verdict.passed() || !options.may_fall_back) break;
      if (caution > 1 || !is_regulator) design = designer.attempt_regulator(regulated, caution, is_reduced);
      if (design.verdict.passed() || caution > kMostSimplifiedCaution) continue;
      if (std::optional<Design> simple = simplified(context, models, options, caution, is_reduced))
        design = std::move(*simple);
    }
    if (!design.verdict.passed()) continue;
    if (design.caution > 1) design = designer.kept_near_ranges(regulated, std::move(design), is_reduced);
    if (first->verdict.failure) explain_fallback(design, *first->verdict.failure, is_reduced);
    return design;
  }
  return std::move(*first);
}

Design examine_policy(const Context& context, const Models& models, const RegulatedPlant& regulated,
                      const Policy& policy, const DesignOptions& options) {
  const Designer designer(context, models, models.plant(), options);
  Design design{policy.actor, 0, policy.estimator, policy.governor, make_controller(policy)};
  design.controller.period = checked_period(models, policy.period);
  const Expansion lqr = lqr_actor(regulated);
  const Governor governor = design_governor(regulated);
  for (const bool is_reduced : {false, true}) {
    const Trials& trials =
        design.trials.emplace(designer.trials_for(regulated, policy.estimator.has_value(), is_reduced));
    std::optional<Estimator> estimator;
    if (options.period > 0)
      estimator = tune_estimator(trials, 1, models.plant(), regulated, lqr, governor, options.period, context.progress);
    design.regulator = designer.controller_for(lqr, governor, estimator);
    design.verdict =
        verify(context, regulated, trials, design.controller, {design.regulator, kNotFarWorse, options.seed});
    if (design.verdict.passed() || design.verdict.failure->cause != Cause::no_margin ||
        !(open_loop_growth(models.plant()) > 0))
      break;
  }
  if (design.verdict.passed())
    Designer(context, models, policy.estimator ? plant_of(policy) : models.plant(), options).add_margins(design);
  return design;
}

std::optional<StaticLaw> find_static_law(const Models& models, const RegulatedPlant& regulated, const Design& design,
                                         const Identification* identification, const DesignOptions& options) {
  const Plant plant = design.is_simplified ? fitted_plant(models.problem, *models.simpler) : models.plant();
  if (options.period == 0) return law_of(plant, design.actor, design.governor);

  std::vector<StaticLaw> laws;
  if (plant.step == 0) {
    laws.push_back(law_of(plant, design.actor, design.governor));
  } else if (design.governor.responses.empty()) {
    if (identification != nullptr && identification->sparse) {
      const Plant continuous = fitted_plant(models.problem, identification->sparse->model);
      try {
        laws.push_back(law_of(continuous, lqr_actor(regulate(continuous))));
      } catch (const FailedCheck&) {  // NOLINT(bugprone-empty-catch): the design's own law is tried next
      }
    }
    const Matrix gain = linear_gain(plant.problem, design.actor) * plant.problem.box().cwiseInverse().asDiagonal();
    laws.push_back(law_of(plant, {make_basis(models.problem, {{1}}), gain.leftCols(plant.visible)}));
  }

  Models nominal = models;
  for (Trial& trial : nominal.trials)
    for (State& state : trial.plant.problem.states) state.track.reset();
  const Trials trials(regulated, nominal.trials, options.period, options.step, false, {});
  for (const StaticLaw& law : laws)
    if (!first_failure(trials, make_controller(models.problem, law, options.period))) return law;
  return {};
}

}  // namespace hjb
