#include "hjb/problem/validate.hpp"

#include <set>

#include "hjb/base/error.hpp"
#include "hjb/base/limits.hpp"
#include "hjb/base/philox.hpp"
#include "hjb/base/text.hpp"
#include "hjb/problem/formulas.hpp"

namespace hjb {
namespace {

class Validator {
 public:
  explicit Validator(const Problem& problem) : problem_(problem) {}

  std::optional<Fault> run() {
    // Each stage relies on those before it.
    for (const auto stage : {&Validator::sizes, &Validator::names, &Validator::states, &Validator::inputs,
                             &Validator::settings, &Validator::formulas, &Validator::cost})
      if ((this->*stage)(); fault_) break;
    return fault_;
  }

 private:
  void require(bool holds, const std::string& key, const std::string& cause) {
    if (!holds && !fault_) fault_ = Fault{key, cause};
  }

  void require_positive(double value, const std::string& key) {
    require(value > 0 && std::isfinite(value), key, text("must be a positive number, not {}", value));
  }

  void require_one_of(const std::string& value, const std::vector<std::string>& choices, const std::string& key) {
    require(std::ranges::count(choices, value) > 0, key,
            text("'{}' is not known; {}", value, suggestion(value, choices)));
  }

  void sizes() {
    require(!problem_.states.empty(), "state", "add a [[state]] table for each state");
    require(!problem_.inputs.empty(), "input", "add an [[input]] table for each input");
    require(problem_.state_count() <= limits::kStates, "state", text("the limit is {} states", limits::kStates));
    require(problem_.input_count() <= limits::kInputs, "input", text("the limit is {} inputs", limits::kInputs));
  }

  void names() {
    std::set<std::string> seen;
    const auto check = [&](const std::string& name, const std::string& key) {
      require(!name.empty(), key, "a name is needed");
      require(is_symbol_name(name), key,
              text("'{}' cannot be a name: use letters, digits and _, and give the log's heading as `column`", name));
      require(seen.insert(name).second, key, text("the name '{}' is used twice", name));
    };
    for (const auto& [name, value] : problem_.parameters) check(name, "parameters." + name);
    for (int i = 0; i < problem_.state_count(); ++i) check(problem_.states[i].name, text("state[{}].name", i));
    for (int j = 0; j < problem_.input_count(); ++j) check(problem_.inputs[j].name, text("input[{}].name", j));
  }

  void states() {
    for (int i = 0; const State& state : problem_.states) {
      const std::string key = text("state[{}].", i++);
      require(state.scale != 0, key + "scale", "cannot be 0");
      if (const auto& range = state.range) {
        require(range->is_finite(), key + "range", "must be finite");
        require(range->contains(state.setpoint), key + "range",
                text("[{}, {}] does not hold the set point, {}", range->low, range->high, state.setpoint));
        require(!state.angle || state.box() <= 1.01 * kTurn, key + "range",
                "an angle is in radians, and this range reaches past a whole turn from the set point");
      }
      require(state.dynamics.empty() != problem_.has_dynamics(), key + "dynamics",
              "declare the dynamics of every state or of none");
      if (state.rate_of.empty()) continue;
      require_one_of(state.rate_of, problem_.state_names(), key + "rate_of");
      require(state.setpoint == 0, key + "setpoint", "a rate must be 0 at the set point");
      require(!state.angle, key + "angle", "a rate is not an angle");
      require(std::ranges::count(problem_.states, state.rate_of, &State::rate_of) == 1, key + "rate_of",
              text("two states are the rate of '{}'", state.rate_of));
      int base = problem_.find_state(state.rate_of);
      for (int hops = 0; base >= 0 && hops < limits::kStates; ++hops)
        base = problem_.find_state(problem_.states[base].rate_of);
      require(base < 0, key + "rate_of", "a state cannot be a rate of itself");
    }
  }

  void inputs() {
    for (int j = 0; const Input& input : problem_.inputs) {
      const std::string key = text("input[{}].", j++);
      require(input.scale != 0, key + "scale", "cannot be 0");
      require_positive(input.weight, key + "weight");
      if (input.trim)
        require(input.range.low < *input.trim && *input.trim < input.range.high, key + "trim",
                text("{} must lie strictly inside the range [{}, {}]", *input.trim, input.range.low, input.range.high));
    }
  }

  void settings() {
    const SolverSettings& solver = problem_.solver;
    require_one_of(solver.saturation, {"tanh", "algebraic"}, "solver.saturation");
    require_one_of(solver.weighting, {"least_squares", "galerkin"}, "solver.weighting");
    require_positive(solver.tolerance, "solver.tolerance");
    require_positive(solver.window.value_or(1), "solver.window");
    require_positive(solver.max_iterations.value_or(1), "solver.max_iterations");
    require(solver.initial_policy.empty() || solver.initial_policy.size() == problem_.inputs.size(),
            "solver.initial_policy", text("give one expression for each of the {} inputs", problem_.inputs.size()));
    std::vector<std::string> units;
    units.reserve(kSecondsPerUnit.size());
    for (const auto& [unit, seconds] : kSecondsPerUnit) units.push_back(unit);
    require_one_of(problem_.log.time_unit.value_or("s"), units, "log.time_unit");
    if (const std::string& order = problem_.log.date_order; !order.empty())
      require_one_of(order, {"dmy", "mdy", "ymd"}, "log.date_order");
    require_positive(problem_.log.period.value_or(1), "log.period");
    require(problem_.log.time.empty() || !problem_.log.period, "log.period", "give `time` or `period`, not both");
    require_positive(problem_.online.step, "online.step");
    require_positive(problem_.online.duration, "online.duration");
  }

  void formulas() {
    Graph graph;
    const Exprs x = graph.inputs(problem_.states.size()), u = graph.inputs(problem_.inputs.size());
    const Symbols of_state = symbols(problem_, x), of_both = symbols(problem_, x, u);
    const auto check = [&](const std::string& formula, const Symbols& table, const std::string& key) {
      try {
        parse(formula, table);
      } catch (const InputError& error) {
        require(false, key, error.what());
      }
    };
    require(!problem_.cost.state.empty(), "cost.state", "give the cost of the states, such as state = \"x1^2 + x2^2\"");
    check(problem_.cost.state, of_state, "cost.state");
    for (int i = 0; i < problem_.state_count() && problem_.has_dynamics(); ++i)
      check(problem_.states[i].dynamics, of_both, text("state[{}].dynamics", i));
    for (int k = 0; const Constraint& constraint : problem_.constraints)
      check(constraint.expression, of_both, text("constraint[{}].expression", k++));
    for (const std::string& formula : problem_.solver.initial_policy) check(formula, of_state, "solver.initial_policy");
    for (const auto& [key, terms] :
         {std::pair("basis.critic", problem_.basis.critic), {"basis.actor", problem_.basis.actor}}) {
      for (const std::string& formula : terms.expressions) check(formula, of_state, key);
      for (const int degree : terms.degrees)
        require(degree >= 1 && degree <= limits::kDegree && std::ranges::count(terms.degrees, degree) == 1, key,
                text("each degree must appear once, and lie between 1 and {}", limits::kDegree));
    }
  }

  /// Tries Q at the set point and at random points of the ranges, or near the set point where there are none.
  void cost() {
    Graph graph;
    const Exprs q{state_cost(problem_, graph.inputs(problem_.states.size()))};
    Evaluator evaluate(graph.compile(q));
    const auto at = [&](const Vector& x) { return evaluate(std::span(x.data(), x.size()))[0]; };
    const double at_setpoint = at(problem_.setpoint());
    double lowest = 0, highest = 0;
    for (int point = 0; point < 64; ++point) {
      Vector x(problem_.state_count());
      for (int i = 0; const State& state : problem_.states) {
        const double reach = 0.1 * std::max(1.0, std::abs(state.setpoint));
        const Range range = state.range.value_or(Range{state.setpoint - reach, state.setpoint + reach});
        x[i] = std::lerp(range.low, range.high, (1 + uniform(0, point, i)) / 2);
        ++i;
      }
      lowest = std::min(lowest, at(x)), highest = std::max(highest, at(x));
    }
    require(std::abs(at_setpoint) <= 1e-6 * highest, "cost.state",
            text("must be 0 at the set point, but is {:.6g}: write it in terms of (state - set point)", at_setpoint));
    require(lowest >= -1e-6 * highest, "cost.state", text("must not be negative, but reaches {:.6g}", lowest));
    require(highest > 0, "cost.state", "must be positive away from the set point");
  }

  const Problem& problem_;
  std::optional<Fault> fault_;
};

}  // namespace

std::optional<Fault> find_fault(const Problem& problem) { return Validator(problem).run(); }

}  // namespace hjb
