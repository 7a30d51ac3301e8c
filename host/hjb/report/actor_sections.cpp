#include "hjb/base/text.hpp"
#include "hjb/control/controller.hpp"
#include "hjb/report/chart/scale.hpp"
#include "hjb/report/sections.hpp"
#include "hjb/report/summary.hpp"

namespace hjb::report {
namespace {

constexpr Index kGrid = 49;  // points along each side of a slice

/// The actor's inputs for the problem's own states, with any hidden ones at rest.
Program law_of(const RegulatedPlant& plant, const Expansion& actor) {
  Graph graph;
  Exprs x = constants(plant.rest);
  std::ranges::copy(graph.inputs(plant.own_states), x.begin());
  return graph.compile(StaticLaw{actor, {plant.rest, plant.problem.trim()}}(plant.problem, x));
}

/// With a signal's name in place of the formula for its deviation, scaled or not, whose digits would fill a legend. An
/// input in an actor's term stands for its last value.
std::vector<std::string> short_term_names(const Problem& problem, Basis basis) {
  for (std::string& factor : basis.factors) {
    const size_t first = factor.starts_with('(');
    const size_t end = std::min(factor.find_first_of(" /"), factor.size());
    const std::string name = factor.substr(first, end - first);
    if (!is_symbol_name(name) || factor.find_first_not_of("0123456789.e+-/) ", end) != std::string::npos) continue;
    factor = std::ranges::count(problem.inputs, name, &Input::name) > 0 ? "last_" + name : name;
  }
  return basis.names();
}

/// `weights_of` gives an iterate's weights. A basis that grew had none for its later terms at first.
Chart weights_chart(std::string title, const TrainedActor& candidate, const std::vector<std::string>& terms,
                    auto weights_of) {
  Matrix weights = Matrix::Zero(std::ssize(candidate.history), std::ssize(terms));
  for (Index k = 0; k < weights.rows(); ++k) {
    const Vector row = weights_of(candidate.history[k]);
    weights.row(k).head(row.size()) = row;
  }
  Chart chart = largest_columns(std::move(title), counter("iteration"), counting(weights.rows()), weights, terms);
  for (Curve& curve : chart.curves) curve.mark = Mark::line_and_points;
  return chart;
}

/// One output of a program of the state, as states leave the set point one or two at a time.
class Slices {
 public:
  Slices(const Policy& policy, const Program& program, int output)
      : problem_(policy.problem), axes_(modelled_states(policy)), evaluate_(program), output_(output) {}

  bool has_map() const { return axes_.size() > 1; }

  /// The two states along which it changes most; a lone state is both.
  std::array<Index, 2> strongest_states() {
    Vector changes =
        Vector::NullaryExpr(std::ssize(axes_), [&](Index k) { return chart::extent(line(axes_[k])).width(); });
    std::array<Index, 2> states{};
    for (Index& state : states) {
      Index k = 0;
      changes.maxCoeff(&k);
      changes[k] = -1;
      state = axes_[k];
    }
    return states;
  }

  Vector grid(Index state) const {
    return Vector::LinSpaced(kGrid, problem_.states[state].range->low, problem_.states[state].range->high);
  }

  Vector line(Index state) { return line(state, problem_.setpoint()); }

  Chart map(std::string title, std::optional<double> centre) {
    const auto [across, up] = std::ranges::minmax(strongest_states());
    HeatMap map{Matrix(kGrid, kGrid), centre};
    Vector x = problem_.setpoint();
    for (Index j = 0; const double value : grid(up)) {
      x[up] = value;
      map.values.col(j++) = line(across, x);
    }
    const State &a = problem_.states[across], &b = problem_.states[up];
    return {std::move(title), {a.name, false, *a.range}, {b.name, false, *b.range}, {setpoint_mark(a, b)}, {}, map};
  }

 private:
  Vector line(Index state, Vector x) {
    Vector values = grid(state);
    for (double& value : values) {
      x[state] = value;
      value = evaluate_(as_span(x))[output_];
    }
    return values;
  }

  const Problem& problem_;
  std::vector<int> axes_;
  Evaluator evaluate_;
  int output_;
};

}  // namespace

void add_convergence(Page& page, const Solution& solution) {
  if (solution.selection.candidates.size() < 2) return;
  const Problem& problem = solution.design->problem;
  const auto learned = std::span(solution.selection.candidates).subspan(1);
  const TrainedActor& shown = solution.selection.winner > 0
                                  ? solution.selection.candidates[solution.selection.winner]
                                  : *std::ranges::min_element(learned, {}, &TrainedActor::excess);
  std::vector<Chart> charts{{"Step in all weights", counter("iteration"), {"", true}}};
  for (const TrainedActor& candidate : learned) {
    const Index count = std::ssize(candidate.history);
    const Vector steps = Vector::NullaryExpr(count, [&](Index k) { return candidate.history[k].change; });
    charts[0].curves.push_back({label(candidate), counting(count), steps, Mark::line_and_points});
  }
  if (shown.critic)
    charts.push_back(weights_chart("Critic weights", shown, short_term_names(problem, shown.critic->basis),
                                   [](const Iterate& iterate) { return iterate.critic; }));
  for (int j = 0; j < problem.input_count() && shown.actor.network.empty(); ++j)
    charts.push_back(weights_chart("Actor weights for " + problem.inputs[j].name, shown,
                                   short_term_names(problem, shown.actor.basis),
                                   [&](const Iterate& iterate) { return iterate.actor.row(j); }));
  page.add_heading(
      "Convergence",
      text("Each method's steps, and the largest weights of {}: {}. In a term, a state stands for its offset from the "
           "set point, which rollout also scales by its range.",
           solution.selection.winner > 0 ? "the chosen one" : "the best of them, which did not beat LQR",
           label(shown)));
  page.add_charts(charts);
}

void add_slices(Page& page, const Solution& solution) {
  const Problem& problem = solution.policy.problem;
  const Policy& policy = solution.policy;
  if (solution.chosen.empty() && !policy.law) return;
  const Program controller =
      solution.chosen.empty() ? guarded_controller(policy) : law_of(*solution.design, policy.actor);
  const Program regulator = law_of(*solution.design, lqr_actor(*solution.design));
  std::vector<Chart> charts;
  for (int j = 0; j < problem.input_count(); ++j) {
    const Input& input = problem.inputs[j];
    Slices own(policy, controller, j);
    Slices lqr(policy, regulator, j);
    const Index state = own.strongest_states()[0];
    const Vector x = own.grid(state);
    charts.push_back({input.name,
                      {problem.states[state].name},
                      {},
                      {own_line(x, own.line(state)), lqr_line(x, lqr.line(state))},
                      input.range});
    if (own.has_map()) charts.push_back(own.map(input.name, input.trim));
  }
  Slices value(policy, value_function(policy), 0);
  if (value.has_map()) {
    charts.push_back(value.map("Value", std::nullopt));
  } else {
    const Index state = value.strongest_states()[0];
    charts.push_back({"Value", {problem.states[state].name}, {}, {own_line(value.grid(state), value.line(state))}});
  }
  page.add_heading("Policy and value",
                   "Each input, and the critic's estimate of the cost to come, along the states that change it most. "
                   "Any other states are at rest.");
  page.add_charts(charts);
}

}  // namespace hjb::report
