#include "hjb/online/task.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/philox.hpp"
#include "hjb/base/text.hpp"
#include "hjb/system/plant.hpp"

namespace hjb::online {
namespace {

constexpr Index kMostInheritedTerms = 70;  // a wider warm start is fitted by a quadratic, which keeps a step short

void check_settings(const Problem& problem) {
  const OnlineSettings& settings = problem.online;
  for (const auto& [key, rate] : {std::pair("critic_rate", settings.critic_rate),
                                  {"bellman_rate", settings.bellman_rate},
                                  {"constraint_rate", settings.constraint_rate},
                                  {"td_rate", settings.td_rate}})
    if (rate.value_or(0) < 0) throw InputError(text("online.{}: must not be negative, but is {}", key, *rate));
  if (const auto rate = settings.barrier_rate; rate && (*rate <= 0 || *rate * settings.step > 1))
    throw InputError(text("online.barrier_rate: must be above 0 and at most 1/step = {}", 1 / settings.step));
  if (!Range{0, 0.5}.contains(settings.dither.value_or(0))) throw InputError("online.dither: must be from 0 to 0.5");

  const auto check_formula = [&](const std::string& formula, const char* key) {
    try {
      parse(formula, symbols(problem, constants(problem.setpoint())));
    } catch (const InputError& error) {
      throw InputError(text("online.{}: {}", key, error.what()));
    }
  };
  for (const std::string& term : settings.drift_terms) check_formula(term, "drift_terms");
  if (!settings.optimal_value.empty()) check_formula(settings.optimal_value, "optimal_value");
}

Basis choose_critic_basis(const Problem& problem, const std::optional<Policy>& warm_start) {
  if (!problem.basis.critic.empty()) return make_basis(problem, problem.basis.critic);
  if (!warm_start || warm_start->critic.basis.size() > kMostInheritedTerms) return make_basis(problem, {{2}, {}});
  return warm_start->critic.basis;
}

/// Whether a constraint names an input. Throws unless it is affine in them.
bool limits_input(const Problem& problem, const std::string& formula) {
  Graph graph;
  const Exprs x = graph.inputs(problem.states.size()), u = graph.inputs(problem.inputs.size());
  const Exprs normal = gradient(parse(formula, symbols(problem, x, u)), u);
  const Program program = graph.compile(normal);
  const auto is_an_input = [&](const Node& node) { return node.op == Op::input && node.operands[0] >= std::ssize(x); };
  if (std::ranges::any_of(program.nodes, is_an_input))
    throw InputError(
        text("the constraint '{}' is not affine in the inputs: write it as a(x) + b(x)*u, and an "
             "absolute value as two constraints",
             formula));
  return !std::ranges::all_of(normal, [](Expr slope) { return slope.is(0); });
}

std::vector<Limit> list_limits(const Problem& problem) {
  std::vector<Limit> limits;
  for (const Input& input : problem.inputs) {
    const auto [low, high] = input.range;
    if (std::isfinite(low)) limits.push_back({LimitKind::range, text("{} - {}", low, input.name)});
    if (std::isfinite(high)) limits.push_back({LimitKind::range, offset_formula(input.name, high)});
  }
  for (const auto& [formula] : problem.constraints)
    limits.push_back({limits_input(problem, formula) ? LimitKind::input : LimitKind::state, formula});
  std::ranges::stable_sort(limits, {}, &Limit::kind);
  return limits;
}

/// The drift that is known without learning, and the friction beside it. Both vanish at the set point.
std::pair<Exprs, Exprs> prior_drift(const Problem& problem, const std::optional<Policy>& policy, const Exprs& x) {
  Exprs drift(x.size()), friction(x.size());
  if (policy) {
    const Exprs trim = constants(problem.trim());
    const auto smooth = [&](const Exprs& state) {
      if (policy->model) return policy->model->smooth(symbols(policy->problem, state, trim));
      return declared_dynamics(policy->problem, state, trim);
    };
    std::ranges::transform(smooth(x), smooth(constants(problem.setpoint())), drift.begin(), std::minus());
    if (policy->model) std::ranges::copy(policy->model->friction(symbols(policy->problem, x)), friction.begin());
  }
  for (size_t i = 0; i < x.size(); ++i)
    if (const int base = problem.find_state(problem.states[i].rate_of); base >= 0) drift[base] = x[i];
  return {drift, friction};
}

}  // namespace

Exprs plant_dynamics(const Problem& problem, const std::optional<Policy>& warm_start, const Exprs& x, const Exprs& u) {
  return problem.has_dynamics() ? declared_dynamics(problem, x, u) : plant_of(*warm_start).rates(x, u);
}

Problem complete_problem(Problem problem, const std::optional<Policy>& warm_start, const Vector& start) {
  if (warm_start) {
    require_same_plant(problem, *warm_start);
    if (!warm_start->rejection.empty())
      throw Refusal(text("the warm start failed its checks: {}", warm_start->rejection));
    if (warm_start->model && warm_start->model->step > 0)
      throw InputError(
          "the learner needs a model in continuous time on the problem's own states: solve again with --period 0");
    if (!warm_start->model && !warm_start->problem.has_dynamics())
      throw InputError("the warm start holds no model of the plant: solve again with the default method");
  } else if (!problem.has_dynamics()) {
    throw InputError(
        "the learner must know how the inputs act: declare each state's `dynamics`, or give --warm-start "
        "a policy that was solved from logs");
  }

  double reach = 0;
  for (Index i = 0; i < start.size(); ++i)
    if (const State& state = problem.states[i]; !state.range)
      reach = std::max(reach, std::abs(deviation(state, start[i]).value()));
  for (int i = 0; State& state : problem.states) {
    const double box = std::min(reach > 0 ? reach : 1, state.angle ? kTurn / 4 : kInfinity);
    if (!state.range)
      state.range =
          warm_start ? warm_start->problem.states[i].range : Range{state.setpoint - box, state.setpoint + box};
    ++i;
  }

  if (problem.has_dynamics()) problem = with_declared_trims(std::move(problem));
  for (int j = 0; Input& input : problem.inputs) {
    if (!input.trim) input.trim = warm_start->problem.inputs[j].trim;
    if (!input.range.contains(*input.trim))
      throw InputError(
          text("holding the set point takes {} = {:.6g}, which is outside its range", input.name, *input.trim));
    ++j;
  }
  return problem;
}

Task::Task(Problem complete, std::optional<Policy> policy)
    : problem(std::move(complete)),
      warm_start(std::move(policy)),
      setpoint(problem.setpoint()),
      box(problem.box()),
      trim(problem.trim()),
      input_weights(problem.input_weights()),
      pace(1e-3 / problem.online.step) {
  check_settings(problem);
  critic_basis = choose_critic_basis(problem, warm_start);
  drift_basis = make_basis(problem, {{1}, problem.online.drift_terms});
  for (const auto& [name, size] : {std::pair("critic", critic_basis.size()), {"drift", drift_basis.size()}})
    if (size > kMostTerms)
      throw InputError(text("the {} has {} terms, and the online learner's limit is {}", name, size, kMostTerms));
  limits = list_limits(problem);
  compile();
  find_curvatures();
  if (!evaluate(setpoint, origin))
    throw InputError("the dynamics, a constraint or the slope of a basis term is not finite at the set point");
  spread_samples();
  check_state_limits();
}

// The outputs are in the order in which `evaluate` takes them.
void Task::compile() {
  Graph graph;
  const Exprs x = graph.inputs(problem.states.size()), u = graph.parameters(problem.inputs.size());
  const Symbols names = symbols(problem, x, u);
  Exprs outputs{state_cost(problem, x)};
  for (size_t i = 0; i < x.size(); ++i) outputs.push_back(deviation(problem.states[i], x[i]));

  const Exprs terms = Features(critic_basis, names).times();
  append(outputs, terms);
  for (const Expr term : terms) append(outputs, gradient(term, x));

  std::vector<Exprs> gain_rows;
  for (const Expr rate : plant_dynamics(problem, warm_start, x, u)) gain_rows.push_back(gradient(rate, u));
  for (size_t j = 0; j < u.size(); ++j)
    for (const Exprs& row : gain_rows) outputs.push_back(row[j]);

  const auto [drift, friction] = prior_drift(problem, warm_start, x);
  append(outputs, drift), append(outputs, friction), append(outputs, Features(drift_basis, names).times());

  Exprs values, normals, slopes;
  for (const auto& [kind, formula] : limits) {
    values.push_back(parse(formula, names));
    append(normals, gradient(values.back(), u));
    if (kind == LimitKind::state) append(slopes, gradient(values.back(), x));
  }
  append(outputs, values), append(outputs, normals), append(outputs, slopes);
  formulas_ = Evaluator(graph.compile(outputs));
  formulas_.set_parameters(as_span(trim));
}

bool Task::evaluate(const Vector& x, Point& point) {
  const std::span<const double> outputs = formulas_(as_span(x));
  const double* next = outputs.data();
  const auto take = [&](auto& part, Index rows, Index columns = 1) {
    part.resize(rows, columns);
    std::copy_n(next, part.size(), part.data());
    next += part.size();
  };
  const Index n = box.size(), m = trim.size(), k = std::ssize(limits);
  point.cost = *next++;
  take(point.offset, n), take(point.terms, critic_basis.size()), take(point.term_slopes, n, critic_basis.size());
  take(point.gain, n, m), take(point.known_drift, n), take(point.friction, n);
  take(point.drift_terms, drift_basis.size()), take(point.limits.values, k), take(point.limits.normals, m, k);
  take(point.limit_slopes, n, k - limits_up_to(LimitKind::input));
  return std::isfinite(Vector::Map(outputs.data(), std::ssize(outputs)).sum());
}

Index Task::limits_up_to(LimitKind kind) const {
  return std::ranges::upper_bound(limits, kind, {}, &Limit::kind) - limits.begin();
}

void Task::find_curvatures() {
  Graph graph;
  const Exprs x = graph.inputs(problem.states.size());
  Exprs second;
  for (const Expr term : Features(critic_basis, symbols(problem, x)).times())
    for (const Expr slope : gradient(term, x)) append(second, gradient(slope, x));
  Evaluator at(graph.compile(second));
  const Vector scale = (box * box.transpose()).reshaped();
  curvatures = scale.asDiagonal() * to_vector(at(as_span(setpoint))).reshaped(scale.size(), critic_basis.size());
  curvatures = curvatures.array().isFinite().select(curvatures, 0);
}

// The states come in opposite pairs, so that an even problem gets an even value function.
void Task::spread_samples() {
  constexpr double kRadii[] = {1, 0.6, 0.1, 0.01};
  const Index wanted = std::max<Index>(48, 10 * critic_basis.size());
  Point point;
  for (Index k = 0; k < 4 * wanted && std::ssize(samples) < wanted; ++k) {
    Vector x = setpoint;
    for (int i = 0; i < x.size(); ++i) {
      const double share = (k % 2 == 0 ? 1 : -1) * kRadii[k / 2 % 4] * uniform(0, k / 2, i);
      const auto [low, high] = *problem.states[i].range;
      const double end = (share > 0 && high > x[i]) || low == x[i] ? high : low;
      x[i] += std::abs(share) * (end - x[i]);
    }
    if (evaluate(x, point)) samples.push_back(point);
  }
  if (std::ssize(samples) < wanted)
    throw InputError("the formulas are not finite over most of the states' ranges: narrow each `range`");
}

void Task::check_state_limits() const {
  const Index first = limits_up_to(LimitKind::input);
  for (Index k = first; k < std::ssize(limits); ++k) {
    const auto is_moved = [&](const Point& at) {
      return !(at.gain.transpose() * at.limit_slopes.col(k - first)).isZero(0);
    };
    if (std::ranges::none_of(samples, is_moved))
      throw InputError(
          text("no input acts on the first derivative of the state limit '{}': add its rate to it, as in "
               "position + 0.2*speed - 1",
               limits[k].formula));
  }
}

}  // namespace hjb::online
