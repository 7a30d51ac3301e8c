#include "hjb/control/estimator.hpp"

#include "hjb/system/closed_loop.hpp"

namespace hjb {
namespace {

constexpr double kAbsurd = 100;   // scales from the set point
constexpr double kWildCalls = 2;  // after so many calls with no reading, one beyond the gate is believed
constexpr int kMostStrides = 16;  // of the predictor; a longer dead time is crossed in longer strides
constexpr double kNever = 1e7;    // calls of silence before the first reading; float32 can still count here

/// Angles count modulo a turn.
Expr is_plausible_state(const State& state, Expr x) { return is_plausible(deviation(state, x), 0, state.box()); }

}  // namespace

Expr is_plausible(Expr reading, double centre, double scale) { return less(abs(reading - centre), kAbsurd * scale); }

Exprs blended(Exprs from, const Exprs& to, Expr share) {
  for (size_t k = 0; k < from.size(); ++k) from[k] = select(less(share, 1), from[k] + share * (to[k] - from[k]), to[k]);
  return from;
}

Observer::Observer(const Plant& plant, const Estimator& estimator, double period, Memory& memory, const Exprs& readings,
                   const Exprs& drives, Expr doubt)
    : plant_(plant), estimator_(estimator), period_(period) {
  const int latest = delay_rows(plant.delays.sensors.maxCoeff(), period);
  for (const int i : plant.sensors)
    readings_.push_back(memory.history(readings[i], latest - delay_rows(plant.delays.sensors[i], period)));
  for (Index j = 0; j < std::ssize(drives); ++j)
    drives_.push_back(memory.history(drives[j], latest + delay_rows(plant.delays.inputs[j], period)));
  update(memory, doubt);

  const auto n = static_cast<size_t>(plant.state_count());
  estimate_.x = head(joint_, n);
  estimate_.push = times(estimator.loads, std::span(joint_).subspan(n));
  estimate_.biases.resize(plant.visible);
  for (auto bias = joint_.end() - std::ssize(estimator.biased); const int i : estimator.biased)
    estimate_.biases[i] = *bias++;
}

Expr Observer::innovation(const Exprs& joint, size_t sensor, Expr reading) const {
  const int i = plant_.sensors[sensor];
  const auto bias = std::ranges::find(estimator_.biased, i);
  const Expr expected =
      joint[i] + (bias == estimator_.biased.end() ? 0 : *(joint.end() - (estimator_.biased.end() - bias)));
  return deviation({.angle = plant_.problem.states[i].angle}, reading - expected);
}

Exprs Observer::corrected(Exprs joint, size_t sensor, Expr innovation) const {
  for (Index k = 0; k < std::ssize(joint); ++k) joint[k] += estimator_.gain(k, static_cast<Index>(sensor)) * innovation;
  return joint;
}

Exprs Observer::advanced(Exprs joint, const Exprs& drives, int rows) const {
  const auto n = static_cast<size_t>(plant_.state_count());
  const Exprs push = times(estimator_.loads, std::span(joint).subspan(n));
  std::ranges::copy(plant_.advance(head(joint, n), drives, push, rows * period_), joint.begin());
  return joint;
}

/// Over one period. The loads stand in for the disturbances.
Exprs Observer::advanced_linearly(Exprs joint, const Exprs& drives) const {
  const Problem& problem = plant_.problem;
  const Index n = plant_.state_count();
  const Vector box = problem.box();
  Exprs offsets = scaled_state(problem, about_setpoint(problem, head(joint, n), constants(plant_.rest)));
  for (int j = 0; j < plant_.input_count(); ++j) offsets.push_back(drives[j] - *problem.inputs[j].trim);
  append(offsets, std::span(joint).subspan(n, estimator_.loads.cols()));

  Matrix slopes(n, offsets.size());
  slopes << plant_.linear.a, plant_.linear.b, box.cwiseInverse().asDiagonal() * estimator_.loads;
  const Exprs move = times(box.asDiagonal() * plant_.propagator(period_) * slopes, offsets);
  for (Index i = 0; i < n; ++i) joint[i] += move[i];
  return joint;
}

/// The plant is at its readings and otherwise at rest, with no load. A sensor without one keeps a sound estimate.
Exprs Observer::restarted(const Exprs& joint, Expr is_sound) const {
  Exprs fresh = constants(plant_.rest);
  fresh.resize(joint.size());
  for (size_t s = 0; const int i : plant_.sensors) {
    const Expr reading = readings_[s++].back();
    fresh[i] =
        select(is_plausible_state(plant_.problem.states[i], reading), reading, select(is_sound, joint[i], fresh[i]));
  }
  return fresh;
}

/// `believed` has each sensor's reading, or its prediction where that was not believed.
Exprs Observer::within_domain(Exprs joint, const Exprs& believed) {
  if (std::isinf(estimator_.domain)) return joint;
  Expr distance;
  for (const int i : plant_.sensors) {
    const State& state = plant_.problem.states[i];
    distance = max(distance, abs(deviation(state, believed[i])) / state.box());
  }
  estimate_.beyond = max(distance - estimator_.domain, 0);

  const Expr is_outside = less(estimator_.domain, distance);
  for (const int i : plant_.sensors) joint[i] = select(is_outside, believed[i], joint[i]);
  for (size_t k = plant_.state_count(); k < joint.size(); ++k) joint[k] = select(is_outside, 0, joint[k]);
  return joint;
}

void Observer::update(Memory& memory, Expr doubt) {
  const std::vector<State>& states = plant_.problem.states;
  Exprs at_rest = constants(plant_.rest);
  at_rest.resize(estimator_.gain.rows());
  const Memory::Cells last = memory.take(at_rest);
  const Memory::Cells silence = memory.take(Exprs(readings_.size(), kNever));  // calls since each sensor was believed

  Exprs acting;
  for (const Exprs& history : drives_) acting.push_back(history.back());
  Exprs joint = advanced(last.values, acting, 1);
  if (!doubt.is(0)) joint = blended(joint, advanced_linearly(last.values, acting), doubt);
  Expr is_sound = 1;
  for (size_t i = 0; i < states.size(); ++i) is_sound = is_sound * is_plausible_state(states[i], joint[i]);
  const Exprs fresh = restarted(joint, is_sound);

  Expr restarts = 1 - is_sound;
  Exprs next_silence;
  Exprs believed = joint;
  for (size_t s = 0; s < readings_.size(); ++s) {
    const Expr reading = readings_[s].back();
    const Expr silent = silence.values[s];
    const Expr is_reading = is_plausible_state(states[plant_.sensors[s]], reading);
    const Expr error = innovation(joint, s, reading);
    const Expr is_near = is_reading * less(abs(error), estimator_.gates[static_cast<Index>(s)]);
    joint = corrected(joint, s, select(is_near, error, 0));

    const double patience = estimator_.patience[static_cast<Index>(s)] / period_;
    const Expr was_lost = less(std::min(patience, kNever - 1), silent);
    const Expr overrules = is_reading * max(was_lost, (1 - is_near) * less(kWildCalls - 1, silent));
    restarts = max(restarts, overrules);
    believed[plant_.sensors[s]] = select(is_near, reading, believed[plant_.sensors[s]]);
    next_silence.push_back(select(max(is_near, overrules), 0, min(silent + 1, kNever)));
    if (std::isfinite(patience)) estimate_.is_lost = max(estimate_.is_lost, less(patience, next_silence.back()));
  }

  for (size_t k = 0; k < joint.size(); ++k) {
    joint[k] = select(restarts, fresh[k], joint[k]);
    believed[k] = select(restarts, fresh[k], believed[k]);
  }
  joint = within_domain(joint, believed);
  for (size_t i = 0; i < states.size(); ++i)
    if (states[i].angle) joint[i] = states[i].setpoint + deviation(states[i], joint[i]);
  memory.store(last, joint);
  memory.store(silence, next_silence);
  joint_ = std::move(joint);
}

// Row r of the prediction is r periods after the estimate. A history of length h + 1 holds the drive of row r at
// h - 1 - r, and the reading of row r at h - r.
Exprs Observer::act_ahead(const std::function<Exprs(const Exprs&)>& law, const Exprs& disturbances) const {
  const int inputs = plant_.input_count();
  const auto rows_of = [](const Exprs& history) { return static_cast<int>(history.size()) - 1; };
  const int last_row = rows_of(std::ranges::max(std::span(drives_).first(inputs), {}, rows_of));
  const int stride = (last_row + kMostStrides - 1) / kMostStrides;

  Exprs joint = joint_;
  Exprs u(inputs);
  for (int row = 0;;) {
    const Exprs future = joined(law(head(joint, plant_.state_count())), disturbances);
    int next = row + stride;
    for (int j = 0; j < inputs; ++j) {
      if (rows_of(drives_[j]) == row) u[j] = future[j];
      if (rows_of(drives_[j]) > row) next = std::min(next, rows_of(drives_[j]));
    }
    if (row == last_row) return u;

    Exprs means(drives_.size());
    for (size_t j = 0; j < drives_.size(); ++j) {
      const int known = rows_of(drives_[j]);
      for (int r = row; r < next; ++r) means[j] += r < known ? drives_[j][known - 1 - r] : future[j];
      means[j] = means[j] / (next - row);
    }
    joint = advanced(joint, means, next - row);
    row = next;

    for (size_t s = 0; s < readings_.size(); ++s) {
      if (row > rows_of(readings_[s])) continue;
      const Expr error = innovation(joint, s, readings_[s][rows_of(readings_[s]) - row]);
      joint = corrected(joint, s, select(less(abs(error), estimator_.gates[static_cast<Index>(s)]), error, 0));
    }
  }
}

}  // namespace hjb
