#include "hjb/export/float32.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/philox.hpp"
#include "hjb/base/text.hpp"
#include "hjb/system/simulator.hpp"

namespace hjb {
namespace {

constexpr double kTolerance = 0.01;  // of an input's largest move from its trim
constexpr int kTrials = 256, kRuns = 4, kRunSteps = 500;
// The share of the ranges over which trial states are spread, in turn. Near the set point, saturation hides no error.
constexpr std::array kSpreads{1.0, 1.0, 0.1, 0.01};
constexpr size_t kSpreadOfRuns = 2;  // a tenth, from which the closed loop should settle
constexpr std::string_view kRemedy =
    "export without --float32, or log the signals as deviations from their set points, in units of a usual size";

Range rounded_inwards(const Input& input) {
  const auto [low, high] = input.range;
  const auto near_low = static_cast<float>(low);
  const auto near_high = static_cast<float>(high);
  const Range inner{near_low < low ? std::nextafter(near_low, HUGE_VALF) : near_low,
                    near_high > high ? std::nextafter(near_high, -HUGE_VALF) : near_high};
  if (inner.low >= inner.high) throw Refusal(text("float32 cannot resolve the range of '{}': {}", input.name, kRemedy));
  return inner;
}

std::vector<std::vector<double>> trial_states(const Problem& problem) {
  std::vector<std::vector<double>> trials(kTrials);
  for (int k = 0; k < kTrials; ++k)
    for (const State& state : problem.states) {
      const double x = std::lerp(state.range->low, state.range->high, (1 + uniform(0, k, trials[k].size())) / 2);
      trials[k].push_back(std::lerp(state.setpoint, x, kSpreads[k % kSpreads.size()]));
    }
  return trials;
}

/// Divides each large or small factor by a power of two, and multiplies the weights to match. A basis of linear growth
/// is left alone: it depends on its factors' scale, and keeps their products small anyway.
void rescale(Expansion& actor, const Problem& problem) {
  Basis& basis = actor.basis;
  if (basis.tempered || basis.degree() < 2) return;
  const std::vector<std::vector<double>> trials = trial_states(problem);
  for (int k = 0; k < std::ssize(basis.factors); ++k) {
    Graph graph;
    const Symbols names = symbols(problem, graph.inputs(problem.states.size()));
    Evaluator factor(graph.compile(Exprs{parse(basis.factors[k], names)}));
    double largest = 0;
    for (const std::vector<double>& x : trials) largest = std::max(largest, std::abs(factor(x)[0]));
    if (!std::isnormal(largest) || std::abs(std::ilogb(largest)) < 4) continue;
    const double unit = std::ldexp(1, std::ilogb(largest));
    basis.factors[k] = text("({})/{}", basis.factors[k], unit);
    for (Index term = 0; term < basis.size(); ++term)
      actor.weights.col(term) *= std::pow(unit, std::ranges::count(basis.terms[term], k));
  }
}

/// The outputs, with each node rounded to float.
std::vector<double> run_in_float(const Program& program, const std::vector<double>& x) {
  std::vector<float> values(program.nodes.size());
  for (size_t id = 0; const Node& node : program.nodes) {
    const auto [a, b, c] = node.operands;
    if (arity(node.op) == 0)
      values[id++] = static_cast<float>(node.op == Op::input ? x[a] : node.value);
    else
      values[id++] = static_cast<float>(compute(node.op, values[a], values[b], values[c]));
  }
  std::vector<double> outputs;
  outputs.reserve(program.outputs.size());
  for (const int node : program.outputs) outputs.push_back(values[node]);
  return outputs;
}

/// The largest move of each input from its trim, and its largest error in float32.
class RoundingErrors {
 public:
  explicit RoundingErrors(const Problem& problem)
      : inputs_(problem.inputs), swing_(inputs_.size()), error_(inputs_.size()) {}

  void add(const double* exact, const double* rounded) {
    for (size_t j = 0; j < inputs_.size(); ++j) {
      swing_[j] = std::max(swing_[j], std::abs(exact[j] - *inputs_[j].trim));
      if (const double difference = std::abs(exact[j] - rounded[j]); !(difference <= error_[j])) error_[j] = difference;
    }
  }

  void require_accuracy() const {
    for (size_t j = 0; j < inputs_.size(); ++j) {
      // An input that never leaves its trim has only the trim's own rounding.
      const double allowed = swing_[j] > 0 ? kTolerance * swing_[j] : 1e-6 * std::abs(*inputs_[j].trim);
      if (!(error_[j] <= allowed))
        throw Refusal(text("float32 would change '{}' by {:.3g}, where it moves by {:.3g} from its trim: {}",
                           inputs_[j].name, error_[j], swing_[j], kRemedy));
    }
  }

 private:
  const std::vector<Input>& inputs_;
  std::vector<double> swing_, error_;
};

}  // namespace

Precision float32_precision(const Problem& problem) {
  Precision precision{{}, std::numeric_limits<float>::epsilon()};
  std::ranges::transform(problem.inputs, std::back_inserter(precision.limits), rounded_inwards);
  return precision;
}

Policy rescaled_for_float32(Policy policy) {
  rescale(policy.actor, policy.problem);
  if (policy.law) rescale(policy.law->actor, policy.problem);
  return policy;
}

void require_accurate_law(const Policy& policy, const Program& law) {
  Evaluator exact(guarded_controller(policy));
  RoundingErrors errors(policy.problem);
  for (const std::vector<double>& x : trial_states(policy.problem))
    errors.add(exact(x).data(), run_in_float(law, x).data());
  errors.require_accuracy();
}

// The exact controller drives the plant. The float one follows along, with its own memory and the exact one's readings
// and inputs. `step` takes (memory, readings, set points, applied inputs) to (inputs, memory).
void require_accurate_step(const Policy& policy, const Program& step) {
  const Plant plant = plant_of(policy);
  const Controller controller = make_controller(policy);
  const Vector setpoints = policy.problem.setpoint()(policy.problem.tracked());
  const std::vector<std::vector<double>> trials = trial_states(policy.problem);
  Simulator simulator(plant, controller, 0, setpoints.size());
  RoundingErrors errors(policy.problem);
  for (int run = 0; run < kRuns; ++run) {
    Vector x = plant.rest;
    x.head(plant.visible) = to_vector(trials[kSpreads.size() * run + kSpreadOfRuns]);
    simulator.start(x, nominal_drives(plant.problem));
    std::vector<double> outputs(plant.input_count() + controller.memory);
    Vector applied = plant.problem.trim();
    for (int k = 0; k < kRunSteps && simulator.distance() < plant.reach; ++k) {
      simulator.advance();
      std::vector<double> arguments(outputs.begin() + plant.input_count(), outputs.end());
      for (const Vector& part : {Vector(simulator.readings()), setpoints, applied})
        arguments.insert(arguments.end(), part.begin(), part.end());
      outputs = run_in_float(step, arguments);
      applied = simulator.inputs();
      errors.add(applied.data(), outputs.data());
    }
  }
  errors.require_accuracy();
}

}  // namespace hjb
