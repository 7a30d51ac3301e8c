#include "hjb/export/float32.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/philox.hpp"
#include "hjb/base/text.hpp"

namespace hjb {
namespace {

constexpr double kTolerance = 0.01;
constexpr int kTrials = 256;
constexpr std::string_view kMend =
    "export without --float32, or log the signals as deviations from their set points, in units of a usual size";

Range rounded_inwards(const Input& input) {
  const auto [low, high] = input.range;
  const auto near_low = static_cast<float>(low), near_high = static_cast<float>(high);
  const Range inner{near_low < low ? std::nextafter(near_low, HUGE_VALF) : near_low,
                    near_high > high ? std::nextafter(near_high, -HUGE_VALF) : near_high};
  if (inner.low >= inner.high) throw Refusal(text("float32 cannot resolve the range of '{}': {}", input.name, kMend));
  return inner;
}

/// Random states: half across the ranges, and the others nearer the set point, where saturation hides no error.
std::vector<std::vector<double>> trial_states(const Problem& problem) {
  std::vector<std::vector<double>> trials(kTrials);
  for (int k = 0; k < kTrials; ++k)
    for (const State& state : problem.states) {
      const double x = std::lerp(state.range->low, state.range->high, (1 + uniform(0, k, trials[k].size())) / 2);
      trials[k].push_back(std::lerp(state.setpoint, x, std::array{1.0, 1.0, 0.1, 0.01}[k % 4]));
    }
  return trials;
}

/// The same control law, with very large or small factors brought near 1 by exact powers of two. In raw units, their
/// products and weights can leave float's range.
Policy rescaled(Policy policy, const std::vector<std::vector<double>>& trials) {
  Basis& basis = policy.actor.basis;
  if (basis.tempered) return policy;  // tempering depends on the factors' scale, and keeps their products small
  for (int k = 0; k < std::ssize(basis.factors); ++k) {
    Graph graph;
    const Symbols names = symbols(policy.problem, graph.inputs(policy.problem.states.size()));
    Evaluator factor(graph.compile(Exprs{parse(basis.factors[k], names)}));
    double largest = 0;
    for (const std::vector<double>& x : trials) largest = std::max(largest, std::abs(factor(x)[0]));
    if (!std::isnormal(largest) || std::abs(std::ilogb(largest)) < 4) continue;
    const double unit = std::ldexp(1, std::ilogb(largest));
    basis.factors[k] = text("({})/{}", basis.factors[k], unit);
    for (Index term = 0; term < basis.size(); ++term)
      policy.actor.weights.col(term) *= std::pow(unit, std::ranges::count(basis.terms[term], k));
  }
  return policy;
}

/// The value of each node, rounded to float at each step.
std::vector<float> run_in_float(const Program& program, const std::vector<double>& x) {
  std::vector<float> values(program.nodes.size());
  for (size_t id = 0; const Node& node : program.nodes) {
    const auto [a, b, c] = node.operands;
    if (arity(node.op) == 0)
      values[id++] = static_cast<float>(node.op == Op::input ? x[a] : node.value);
    else
      values[id++] = static_cast<float>(compute(node.op, values[a], values[b], values[c]));
  }
  return values;
}

void require_accuracy(const Policy& policy, const Program& program, const std::vector<std::vector<double>>& trials) {
  const std::vector<Input>& inputs = policy.problem.inputs;
  Evaluator exact(guarded_controller(policy));
  std::vector<double> swing(inputs.size()), error(inputs.size());
  for (const std::vector<double>& x : trials) {
    const std::span<const double> u = exact(x);
    const std::vector<float> values = run_in_float(program, x);
    for (size_t j = 0; j < inputs.size(); ++j) {
      swing[j] = std::max(swing[j], std::abs(u[j] - *inputs[j].trim));
      const double difference = std::abs(u[j] - values[program.outputs[j]]);
      if (!(difference <= error[j])) error[j] = difference;
    }
  }
  for (size_t j = 0; j < inputs.size(); ++j) {
    // An input that never leaves its trim has only the trim's own rounding.
    const double allowed = swing[j] > 0 ? kTolerance * swing[j] : 1e-6 * std::abs(*inputs[j].trim);
    if (!(error[j] <= allowed))
      throw Refusal(text("float32 would change '{}' by {:.3g}, where it moves by {:.3g} from its trim: {}",
                         inputs[j].name, error[j], swing[j], kMend));
  }
}

}  // namespace

Program float32_controller(const Policy& policy) {
  std::vector<Range> limits(policy.problem.inputs.size());
  std::ranges::transform(policy.problem.inputs, limits.begin(), rounded_inwards);
  const std::vector<std::vector<double>> trials = trial_states(policy.problem);
  Program program = guarded_controller(rescaled(policy, trials), limits);
  require_accuracy(policy, program, trials);
  return program;
}

}  // namespace hjb
