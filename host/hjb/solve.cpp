#include "hjb/solve.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/limits.hpp"
#include "hjb/base/stopwatch.hpp"
#include "hjb/base/text.hpp"
#include "hjb/base/version.hpp"
#include "hjb/design/contest.hpp"
#include "hjb/design/critic.hpp"

namespace hjb {
namespace {

constexpr double kPolynomialReach = 2, kLinearReach = 10;  // in boxes: a polynomial soon goes wild outside its data
constexpr Index kShownRows = 4000;

void validate(const Problem& problem, const SolveOptions& options, bool has_logs) {
  const std::vector<std::string> methods{"auto", "direct", "paper", "rollout"};
  if (std::ranges::count(methods, options.method) == 0)
    throw InputError(text("unknown method '{}'; {}", options.method, suggestion(options.method, methods)));
  if (options.degree != 0 && (options.degree < 2 || options.degree > limits::kDegree))
    throw InputError(text("the degree must lie between 2 and {}, not {}", limits::kDegree, options.degree));
  if (options.degree > 0)
    make_basis(problem, degrees_from(2, options.degree));  // refuses an oversized one before any work
  if (options.samples < 0) throw InputError("the number of samples must be positive");
  if (options.samples > 0 && has_logs)
    throw InputError("--samples simulates the declared plant, so it cannot be used with logs");
}

/// Fills in the plant, and the fit if there are logs.
void find_plant(const Context& context, const Problem& problem, const std::vector<LogSource>& logs,
                Solution& solution) {
  if (logs.empty()) {
    solution.plant = declared_plant(problem);
    return;
  }
  Log log = read_logs(problem, logs);
  solution.policy.origin.logs = log.names;
  solution.policy.origin.samples = log.readings();
  const Fit& fit = solution.fit.emplace(fit_model(context, problem, std::move(log)));
  context.progress.line("fitted " + fit.notes.back());
  const Matrix& rows = fit.data->series().values;
  solution.logged_states =
      rows(Eigen::seq(0, Eigen::last, 1 + rows.rows() / kShownRows), Eigen::seqN(0, problem.state_count()));

  // A fault of the logs explains more than the faults of the model that follow from it.
  const std::string doubt = doubt_about_fit(fit);
  try {
    for (const Input& input : fit.problem.inputs)
      if (!(input.range.low < *input.trim && *input.trim < input.range.high))
        throw Refusal(
            text("holding the set point needs {} = {:.4g}, which is not inside its limits. Move the set point",
                 input.name, *input.trim));
    solution.plant = make_plant(fit.problem, frictionless(fit.problem, fit.model),
                                fit.model.smooth.basis.degree() > 1 ? kPolynomialReach : kLinearReach);
  } catch (const Refusal&) {
    if (doubt.empty()) throw;
    throw Refusal(doubt);
  }
}

void conclude(Solution& solution, const Backend& backend, const Stopwatch& stopwatch) {
  solution.hardware = text("{}: {}", backend.name(), backend.description());
  solution.policy.rejection = solution.verdict.refusal;
  if (solution.fit) solution.fit->data.reset();
  solution.seconds = stopwatch.seconds();
}

}  // namespace

Solution attempt(const Problem& problem, const std::vector<LogSource>& logs, const SolveOptions& options) {
  const Stopwatch stopwatch;
  validate(problem, options, !logs.empty());
  const auto backend = choose_backend(options.hardware, logs.empty() ? sample_work(problem, options) : 0);
  const Context context{*backend, options.progress};
  Solution solution;
  find_plant(context, problem, logs, solution);
  const Plant& plant = *solution.plant;
  const Fit* fit = solution.fit ? &*solution.fit : nullptr;

  const Trial trial(context, plant, options.seed);
  solution.contenders = run_methods(context, plant, fit, trial, options);
  solution.winner = pick(solution.contenders, options.method);
  const Contender& winner = solution.contenders[solution.winner];
  solution.verdict = trial.verdict(winner.actor, winner.costs, fit);

  if (solution.verdict.passed() && !winner.converged && winner.excess > 0)
    solution.verdict.refusal =
        "the iteration did not converge, and the controller is worse than LQR. Use the default method or a lower "
        "degree, or record more data";

  Policy& policy = solution.policy;
  policy.problem = plant.problem;
  policy.actor = winner.actor;
  policy.critic =
      winner.critic ? *winner.critic : fit_critic(context, plant, winner.actor, options.seed, options.degree);
  if (fit) policy.model = fit->model, policy.derived_rates = fit->derived_rates;
  policy.origin = {kVersion,
                   winner.method,
                   backend->name(),
                   options.seed,
                   policy.origin.logs,
                   fit ? policy.origin.samples : winner.samples,
                   static_cast<int>(winner.history.size())};
  conclude(solution, *backend, stopwatch);
  return solution;
}

Solution solve(const Problem& problem, const std::vector<LogSource>& logs, const SolveOptions& options) {
  Solution solution = attempt(problem, logs, options);
  if (!solution.verdict.passed()) throw Refusal(solution.verdict.refusal);
  return solution;
}

Solution check(const Problem& problem, const Policy& policy, const std::vector<LogSource>& logs,
               const SolveOptions& options) {
  const Stopwatch stopwatch;
  const auto backend = choose_backend(options.hardware, 0);
  const Context context{*backend, options.progress};
  Solution solution;
  find_plant(context, under_policy(problem, policy), logs, solution);
  const Trial trial(context, *solution.plant, options.seed);
  solution.verdict = trial.verdict(policy.actor, trial.costs(policy.actor), solution.fit ? &*solution.fit : nullptr);
  solution.policy = policy;
  conclude(solution, *backend, stopwatch);
  return solution;
}

}  // namespace hjb
