#include "hjb/problem/validate.hpp"

#include <set>

#include "hjb/base/error.hpp"
#include "hjb/base/limits.hpp"
#include "hjb/base/philox.hpp"
#include "hjb/base/text.hpp"
#include "hjb/problem/formulas.hpp"

namespace hjb {
namespace {

/// Where a state is tried: its range, or near its set point if it has none.
Range trial_range(const State& state) {
  const double reach = 0.1 * std::max(1.0, std::abs(state.setpoint));
  return state.range.value_or(Range{state.setpoint - reach, state.setpoint + reach});
}

/// The least cost that a pattern search finds from x. Random points alone miss the thin valleys of an indefinite form.
double descend(Vector x, const auto& cost, const Problem& problem) {
  double least = cost(x);
  for (int sweep = 0; sweep < 24; ++sweep)
    for (int i = 0; i < problem.state_count(); ++i) {
      const Range range = trial_range(problem.states[i]);
      for (const double direction : {-1, 1}) {
        Vector moved = x;
        moved[i] = std::clamp(x[i] + direction * range.width() / (4 << sweep / 4), range.low, range.high);
        if (const double found = cost(moved); found < least) {
          least = found;
          x = moved;
        }
      }
    }
  return least;
}

class Validator {
 public:
  explicit Validator(const Problem& problem) : problem_(problem) {}

  std::optional<Fault> run() {
    // Each stage relies on those before it.
    for (const auto stage : {&Validator::sizes, &Validator::names, &Validator::states, &Validator::inputs,
                             &Validator::rig, &Validator::settings, &Validator::formulas, &Validator::cost})
      if (!fault_) (this->*stage)();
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
    require(problem_.disturbance_count() <= limits::kInputs, "disturbance",
            text("the limit is {} disturbances", limits::kInputs));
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
    for (int k = 0; k < problem_.disturbance_count(); ++k)
      check(problem_.disturbances[k].name, text("disturbance[{}].name", k));
  }

  void states() {
    for (int i = 0; const State& state : problem_.states) {
      const std::string key = text("state[{}].", i++);
      require(state.scale != 0, key + "scale", "cannot be 0");
      if (const auto& range = state.range) {
        require(range->is_finite(), key + "range", "must be finite");
        // A state that the cost does not name needs no set point.
        const bool needs_none = state.setpoint == 0 && !problem_.has_dynamics() && !is_named_in_cost(state);
        require(range->contains(state.setpoint) || needs_none, key + "range",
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

  bool is_named_in_cost(const State& state) const {
    try {
      return has_cost(problem_, problem_.find_state(state.name));
    } catch (const InputError&) {  // which `formulas` reports
      return true;
    }
  }

  /// The keys that describe a rig and the controller's job on it.
  void rig() {
    std::vector<std::string> tracked;
    for (int i = 0; const State& state : problem_.states) {
      const std::string key = text("state[{}].", i++);
      require(state.delay.value_or(0) >= 0, key + "delay", "cannot be negative");
      require(state.measured || problem_.has_dynamics(), key + "measured",
              text("leave '{}' out: without declared dynamics, hidden states are found from the logs", state.name));
      const Range limit = state.limit.value_or(Range());
      require((limit.low < state.setpoint && state.setpoint < limit.high) || !(state.track || is_named_in_cost(state)),
              key + "limit", text("the set point of '{}', {}, is not inside its limit", state.name, state.setpoint));
      if (!state.track) continue;
      tracked.push_back(state.name);
      require(state.track->is_finite(), key + "track", "must be finite");
      require(state.track->contains(state.setpoint), key + "track",
              text("it must hold the nominal set point of '{}', {}", state.name, state.setpoint));
      require(limit.low < state.track->low && state.track->high < limit.high, key + "track",
              text("it reaches the limit of '{}', [{}, {}]", state.name, limit.low, limit.high));
      require(state.measured, key + "track",
              text("'{}' has no sensor, so it cannot be held with no offset", state.name));
      require(state.rate_of.empty(), key + "track",
              text("'{}' is the rate of '{}', so it is 0 at rest: to hold a speed, leave that state out", state.name,
                   state.rate_of));
      require(is_named_in_cost(state), key + "track", text("the cost must name '{}'", state.name));
      require(std::ssize(tracked) <= problem_.input_count(), key + "track",
              text("{} cannot hold {} at set points of their own: remove `track` from '{}'",
                   counted(problem_.input_count(), "input"), join(tracked), state.name));
    }
    require(std::ranges::any_of(problem_.states, &State::measured), "state", "at least one state must be measured");
    for (int j = 0; const Input& input : problem_.inputs) {
      const std::string key = text("input[{}].", j++);
      require_positive(input.rate_limit.value_or(1), key + "rate_limit");
      require(input.delay.value_or(0) >= 0, key + "delay", "cannot be negative");
    }
    for (int k = 0; const Disturbance& disturbance : problem_.disturbances) {
      const std::string key = text("disturbance[{}].", k++);
      require(disturbance.scale != 0, key + "scale", "cannot be 0");
      require(!disturbance.range || disturbance.range->is_finite(), key + "range", "must be finite");
    }
    require(problem_.controller.period.value_or(0) >= 0, "controller.period", "cannot be negative");
    for (const std::vector<double>& state : problem_.controller.must_settle)
      require(std::ssize(state) == problem_.state_count(), "controller.must_settle",
              text("give a list of {} for each initial state: {}", counted(problem_.state_count(), "number"),
                   join(problem_.state_names())));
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

  /// Tries Q at the set point and at random points, and searches downhill from some of them.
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
        const Range range = trial_range(state);
        x[i] = std::lerp(range.low, range.high, (1 + uniform(0, point, i)) / 2);
        ++i;
      }
      highest = std::max(highest, at(x));
      lowest = std::min(lowest, point % 8 == 0 ? descend(x, at, problem_) : at(x));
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
