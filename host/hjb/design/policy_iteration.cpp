#include "hjb/design/policy_iteration.hpp"

#include <utility>

#include "hjb/base/finding.hpp"
#include "hjb/base/limits.hpp"
#include "hjb/base/text.hpp"
#include "hjb/design/training_loop.hpp"

namespace hjb {
namespace {

constexpr int kDefaultDegree = 4;
constexpr Index kRungRatio = 16, kSamplesPerUnknown = 100;
// The paper's tolerance is on the weights, whose size depends on units, and rounding can keep it out of reach. These
// are on their relative effect: for the last rung, and for lower ones, whose answers differ by about that much anyway.
constexpr double kFineTolerance = 1e-8, kRoughTolerance = 1e-3;

// A large job keeps its matrix while the weights' steps are small and shrink, and forms only the residual again. That
// is the chord method: it has the same fixed point, for a fraction of the work.
constexpr double kSmallStep = 0.01, kSlowestShrinking = 0.6;

/// The copies of the system that forming and solving it hold at once, and a panel of rows.
double workspace_bytes(Index unknowns) {
  return sizeof(double) * static_cast<double>(unknowns) * (7.0 * unknowns + 1024);
}

void require_room(const Backend& backend, Index unknowns) {
  if (workspace_bytes(unknowns) > backend.free_bytes())
    throw MachineError(text("a system of {} unknowns needs {} of memory, and {} is free: lower the degree", unknowns,
                            bytes_in_words(workspace_bytes(unknowns)), bytes_in_words(backend.free_bytes())));
}

/// Rising sample counts, each to be iterated on until the weights settle. A log's first windows are no fair sample of
/// it.
std::vector<Index> ladder(const Samples& samples, Index unknowns) {
  std::vector<Index> counts{samples.count};
  while (!std::holds_alternative<Windows>(samples.source) &&
         counts.front() / kRungRatio >= kSamplesPerUnknown * unknowns)
    counts.insert(counts.begin(), counts.front() / kRungRatio);
  return counts;
}

}  // namespace

Approximation make_approximation(const RegulatedPlant& plant, int degree) {
  const Problem& problem = plant.problem;
  const auto basis = [&](const TermList& given, int lowest, int below_critic) {
    return make_basis(problem, degree == 0 && !given.empty()
                                   ? given
                                   : degrees_from(lowest, (degree > 0 ? degree : kDefaultDegree) - below_critic));
  };
  Approximation approximation{basis(problem.basis.critic, 2, 0), basis(problem.basis.actor, 1, 1)};
  if (approximation.unknowns(problem) > limits::kUnknowns)
    throw InputError(text("these bases have {} unknown weights, and the limit is {}: lower the degree",
                          approximation.unknowns(problem), limits::kUnknowns));
  approximation.initial_policy = [problem, lqr = lqr_actor(plant)](const Exprs& x) {
    const Symbols names = symbols(problem, x);
    Exprs v;
    for (const std::string& formula : problem.solver.initial_policy) v.push_back(parse(formula, names));
    return v.empty() ? lqr(names) : v;
  };
  return approximation;
}

Samples simulate_samples(Backend& backend, const SimulatedSamples& simulated, Index count, Index unknowns) {
  return simulated.draw(backend, count, backend.table_budget() - workspace_bytes(unknowns));
}

TrainedActor iterate_policy(const Context& context, const Problem& problem, const Approximation& approximation,
                            const Samples& samples, Weighting weighting, const std::string& method,
                            int max_iterations) {
  const Index unknowns = approximation.unknowns(problem), critic_size = approximation.critic.size();
  if (samples.count < unknowns)
    throw FailedCheck({Cause::too_few_rows, "",
                       text("too few samples: {} cannot determine {} weights", samples.count, unknowns),
                       "Record more rows, or lower the degree"});
  require_room(context.backend, unknowns);
  TrainedActor result{method};
  BellmanSystem system(context, problem, approximation, samples, weighting);
  Vector theta;

  for (const Index count : ladder(samples, unknowns)) {
    const double relative_tolerance = count == samples.count ? kFineTolerance : kRoughTolerance;
    Matrix matrix;
    double effect = kInfinity;
    bool keeps_matrix = false;
    result.converged = false;
    for (int iteration = 0; iteration < max_iterations && !result.converged; ++iteration) {
      if (keeps_matrix) {
        matrix.col(unknowns) = system.residual(theta, count);
      } else {
        matrix = system.form(theta, count);
      }
      const Vector step = system.solve(matrix);
      theta = theta.size() > 0 ? Vector(theta + step) : step;
      const Vector scale = matrix.diagonal().cwiseAbs().cwiseSqrt();
      const double change = step.norm();
      const double last_effect = effect;
      effect = scale.cwiseProduct(step).norm() / scale.cwiseProduct(theta).norm();
      result.converged =
          change <= problem.solver.tolerance * std::min(1.0, theta.norm()) || effect <= relative_tolerance;
      keeps_matrix = system.is_large(samples.count) && effect < std::min(kSmallStep, kSlowestShrinking * last_effect);

      result.history.push_back({theta.tail(unknowns - critic_size)
                                    .reshaped<Eigen::RowMajor>(problem.input_count(), approximation.actor.size()),
                                theta.head(critic_size), change});
      context.progress.line(text("{}, degree {}, iteration {}: {} samples, the weights moved by {:.3g}", method,
                                 approximation.critic.degree(), result.history.size(), count, change));
    }
  }
  result.samples = samples.count;
  result.actor = {approximation.actor, result.history.back().actor};
  result.critic = {approximation.critic, result.history.back().critic.transpose()};
  return result;
}

}  // namespace hjb
