#include "hjb/design/regulator.hpp"

#include "hjb/base/finding.hpp"
#include "hjb/base/linalg.hpp"
#include "hjb/base/text.hpp"
#include "hjb/control/actor.hpp"

namespace hjb {
namespace {

// Periods, in the fastest time constant.
constexpr double kNearlyContinuous = 0.3, kLongestTrainingPeriod = 0.15;
constexpr double kUnseenShare = 0.01;  // of the largest state's cost, for a state whose motion the cost cannot see
constexpr int kDoublings = 50;

Matrix steering(const Matrix& b, const Vector& weights) {
  return b * weights.cwiseInverse().asDiagonal() * b.transpose();
}

std::optional<Lqr> design_lqr(const RegulatedPlant& plant, const Matrix& q) {
  const Vector r = plant.problem.input_weights();
  if (plant.period == 0) {
    const auto& [a, b] = plant.linear;
    const std::optional<Matrix> p = solve_riccati(a, steering(b, r), q);
    if (!p) return {};
    return Lqr{-(r.cwiseInverse().asDiagonal() * b.transpose() * *p), *p};
  }
  const auto [a, b] = plant.sampled(plant.period);
  const Matrix p = iterate_riccati(a, steering(b, r * plant.period), q * plant.period, kDoublings);
  const Matrix curvature = Matrix((r * plant.period).asDiagonal()) + b.transpose() * p * b;
  const std::optional<Matrix> gain = solve_definite(curvature, -b.transpose() * p * a);
  if (!gain || !(plant.growth_under(*gain) < 0)) return {};
  return Lqr{*gain, p};
}

/// The cost to go grows without bound along the motion that cannot be stabilised, and so shows its state.
[[noreturn]] void refuse_as_unstabilisable(const RegulatedPlant& plant) {
  const double period = plant.step > 0 ? plant.step : 0.5 / std::max(spectral_radius(plant.linear.a), 1e-9);
  const auto [a, b] = plant.sampled(period);
  const Matrix unit = Matrix::Identity(a.rows(), a.rows());
  Index worst = 0;
  for (int doublings = 4; doublings < 20; ++doublings) {
    const Matrix p = iterate_riccati(a, 1e3 * b * b.transpose() / std::max(b.squaredNorm(), 1e-300), unit, doublings);
    if (!(p.norm() < 1e12)) break;
    p.diagonal().head(plant.own_states).maxCoeff(&worst);
  }
  const std::string& name = plant.problem.states[worst].name;
  throw FailedCheck(
      {Cause::not_stabilisable, name,
       text("the plant cannot be stabilised: '{}' has a motion that does not die away and that no input acts on", name),
       "Check that the problem lists every input, and add one that acts on it"});
}

void design_or_refuse(RegulatedPlant& plant) {
  std::optional<Lqr> lqr = design_lqr(plant, cost_curvature(plant.problem));
  if (!lqr) refuse_as_unstabilisable(plant);
  plant.lqr = std::move(*lqr);
}

/// A motion that the cost cannot see, and that does not die away by itself, would be left to go on for ever. It shows
/// by how much a small cost on the unnamed states speeds up the slowest mode.
void cost_unseen_motion(RegulatedPlant& plant) {
  Matrix q = cost_curvature(plant.problem);
  const double small = kUnseenShare * q.diagonal().maxCoeff();
  std::vector<int> unnamed;
  for (int i = 0; i < plant.own_states; ++i)
    if (!has_cost(plant.problem, i)) unnamed.push_back(i);
  if (unnamed.empty()) return;
  q.diagonal()(unnamed).array() += small;
  const std::optional<Lqr> fuller = design_lqr(plant, q);
  if (!fuller || -plant.growth_under(fuller->gain) < 30 * plant.slowest_rate()) return;
  for (const int i : unnamed) {
    const State& state = plant.problem.states[i];
    plant.problem.cost.state = text("{} + {}*({})^2", plant.problem.cost.state, small,
                                    offset_formula(state.name, state.setpoint, state.box()));
    plant.unseen.push_back(state.name);
  }
  design_or_refuse(plant);
}

}  // namespace

double RegulatedPlant::fastest_rate() const {
  if (period == 0) return std::max(spectral_radius(linear.a), spectral_radius(linear.a + linear.b * lqr.gain));
  const auto [a, b] = sampled(period);
  const Matrix change = a - Matrix::Identity(a.rows(), a.cols());
  return std::max(spectral_radius(change), spectral_radius(change + b * lqr.gain)) / period;
}

double RegulatedPlant::slowest_rate() const { return std::min(-growth_under(lqr.gain), fastest_rate()); }

double RegulatedPlant::growth_under(const Matrix& gain) const {
  if (period == 0) return growth_rate(linear.a + linear.b * gain);
  const auto [a, b] = sampled(period);
  return std::log(spectral_radius(a + b * gain)) / period;
}

std::vector<Range> RegulatedPlant::probing_ranges() const {
  const double cost = cost_curvature(problem).trace();
  std::vector<Range> ranges;
  for (int j = 0; const Input& input : problem.inputs) {
    // The regulator is idle where an input has no effect at the set point, so the cost gives a scale too.
    const double scale = std::max(lqr.gain.row(j++).norm(), std::sqrt(cost / input.weight));
    const auto room = [&](double limit) {
      return std::abs(limit - *input.trim) < 20 * scale ? limit
                                                        : *input.trim + std::copysign(scale, limit - *input.trim);
    };
    ranges.push_back({room(input.range.low), room(input.range.high)});
  }
  return ranges;
}

RegulatedPlant regulate(const Plant& plant, double period, double caution) {
  RegulatedPlant regulated{idealised(plant), plant.visible, period};
  for (Input& input : regulated.problem.inputs) input.weight *= caution;
  design_or_refuse(regulated);
  cost_unseen_motion(regulated);

  const double fineness = period * regulated.fastest_rate();
  if (plant.step == 0 && !plant.problem.has_rate_limit() && fineness < kNearlyContinuous)
    regulated.period = 0;
  else if (2 * fineness < kLongestTrainingPeriod && period > 0)
    regulated.period *= std::floor(kLongestTrainingPeriod / fineness);
  if (regulated.period != period) design_or_refuse(regulated);
  return regulated;
}

std::optional<Matrix> cost_of_gain(const Plant& plant, const Matrix& gain) {
  const Matrix closed = plant.linear.a + plant.linear.b * gain;
  if (growth_rate(closed) >= 0) return {};
  return solve_riccati(
      closed, 0 * closed,
      cost_curvature(plant.problem) + gain.transpose() * plant.problem.input_weights().asDiagonal() * gain);
}

// With the offset c = v - K z held, (z, c) is a linear system, whose powers give z and u - rest = K z + c at each time.
Governor design_governor(const RegulatedPlant& plant) {
  constexpr int kTimes = 10;
  Governor governor{{}, Vector::Zero(std::ssize(state_limits(plant.problem)))};
  if (governor.backoffs.size() == 0) return governor;
  const Index n = plant.state_count();
  const Index m = plant.input_count();
  const Matrix& gain = plant.lqr.gain;
  const Matrix identity = Matrix::Identity(n + m, n + m);
  const double step = plant.period > 0 ? plant.period : 0.2 / plant.fastest_rate();
  const auto [a, b] = plant.sampled(step);
  Matrix one_step = identity;
  one_step.topRows(n) << a + b * gain, b;
  Matrix to_input = identity;
  to_input.bottomLeftCorner(m, n) = gain;
  const Matrix to_offset = 2 * identity - to_input;
  Vector units = Vector::Ones(n + m);
  units.head(n) = plant.problem.box();

  const double last = std::clamp(2 / plant.slowest_rate() / step, 20.0, 2000.0);
  Matrix power = identity;
  for (int k = 0, steps = 0; k <= kTimes; ++k) {
    const int wanted = k == 0 ? 0 : std::max(steps + 1, static_cast<int>(std::pow(last, (k - 1.0) / (kTimes - 1))));
    for (; steps < wanted; ++steps) power = one_step * power;
    Matrix response = to_input * power * to_offset;
    response.topLeftCorner(n, n) -= Matrix::Identity(n, n);
    governor.responses.insert(governor.responses.begin(),
                              units.asDiagonal() * response * units.cwiseInverse().asDiagonal());
  }
  return governor;
}

Expansion lqr_actor(const RegulatedPlant& plant) {
  return {make_basis(plant.problem, {{1}}), plant.lqr.gain * plant.problem.box().cwiseInverse().asDiagonal()};
}

Matrix linear_gain(const Problem& problem, const Expansion& actor) {
  const Rest rest{constants(problem.setpoint()), constants(problem.trim())};
  return jacobian(problem, [&](const Exprs& x) { return actor(actor_symbols(problem, x, rest)); });
}

}  // namespace hjb
