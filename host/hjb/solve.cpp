#include "hjb/solve.hpp"

#include <omp.h>

#include "hjb/base/limits.hpp"
#include "hjb/base/stopwatch.hpp"
#include "hjb/base/text.hpp"
#include "hjb/base/version.hpp"
#include "hjb/design/critic.hpp"
#include "hjb/verify/fallback.hpp"

namespace hjb {
namespace {

void validate(const Problem& problem, const SolveOptions& options, bool has_logs) {
  if (std::ranges::count(kTrainingMethods, options.method) == 0)
    throw InputError(text("unknown method '{}'; {}", options.method, suggestion(options.method, kTrainingMethods)));
  if (options.degree != 0 && (options.degree < 2 || options.degree > limits::kDegree))
    throw InputError(text("the degree must lie between 2 and {}, not {}", limits::kDegree, options.degree));
  if (options.degree > 0)
    make_basis(problem, degrees_from(2, options.degree));  // refuses an oversized one before any work
  if (options.samples < 0) throw InputError("the number of samples must be positive");
  if (options.samples > 0 && has_logs)
    throw InputError("--samples simulates the declared plant, so it cannot be used with logs");
}

/// One call's back end and clock. While it lives, the CPU's own loops keep to the number of threads asked for.
class Job {
 public:
  Job(const SolveOptions& options, double work)
      : backend_(choose_backend(options.hardware, work)), context{*backend_, options.progress} {
    if (options.hardware.threads > 0) omp_set_num_threads(options.hardware.threads);
  }
  ~Job() { omp_set_num_threads(threads_before_); }
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  void conclude(Solution& solution, Design design, const std::vector<std::string>& cautions) const {
    solution.verdict = std::move(design.verdict);
    solution.trials = std::move(design.trials);
    solution.controller = std::move(design.controller);
    solution.regulator = std::move(design.regulator);
    std::vector<std::string>& all = solution.verdict.cautions;
    all.insert(all.end(), cautions.begin(), cautions.end());
    if (const auto& unseen = solution.design->unseen; !unseen.empty())
      all.push_back(
          text("the cost cannot see a motion that would never die away, so a small cost was put on {}", join(unseen)));
    if (auto& found = solution.identification) {
      all.insert(all.end(), found->extrapolations.begin(), found->extrapolations.end());
      if (found->sparse) found->sparse->data.reset();
    }
    solution.policy.rejection = solution.verdict.refusal();
    solution.hardware = text("{}: {}", backend_->name(), backend_->description());
    solution.seconds = stopwatch_.seconds();
  }

 private:
  Stopwatch stopwatch_;
  int threads_before_ = omp_get_max_threads();
  std::unique_ptr<Backend> backend_;

 public:
  const Context context;
};

Models find_models(const Context& context, const Problem& problem, const std::vector<LogSource>& logs,
                   bool needs_own_states, Solution& solution) {
  if (logs.empty()) return declared_models(problem);
  return fitted_models(solution.identification.emplace(identify(context, problem, logs)), needs_own_states);
}

/// A method that was asked for has no fall-back.
void refuse_a_failed_iteration(const TrainedActor& trained, Design& design) {
  if (design.verdict.passed() && design.caution == 0 && !trained.converged && trained.excess > 0)
    design.verdict.failure = {Cause::worse_than_lqr, "",
                              "the iteration did not converge, and the controller is worse than LQR",
                              "Use the default method or a lower degree, or record more data"};
}

Origin origin_of(const Design& design, const TrainedActor& trained, const Identification* found, std::string backend,
                 std::uint64_t seed) {
  Origin origin{kVersion, "lqr", std::move(backend), seed, {}, trained.samples};
  if (design.caution == 0) {
    origin.method = trained.method;
    origin.iterations = static_cast<int>(trained.history.size());
  }
  if (found) {
    origin.logs = found->logs;
    origin.samples = found->rows;
  }
  return origin;
}

std::string actor_in_words(const Design& design, const TrainedActor& trained) {
  if (design.caution == 0) return label(trained);
  return design.caution == 1 ? "LQR" : text("LQR for {:g} times the inputs' weights", design.caution);
}

}  // namespace

Solution attempt(const Problem& problem, const std::vector<LogSource>& logs, const SolveOptions& options) {
  validate(problem, options, !logs.empty());
  const std::optional<double> stated = options.period ? options.period : problem.controller.period;
  if (stated || logs.empty()) require_period(problem, stated.value_or(0));
  const TrainingOptions training{options.method, options.degree, options.samples, options.seed};
  const Job job(options, logs.empty() ? sample_work(problem, training) : 0);
  const Context& context = job.context;
  Solution solution;

  // Identify.
  const Models models = find_models(context, problem, logs, training.is_off_policy() || stated == 0, solution);
  const Identification* found = solution.identification ? &*solution.identification : nullptr;
  const std::vector<std::string> cautions = examine_setpoints(problem, models.plant());
  const double period = stated.value_or(models.log_step);

  // Design.
  const RegulatedPlant& regulated = solution.design.emplace(regulate(models.plant(), period));
  solution.selection =
      train_actors(context, regulated, found && regulated.step == 0 ? &*found->sparse : nullptr, training);
  const TrainedActor& trained = solution.selection.best();

  // Verify, and fall back.
  const DesignOptions designing{period, solution.selection.step, options.seed, options.method == "auto"};
  Design design = design_controller(context, models, regulated, trained.actor, trained.method == "lqr", designing);
  refuse_a_failed_iteration(trained, design);
  if (design.is_simplified) solution.design = regulate(fitted_plant(models.problem, *models.simpler), period);

  // Gather the policy.
  solution.chosen = actor_in_words(design, trained);
  Policy& policy = solution.policy;
  policy.problem = models.problem;
  policy.model = design.is_simplified ? models.simpler : models.best;
  policy.period = period;
  policy.actor = design.actor;
  const bool has_critic = design.caution == 0 && trained.critic;
  policy.critic =
      has_critic ? *trained.critic : fit_critic(context, regulated, design.actor, options.seed, options.degree);
  policy.estimator = design.estimator;
  if (design.estimator) policy.governor = design.governor;
  policy.law = find_static_law(models, regulated, design, found, designing);
  policy.origin = origin_of(design, trained, found, context.backend.name(), options.seed);
  job.conclude(solution, std::move(design), cautions);
  return solution;
}

Solution solve(const Problem& problem, const std::vector<LogSource>& logs, const SolveOptions& options) {
  Solution solution = attempt(problem, logs, options);
  if (solution.verdict.failure) throw FailedCheck(*solution.verdict.failure);
  return solution;
}

Solution check(const Problem& problem, const Policy& policy, const std::vector<LogSource>& logs,
               const SolveOptions& options) {
  const Job job(options, 0);
  Solution solution{policy};
  Problem driven = under_policy(problem, policy);
  if (logs.empty())  // declared dynamics have trims of their own
    for (size_t j = 0; Input& input : driven.inputs) input.trim = problem.inputs[j++].trim;
  const Models models = find_models(job.context, driven, logs, policy.period == 0, solution);
  const std::vector<std::string> cautions = examine_setpoints(problem, models.plant());
  const RegulatedPlant& regulated = solution.design.emplace(regulate(models.plant(), policy.period));
  const DesignOptions designing{policy.period, integration_step(job.context, regulated, options.seed), options.seed};
  job.conclude(solution, examine_policy(job.context, models, regulated, policy, designing), cautions);
  return solution;
}

Identification fit(const Problem& problem, const std::vector<LogSource>& logs, const SolveOptions& options) {
  const Job job(options, 0);
  Identification found = identify(job.context, problem, logs);
  if (found.sparse) found.sparse->data.reset();
  return found;
}

}  // namespace hjb
