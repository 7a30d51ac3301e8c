#include "hjb/verify/margins.hpp"

#include "hjb/base/parallel.hpp"
#include "hjb/system/rest.hpp"
#include "hjb/system/simulator.hpp"

namespace hjb {
namespace {

constexpr double kPulse = 1e-3;  // of an input's scale
constexpr Index kMostSteps = 10'000, kFrequencies = 400;
constexpr double kLeastCycles = 1;  // in a run, of the lowest frequency

using Complex = std::complex<double>;

/// The inputs at each step, a row a step, after a pulse on input `j`, or after none if that is past the last.
Matrix pulse_response(Simulator simulator, const Plant& plant, Index j, Index steps) {
  simulator.start(plant.rest, nominal_drives(plant.problem));
  Matrix inputs(steps, plant.input_count());
  simulator.advance();  // the first call only starts the estimate
  if (j < plant.input_count()) simulator["injection"](0, j) = kPulse * input_scales(plant.problem)[j];
  for (Index k = 0; k < steps; ++k) {
    simulator.advance();
    inputs.row(k) = simulator.inputs();
    if (k == 0) simulator["injection"].setZero();
  }
  return inputs;
}

/// The transform of a response whose second half is faded out, so that what is left of its tail makes no ripple.
Complex transform(const Vector& response, double radians_a_step) {
  const Complex turn = std::polar(1.0, -radians_a_step);
  const auto size = static_cast<double>(response.size());
  Complex sum;
  for (Index k = response.size() - 1; k >= 0; --k)
    sum = sum * turn + response[k] * std::min(1.0, 2 - 2 * static_cast<double>(k) / size);
  return sum;
}

// The controller answers a disturbance at its input with T = -L / (1 + L). A factor k on that input puts a pole where
// (k - 1) T = 1, so at each real T. And |L| = 1 where |T| = |1 + T|, which is where T's real part is -1/2.
Margins margins_of(const Vector& response, double step, double pulse_centre) {
  Margins margins;
  const double lowest = kLeastCycles * kTurn / static_cast<double>(response.size());
  const double highest = pulse_centre > 0 ? 1.5 : std::numbers::pi;
  margins.frequencies = Vector::LinSpaced(kFrequencies, std::log(lowest), std::log(highest)).array().exp() / step;
  Eigen::VectorXcd t(kFrequencies);
  for (Index k = 0; k < kFrequencies; ++k)
    t[k] = transform(response, margins.frequencies[k] * step) *
           std::polar(1.0, pulse_centre * margins.frequencies[k] * step);
  margins.loop = -t.array() / (1.0 + t.array());

  const auto limit_gain = [&](double real_t) {
    const double factor = 1 + 1 / real_t;
    if (factor > 1) margins.gain.high = std::min(margins.gain.high, factor);
    if (factor < 1) margins.gain.low = std::max(margins.gain.low, factor);
  };
  limit_gain(transform(response, 0).real());
  if (pulse_centre == 0) limit_gain(t[kFrequencies - 1].real());
  for (Index k = 1; k < kFrequencies; ++k) {
    const auto between = [&](double before, double after) { return before / (before - after); };
    if (t[k - 1].imag() * t[k].imag() < 0)
      limit_gain(std::lerp(t[k - 1].real(), t[k].real(), between(t[k - 1].imag(), t[k].imag())));
    if ((t[k - 1].real() + 0.5) * (t[k].real() + 0.5) >= 0) continue;
    const double share = between(t[k - 1].real() + 0.5, t[k].real() + 0.5);
    const Complex crossing = t[k - 1] + share * (t[k] - t[k - 1]);
    const double lag = std::arg(crossing / (1.0 + crossing));  // that would turn L onto -1
    margins.phase = std::min(margins.phase, std::abs(lag) * 360 / kTurn);
    margins.delay = std::min(margins.delay, (lag < 0 ? lag + kTurn : lag) /
                                                std::lerp(margins.frequencies[k - 1], margins.frequencies[k], share));
  }
  return margins;
}

}  // namespace

Plant without_steep_terms(Plant plant) {
  const Exprs at_rest = plant.friction(constants(plant.rest), constants(nominal_drives(plant.problem)));
  plant.friction = [at_rest](const Exprs&, const Exprs&) { return Exprs(at_rest); };
  return plant;
}

std::vector<Margins> measure_margins(const Plant& plant, const Controller& controller, const ExperimentPlan& plan) {
  const Simulator simulator(plant, controller, plan.step / 2, std::ssize(plant.problem.tracked()));
  const auto steps = static_cast<Index>(std::min<double>(plan.duration / simulator.step(), kMostSteps));
  const std::vector<Matrix> responses = in_parallel(plant.problem.inputs.size() + 1, [&](size_t j) {
    return pulse_response(simulator, plant, static_cast<Index>(j), steps);
  });
  // Under continuous feedback the pulse lasts a step, and so is centred half a step after the first sample.
  return in_parallel(plant.problem.inputs.size(), [&](size_t j) {
    const auto column = static_cast<Index>(j);
    const Vector response =
        (responses[j] - responses.back()).col(column) / (kPulse * input_scales(plant.problem)[column]);
    return margins_of(response, simulator.step(), controller.period > 0 ? 0 : 0.5);
  });
}

}  // namespace hjb
