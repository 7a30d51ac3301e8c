#include "hjb/design/contest.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"
#include "hjb/design/policy_iteration.hpp"
#include "hjb/design/refine.hpp"
#include "hjb/design/simulated.hpp"

namespace hjb {
namespace {

constexpr int kPaperIterations = 60, kDirectIterations = 12;

constexpr double kLargestChosen = 400;     // unknowns, at a degree that nobody asked for
constexpr Index kLongestDirect = 200'000;  // rows or samples that an unasked direct method looks at
constexpr Index kSiftingStarts = 128;
constexpr double kClearlyBetter = 1e-4, kWorthwhileGain = 3e-4;  // in log cost

double unknowns_at(const Problem& problem, int degree) {
  const int n = problem.state_count();
  return monomial_count(n + 1, degree) - n - 1 + problem.input_count() * (monomial_count(n + 1, degree - 1) - 1);
}

Index sample_count(const SolveOptions& options, double unknowns) {
  return options.samples > 0 ? options.samples : std::max<Index>(8192, static_cast<Index>(30 * unknowns));
}

/// Equation (17) holds only if the dynamics are affine in the inputs.
bool is_affine(const Plant& plant) {
  Graph graph;
  const Exprs x = graph.inputs(plant.problem.states.size()), u = graph.inputs(plant.problem.inputs.size());
  const auto is_zero = [](Expr curvature) { return curvature.is(0); };
  const Expr mixture = dot(graph.inputs(x.size()), plant.dynamics(x, u));
  return std::ranges::all_of(gradient(mixture, u),
                             [&](Expr slope) { return std::ranges::all_of(gradient(slope, u), is_zero); });
}

class Contest {
 public:
  Contest(const Context& context, const Plant& plant, const Fit* fit, const Trial& trial, const SolveOptions& options)
      : context_(context), plant_(plant), problem_(plant.problem), fit_(fit), trial_(trial), options_(options) {}

  std::vector<Contender> run() {
    const std::string& method = options_.method;
    const bool affine = fit_ != nullptr || is_affine(plant_);
    if (!affine && (method == "paper" || method == "direct"))
      throw InputError(
          text("--method {} needs dynamics that are affine in the inputs: use the default method", method));
    enter({"lqr", lqr_actor(plant_)});
    if (method == "paper") enter(paper());
    if (affine && (method == "direct" || method == "auto")) direct();
    if (method == "rollout" || method == "auto") rollout();
    return std::move(contenders_);
  }

 private:
  void enter(Contender contender) {
    contender.costs = contenders_.empty() ? trial_.lqr_costs() : trial_.costs(contender.actor);
    contender.excess = excess(contender.costs, trial_.lqr_costs());
    contenders_.push_back(std::move(contender));
  }

  Samples simulated(const Approximation& approximation) const {
    const Index unknowns = approximation.unknowns(problem_);
    return simulate_samples(context_.backend, SimulatedSamples(plant_, options_.seed), sample_count(options_, unknowns),
                            unknowns);
  }

  /// A log's windows of `shape`, shortened until most rows are used and there are enough for the unknowns.
  Samples logged(WindowShape shape, const Approximation& approximation) const {
    shape.delay = fit_->shape.delay;
    const int least = shape.even_odd ? 4 : 1;
    if (problem_.solver.window) {
      shape.steps = static_cast<int>(
          std::clamp<double>(std::round(*problem_.solver.window / fit_->data->series().step), least, 1e6));
      return fit_->data->windows(shape);
    }
    for (;; shape.steps = std::max(least, shape.steps * 3 / 8 * 2)) {
      Samples samples = fit_->data->windows(shape);
      if (shape.steps == least ||
          (fit_->data->usable_share(shape) > 0.5 && samples.count >= 3 * approximation.unknowns(problem_)))
        return samples;
    }
  }

  Contender paper() const {
    const Approximation approximation = make_approximation(plant_, options_.degree);
    return iterate_policy(
        context_, problem_, approximation,
        fit_ ? logged({.steps = fit_->shape.steps / 2, .tapered = false}, approximation) : simulated(approximation),
        problem_.solver.weighting == "galerkin" ? Weighting::galerkin : Weighting::least_squares, "paper",
        problem_.solver.max_iterations.value_or(kPaperIterations));
  }

  Contender direct(int degree) const {
    const Approximation approximation = make_approximation(plant_, degree);
    const WindowShape shape = direct_windows(fit_ ? fit_->shape.steps : 0);
    Contender result = iterate_policy(context_, problem_, approximation,
                                      fit_ ? logged(shape, approximation) : simulated(approximation),
                                      fit_ ? Weighting::even_odd : Weighting::relative, "direct",
                                      problem_.solver.max_iterations.value_or(kDirectIterations));
    if (result.converged) return result;
    // An iteration that wanders can still pass through a good policy.
    ClosedLoop loop(context_, plant_, approximation.actor);
    const Matrix starts = draw_starts(problem_, {options_.seed}, kSiftingStarts);
    Vector best;
    for (const Iterate& iterate : result.history)
      if (const Vector costs = loop.costs(iterate.actor, starts); best.size() == 0 || excess(costs, best) < 0)
        best = costs, result.actor.weights = iterate.actor, result.critic->weights = iterate.critic.transpose();
    return result;
  }

  /// At the degree or on the bases that were asked for, or else at each affordable degree.
  void direct() {
    std::vector<int> degrees{options_.degree};
    if (options_.degree == 0 && problem_.basis.critic.empty() && problem_.basis.actor.empty()) {
      degrees = {2};
      for (const int degree : {4, 6})
        if (unknowns_at(problem_, degree) <= (degree == 4 ? kLargestChosen : kLargestChosen / 4))
          degrees.push_back(degree);
    }
    if (options_.method == "auto" && fit_ && fit_->data->series().values.rows() > kLongestDirect) degrees.resize(1);
    for (const int degree : degrees) {
      try {
        enter(direct(degree));
      } catch (const Refusal& refusal) {
        if (options_.method == "direct" && contenders_.size() == 1 && degree == degrees.back()) throw;
        context_.progress.line(text("direct drops out: {}", refusal.what()));
      }
    }
  }

  /// At the degree that was asked for, or else at rising degrees while they pay. A rough fit cannot pay for small
  /// gains.
  void rollout() {
    const double worthwhile = std::max(kWorthwhileGain, fit_ ? std::pow(fit_->evidence.errors.mean(), 2) / 4 : 0);
    Vector previous = trial_.lqr_costs();
    refine(context_, plant_, options_.seed, std::max(0, options_.degree - 1), worthwhile, [&](const Contender& stage) {
      enter(stage);
      const double gain = -excess(contenders_.back().costs, previous);
      previous = contenders_.back().costs;
      return options_.degree > 0 || gain > worthwhile;
    });
  }

  const Context& context_;
  const Plant& plant_;
  const Problem& problem_;
  const Fit* fit_;
  const Trial& trial_;
  const SolveOptions& options_;
  std::vector<Contender> contenders_;
};

}  // namespace

std::vector<Contender> run_methods(const Context& context, const Plant& plant, const Fit* fit, const Trial& trial,
                                   const SolveOptions& options) {
  return Contest(context, plant, fit, trial, options).run();
}

size_t pick(const std::vector<Contender>& contenders, const std::string& method) {
  size_t best = method == "auto" ? 0 : 1;
  for (size_t next = best + 1; next < contenders.size(); ++next)
    if (excess(contenders[next].costs, contenders[best].costs) < -kClearlyBetter) best = next;
  return best;
}

double sample_work(const Problem& problem, const SolveOptions& options) {
  if (options.method == "rollout") return 0;
  const auto size = [&](const TermList& given, double otherwise) {
    return given.empty() ? otherwise : static_cast<double>(make_basis(problem, given).size());
  };
  const double unknowns = options.degree > 0
                              ? unknowns_at(problem, options.degree)
                              : size(problem.basis.critic, std::min(kLargestChosen, unknowns_at(problem, 4))) +
                                    problem.input_count() * size(problem.basis.actor, 0);
  return 5 * static_cast<double>(sample_count(options, unknowns)) * unknowns * unknowns / 2;
}

}  // namespace hjb
