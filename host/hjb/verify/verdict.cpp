#include "hjb/verify/verdict.hpp"

#include "hjb/base/linalg.hpp"
#include "hjb/base/text.hpp"

namespace hjb {
namespace {

// What a fit must show.
constexpr double kLargestError = 0.35;           // held out, of a state's rms rate
constexpr double kLargestSimplifiedError = 0.5;  // where terms that were left out as unsafe explain the rest
constexpr double kLeastInputGain = 1.15;         // in that error, when an input is left out
constexpr double kLeastInputShare = 0.2;         // of an input's spread, that is not feedback
constexpr double kClearInputGain = 2.5, kLeastClearShare = 0.05;
constexpr double kFarthestSetpoint = 3;  // in standard deviations of the data

// What a controller must show.
constexpr Index kStarts = 1024, kNearStarts = 64;
constexpr double kStepsPerRate = 4;     // finer than the refinement's, whose integration errors an actor could exploit
constexpr double kNear = 0.05;          // of the ranges
constexpr double kLargestExcess = 0.2;  // over the regulator
constexpr double kLargestLoss = 0.04, kLargestNearRatio = 1.5;
constexpr double kNoticeableOffset = 0.005, kLargestCertainOffset = 0.02, kLargestOffset = 0.25;  // in boxes
constexpr size_t kUnstableRefits = 2;
constexpr double kLargestRefitCost = 1.5;  // over a refit's own regulator

constexpr const char* kRecordMore =
    "Record a longer log with a stronger probing signal on every input, and less noise if you can";

/// Whether the loop is stable when the input is computed once a step and acts `delay` steps later.
bool is_stable_when_sampled(const Linear& linear, const Matrix& gain, double step, int delay) {
  // A long delay is checked at a coarser step, which keeps the matrix small.
  const Index n = linear.a.rows(), m = linear.b.cols(), lags = std::min(delay, 16);
  Matrix joint = Matrix::Zero(n + m, n + m);
  joint.topRows(n) << linear.a, linear.b;
  joint = exponential(joint * step * delay / lags);
  Matrix loop = Matrix::Zero(n + lags * m, n + lags * m);  // on z, then the pending inputs from oldest to newest
  loop.topLeftCorner(n, n + m) = joint.topRows(n);
  loop.block(n, n + m, (lags - 1) * m, (lags - 1) * m).setIdentity();
  loop.bottomLeftCorner(m, n) = gain;
  return eigenvalues(loop).cwiseAbs().maxCoeff() < 1;
}

/// Why a gain that works on the fitted model may not work on the plant.
std::string doubt_about_refits(const Plant& plant, const Fit& fit, const Matrix& gain) {
  const Problem& problem = plant.problem;
  const auto linearised = [&](const Model& model) { return linearise(problem, frictionless(problem, model)); };
  const size_t unstable = std::ranges::count_if(fit.evidence.resampled, [&](const Model& model) {
    const Linear linear = linearised(model);
    return growth_rate(linear.a + linear.b * gain) >= 0;
  });
  if (unstable > kUnstableRefits)
    return text(
        "the logs leave the plant too uncertain, or it cannot be stabilised: the controller is unstable on {} of {} "
        "refits "
        "to parts of them. {}",
        unstable, fit.evidence.resampled.size(), kRecordMore);
  for (const Model& model : fit.evidence.rewindowed) {
    const Linear linear = linearised(model);
    const std::optional<Matrix> cost = cost_of_gain(problem, linear, gain),
                                own = cost_of_gain(problem, plant.linear, gain);
    const std::optional<Lqr> best = design_lqr(problem, linear);
    if (!cost || !best || !own ||
        cost->trace() / best->p.trace() > kLargestRefitCost * own->trace() / plant.lqr.p.trace())
      return text(
          "the fit depends too much on the window's length, as it does when a state is missing from the problem or the "
          "noise is heavy. {}",
          kRecordMore);
  }
  return "";
}

std::string doubt_about_delay(const Plant& plant, const Fit& fit, const Matrix& gain) {
  const int delay = std::max(0, fit.shape.delay);
  if (is_stable_when_sampled(plant.linear, gain, fit.derived_rates.period, delay + 1)) return "";
  return text(
      "the controller is too fast for the logs' step of {:.3g} s and delay of {} rows, or the plant cannot be "
      "stabilised: one "
      "more row of delay makes it unstable. Raise the inputs' weights, or record and control at a higher rate",
      fit.derived_rates.period, delay);
}

/// Rollouts leave out the fitted constant and friction. This finds where those can bring the plant to rest.
void judge_rest(const Plant& plant, const Fit& fit, const Matrix& gain, Verdict& verdict) {
  const Problem& problem = plant.problem;
  const auto judge = [&](const Matrix& pushes, double limit, const char* cause, const char* mend) {
    if (pushes.cols() == 0) return;
    const Matrix rests =
        solve_least_squares(plant.linear.a + plant.linear.b * gain, problem.box().cwiseInverse().asDiagonal() * pushes);
    Index worst = 0;
    const double boxes = rests.cwiseAbs().rowwise().sum().maxCoeff(&worst);
    const std::string finding =
        text("{} may come to rest {:.3g} from its set point", problem.states[worst].name, boxes * problem.box()[worst]);
    if (boxes > kNoticeableOffset) verdict.cautions.push_back(text("{}: {}", cause, finding));
    if (boxes > limit && verdict.passed()) verdict.refusal = text("{}: {}. {}", cause, finding, mend);
  };
  // A rough fit has a rough constant.
  judge(fit.evidence.offset, std::clamp(2 * fit.evidence.errors.maxCoeff(), kLargestCertainOffset, kLargestOffset),
        "the set point is not an equilibrium at these trims",
        "Correct the set point, or leave out the trims to have them found");
  judge(fit.model.friction.weights, kLargestOffset, "friction can hold the plant",
        "Raise that state's cost, or lower the inputs' weights");
}

Vector fly(const Context& context, const Plant& plant, const Expansion& actor, Matrix starts) {
  starts.conservativeResizeLike(Matrix::Zero(starts.rows(), plant.problem.state_count()));  // any lags start empty
  ClosedLoop loop(context, plant, actor.basis, kStepsPerRate);
  loop.calibrate(actor.weights, starts);
  return loop.costs(actor.weights, starts);
}

/// The costs of a controller and of the regulator from the same starts.
struct Race {
  Vector costs, lqr;

  /// The geometric mean of their ratio, where both settle.
  double ratio() const {
    const Vector logs = costs.cwiseQuotient(lqr).array().log();
    const auto both = logs.array().isFinite();
    return std::exp(both.select(logs, 0).sum() / std::max<double>(1, both.count()));
  }

  /// The share of the starts from which only the regulator settles, or it does at under half the cost.
  double lost() const { return (costs.array() > 2 * lqr.array()).cast<double>().mean(); }
};

std::string doubt_about_runs(const Race& whole, const Race& near, bool is_stable) {
  const char* const mend = "Use the default method, a lower degree or narrower ranges, or record more data";
  const double settled = settled_share(near.costs);
  if (settled < 1 && settled_share(near.lqr) < 1)
    return text(
        "the plant cannot be stabilised within the inputs' limits: only {:.0f}% of the starts near the set point "
        "settle. Check "
        "that an input acts on every unstable motion, widen the limits or narrow the ranges",
        100 * settled);
  if (!is_stable) return text("the controller fails near the set point, where it is unstable. {}", mend);
  if (settled < 1)
    return text("the controller fails near the set point: {:.0f}% of the starts there settle. {}", 100 * settled, mend);
  if (excess(whole.costs, whole.lqr) > kLargestExcess || whole.lost() > kLargestLoss ||
      near.ratio() > kLargestNearRatio)
    return text(
        "the controller is far worse than LQR: it costs {:.2f} times as much over the ranges and {:.2f} times near the "
        "set point, "
        "and loses {:.0f}% of the starts outright. {}",
        whole.ratio(), near.ratio(), 100 * whole.lost(), mend);
  return "";
}

std::vector<std::string> describe_effects(const Plant& plant) {
  const Problem& problem = plant.problem;
  std::vector<std::string> effects;
  for (int j = 0; j < problem.input_count(); ++j) {
    const Vector effect = plant.linear.b.col(j);
    std::vector<std::string> parts;
    for (int i = 0; i < problem.state_count(); ++i)
      if (std::abs(effect[i]) > 0.1 * effect.cwiseAbs().maxCoeff())
        parts.push_back(text("{} {} ({:+.3g} per second per unit)", problem.states[i].name,
                             effect[i] > 0 ? "up" : "down", effect[i] * problem.states[i].box()));
    effects.push_back(text("raising {} {}", problem.inputs[j].name,
                           parts.empty() ? "does nothing at the set point" : "drives " + join(parts)));
  }
  return effects;
}

}  // namespace

std::string doubt_about_fit(const Fit& fit) {
  const Evidence& evidence = fit.evidence;
  const Problem& problem = fit.problem;
  Index worst = 0;
  // A small independent part is enough where it clearly shows in the states.
  const Vector needed = (evidence.input_gains.array() > kClearInputGain)
                            .select(kLeastClearShare, Vector::Constant(problem.input_count(), kLeastInputShare));
  if (!((evidence.input_shares - needed).minCoeff(&worst) >= 0))
    return text(
        "the input '{}' is pure feedback: only {:.0f}% of its motion is not explained by the states and the other "
        "inputs, so "
        "its effect cannot be told from theirs. Record a log with an independent random probing signal added to it",
        problem.inputs[worst].name, 100 * evidence.input_shares[worst]);
  if (!(evidence.input_gains.minCoeff(&worst) >= kLeastInputGain))
    return text(
        "the input '{}' has no clear effect on any state: it is dead, too weakly probed, or its column is not aligned "
        "with "
        "the states' rows. Check the actuator and the column, and record a log with a stronger probing signal",
        problem.inputs[worst].name);
  if (fit.shape.delay < 0)
    return text(
        "the states move {} rows before the inputs do. That happens under feedback without probing, and when the "
        "inputs are "
        "logged late. Record a log with a random probing signal, and the input on the row where it starts to act",
        -fit.shape.delay);
  const Vector unexplained = evidence.least_errors.cwiseMax(evidence.errors * kLargestError / kLargestSimplifiedError);
  if (!(unexplained.maxCoeff(&worst) <= kLargestError))
    return text(
        "no model explains the logs: {:.0f}% of the motion of '{}' is unexplained on held-out rows, and the limit is "
        "{:.0f}%. "
        "A state or an input may be missing from the problem, or the plant was disturbed. {}",
        100 * evidence.errors[worst], problem.states[worst].name, 100 * kLargestError, kRecordMore);
  if (!(evidence.setpoint_distance <= kFarthestSetpoint))
    return "the set point is outside the data: each state passes it, but never together. Record a log around the set "
           "point";
  return "";
}

Trial::Trial(const Context& context, const Plant& plant, std::uint64_t seed)
    : context_(context),
      plant_(plant),
      starts_(draw_starts(plant.problem, {~seed, 0}, kStarts)),
      lqr_costs_(costs(lqr_actor(plant))) {}

Vector Trial::costs(const Expansion& actor) const { return fly(context_, plant_, actor, starts_); }

Verdict Trial::verdict(const Expansion& actor, const Vector& found, const Fit* fit) const {
  // Controllers are designed as if a delay were a skew in the logs, but must pass in case it is real.
  const double delay = fit ? std::max(0, fit->shape.delay) * fit->derived_rates.period : 0;
  const Plant flown = delay > 0 ? with_delay(plant_, delay) : plant_;
  const auto race = [&](const Matrix& starts) {
    return Race{fly(context_, flown, actor, starts), fly(context_, flown, lqr_actor(plant_), starts)};
  };
  const Race whole = delay > 0 ? race(starts_) : Race{found, lqr_costs_};
  const Matrix gain = linear_gain(plant_.problem, actor);
  const bool is_stable = growth_rate(plant_.linear.a + plant_.linear.b * gain) < 0;

  Verdict verdict{fit ? doubt_about_fit(*fit) : "", settled_share(whole.costs), settled_share(whole.lqr), whole.ratio(),
                  describe_effects(plant_)};
  if (verdict.passed() && fit && is_stable) verdict.refusal = doubt_about_delay(plant_, *fit, gain);
  if (verdict.passed())
    verdict.refusal = doubt_about_runs(whole, race(draw_starts(plant_.problem, {}, kNearStarts, kNear)), is_stable);
  if (verdict.passed() && fit) verdict.refusal = doubt_about_refits(plant_, *fit, gain);
  if (verdict.passed() && fit) judge_rest(plant_, *fit, gain, verdict);
  return verdict;
}

}  // namespace hjb
