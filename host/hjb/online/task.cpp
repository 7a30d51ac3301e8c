#include "hjb/online/task.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/philox.hpp"
#include "hjb/base/text.hpp"
#include "hjb/system/objective.hpp"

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

std::vector<RankedLimit> list_limits(const Problem& problem) {
  std::vector<RankedLimit> limits;
  for (const std::string& formula : range_formulas(problem)) limits.push_back({LimitKind::range, formula});
  for (const Limit& limit : state_limits(problem))
    limits.push_back({limits_input(problem, limit.formula) ? LimitKind::input : LimitKind::state, limit.formula});
  std::ranges::stable_sort(limits, {}, &RankedLimit::kind);
  return limits;
}

Exprs by_columns(const std::vector<Exprs>& columns) {
  Exprs all;
  for (const Exprs& column : columns) append(all, column);
  return all;
}

}  // namespace

std::vector<std::string> range_formulas(const Problem& problem) {
  std::vector<std::string> formulas;
  for (const Input& input : problem.inputs) {
    const auto [low, high] = input.range;
    if (std::isfinite(low)) formulas.push_back(text("{} - {}", low, input.name));
    if (std::isfinite(high)) formulas.push_back(offset_formula(input.name, high));
  }
  return formulas;
}

std::vector<Exprs> input_gain(const Problem& problem, const std::optional<Policy>& warm_start, const Exprs& x,
                              const Exprs& u) {
  std::vector<Exprs> columns(u.size());
  for (const Expr rate : problem.has_dynamics() ? declared_dynamics(problem, x, u) : plant_of(*warm_start).rates(x, u))
    for (size_t j = 0; const Expr slope : gradient(rate, u)) columns[j++].push_back(slope);
  return columns;
}

KnownDrift known_drift(const Problem& problem, const std::optional<Policy>& warm_start, const Exprs& x) {
  KnownDrift known{Exprs(x.size()), Exprs(x.size())};
  if (warm_start) {
    const Problem& own = warm_start->problem;
    const std::optional<Model>& model = warm_start->model;
    const Exprs trim = constants(problem.trim());
    const auto smooth = [&](const Exprs& state) {
      return model ? model->smooth(symbols(own, state, trim)) : declared_dynamics(own, state, trim);
    };
    std::ranges::transform(smooth(x), smooth(constants(problem.setpoint())), known.smooth.begin(), std::minus());
    if (model) std::ranges::copy(model->friction(symbols(own, x, trim)), known.friction.begin());
  }
  for (size_t i = 0; i < x.size(); ++i)
    if (const int base = problem.find_state(problem.states[i].rate_of); base >= 0) known.smooth[base] = x[i];
  return known;
}

Problem complete_problem(Problem problem, const std::optional<Policy>& warm_start, const Vector& initial_state) {
  if (warm_start) {
    if (warm_start->model && warm_start->model->step > 0)
      throw InputError("the warm start has a sampled model but no estimator: solve again");
    if (!warm_start->model && !warm_start->problem.has_dynamics())
      throw InputError("the warm start holds no model of the plant: solve again with the default method");
  } else if (!problem.has_dynamics()) {
    throw InputError(
        "the learner must know how the inputs act: declare each state's `dynamics`, or give --warm-start "
        "a policy that was solved from logs");
  }

  double reach = 0;
  for (Index i = 0; i < initial_state.size(); ++i)
    if (const State& state = problem.states[i]; !state.range)
      reach = std::max(reach, std::abs(deviation(state, initial_state[i]).value()));
  for (int i = 0; State& state : problem.states) {
    const double scale = std::min(reach > 0 ? reach : 1, state.angle ? kTurn / 4 : kInfinity);
    if (!state.range)
      state.range =
          warm_start ? warm_start->problem.states[i].range : Range{state.setpoint - scale, state.setpoint + scale};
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
      scales(problem.box()),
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

void Task::compile() {
  Graph graph;
  const Exprs x = graph.inputs(problem.states.size());
  const Exprs u = graph.parameters(problem.inputs.size());
  const Symbols names = symbols(problem, x, u);
  Exprs outputs;
  const auto output = [&](auto part_of, const std::vector<Exprs>& columns, Index rows) {
    fillers_.emplace_back(
        [part_of, rows, first = outputs.size(), count = std::ssize(columns)](const double* all, Point& point) {
          std::invoke(part_of, point).resize(rows, count);
          std::copy_n(all + first, rows * count, std::invoke(part_of, point).data());
        });
    append(outputs, by_columns(columns));
  };
  const auto output_list = [&](auto part_of, const Exprs& values) { output(part_of, {values}, std::ssize(values)); };

  outputs.push_back(state_cost(problem, x));
  fillers_.emplace_back([](const double* all, Point& point) { point.cost = *all; });
  Exprs offsets;
  for (size_t i = 0; i < x.size(); ++i) offsets.push_back(deviation(problem.states[i], x[i]));
  output_list(&Point::offset, offsets);

  const Exprs terms = Features(critic_basis, names).times();
  std::vector<Exprs> term_slopes;
  for (const Expr term : terms) term_slopes.push_back(gradient(term, x));
  output_list(&Point::terms, terms);
  output(&Point::term_slopes, term_slopes, std::ssize(x));

  output(&Point::gain, input_gain(problem, warm_start, x, u), std::ssize(x));
  const KnownDrift known = known_drift(problem, warm_start, x);
  output_list(&Point::known_drift, known.smooth);
  output_list(&Point::friction, known.friction);
  output_list(&Point::drift_terms, Features(drift_basis, names).times());

  Exprs values;
  std::vector<Exprs> normals;
  std::vector<Exprs> slopes;
  for (const auto& [kind, formula] : limits) {
    values.push_back(parse(formula, names));
    normals.push_back(gradient(values.back(), u));
    if (kind == LimitKind::state) slopes.push_back(gradient(values.back(), x));
  }
  output_list([](Point& point) -> Vector& { return point.limits.values; }, values);
  output([](Point& point) -> Matrix& { return point.limits.normals; }, normals, std::ssize(u));
  output(&Point::limit_slopes, slopes, std::ssize(x));

  formulas_ = Evaluator(graph.compile(outputs));
  formulas_.set_parameters(as_span(trim));
}

bool Task::evaluate(const Vector& x, Point& point) {
  const std::span<const double> outputs = formulas_(as_span(x));
  for (const auto& fill : fillers_) fill(outputs.data(), point);
  return std::isfinite(Vector::Map(outputs.data(), std::ssize(outputs)).sum());
}

Index Task::limits_up_to(LimitKind kind) const {
  return std::ranges::upper_bound(limits, kind, {}, &RankedLimit::kind) - limits.begin();
}

void Task::find_curvatures() {
  Graph graph;
  const Exprs x = graph.inputs(problem.states.size());
  Exprs second;
  for (const Expr term : Features(critic_basis, symbols(problem, x)).times())
    for (const Expr slope : gradient(term, x)) append(second, gradient(slope, x));
  Evaluator at(graph.compile(second));
  const Vector scale = (scales * scales.transpose()).reshaped();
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
