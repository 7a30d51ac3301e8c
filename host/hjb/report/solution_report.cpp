// The report of `solve` and `check`.
#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"
#include "hjb/report/chart/scale.hpp"
#include "hjb/report/comparison.hpp"
#include "hjb/report/page.hpp"
#include "hjb/report/report.hpp"

namespace hjb {
namespace {

using namespace report;

constexpr Index kGrid = 49;  // points along each side of a slice
constexpr auto kOwnColour = "#0072b2", kLqrColour = "#d55e00", kGuideColour = "#1f2933";

Vector list(std::initializer_list<double> values) { return to_vector({values.begin(), values.size()}); }

Curve own_line(const Vector& x, const Vector& y) { return {"controller", x, y, Mark::line, kOwnColour}; }
Curve lqr_line(const Vector& x, const Vector& y) { return {"LQR", x, y, Mark::dashed, kLqrColour}; }

Curve dots(const Vector& x, const Vector& y, std::string label = "") {
  return {std::move(label), x, y, Mark::points, kOwnColour};
}

Curve setpoint_mark(const State& across, const State& up) {
  return {"set point", list({across.setpoint}), list({up.setpoint}), Mark::cross, kGuideColour};
}

std::vector<Figure> headline_figures(const Solution& solution) {
  const Verdict& verdict = solution.verdict;
  std::vector<Figure> figures{
      {text("{:.1f}%", 100 * verdict.settled), text("of starts settle (LQR: {:.1f}%)", 100 * verdict.lqr_settled)}};
  if (verdict.lqr_settled > 0)
    figures.push_back({text("{:.1f}%", 100 * verdict.cost_ratio), "of LQR's cost, where both settle"});
  if (!solution.contenders.empty()) figures.push_back({label(solution.contenders[solution.winner]), "was chosen"});
  figures.push_back({text("{:.2f} s", solution.seconds), "on " + solution.hardware});
  return figures;
}

/// A refusal has no headline figures: they could look good on a model that is not to be believed.
Page page_with_verdict(const Solution& solution, std::string_view title) {
  const Verdict& verdict = solution.verdict;
  Page page =
      verdict.passed() ? Page(title, Tone::good, "Passed", {}) : Page(title, Tone::bad, "Refused", {verdict.refusal});
  if (verdict.passed()) page.add_figures(headline_figures(solution));
  std::vector<Section> sections = summary_sections(solution);
  sections.erase(sections.begin());  // the verdict
  page.add_sections(sections);
  return page;
}

Chart cost_ratios(const Comparison& comparison) {
  const Vector& lqr_costs = comparison.lqr_costs;
  const Vector percents =
      lqr_costs.array().isFinite().select(100 * comparison.costs.cwiseQuotient(lqr_costs), kInfinity);
  const Range span = chart::extent(lqr_costs, true);
  return {
      text("Cost from {} starts", percents.size()),
      {"LQR's cost", true},
      {"% of LQR's"},
      {dots(lqr_costs, percents, "a start that both settle"), lqr_line(list({span.low, span.high}), list({100, 100}))}};
}

void add_closed_loop(Page& page, const Solution& solution) {
  const Problem& problem = solution.plant->problem;
  const Comparison comparison = compare_with_lqr(solution);
  const Simulation &own = comparison.run, &lqr = comparison.lqr_run;
  std::vector<Chart> charts;
  const auto add_column = [&](std::string title, Range limits = {}) {
    const Index column = 1 + std::ssize(charts);
    std::vector curves{own_line(own.trajectory.col(0), own.trajectory.col(column)),
                       lqr_line(lqr.trajectory.col(0), lqr.trajectory.col(column))};
    curves[0].strays = !own.settled, curves[1].strays = !lqr.settled;
    charts.push_back({std::move(title), {"time (s)"}, {}, curves, limits});
  };
  std::vector<std::string> start;
  for (int i = 0; const State& state : problem.states) {
    start.push_back(text("{} = {:.3g}", state.name, comparison.start[i++]));
    add_column(state.name);
  }
  for (const Input& input : problem.inputs) add_column(input.name, input.range);
  add_column("Cost so far");
  if ((comparison.costs + comparison.lqr_costs).array().isFinite().any()) charts.push_back(cost_ratios(comparison));
  page.add_heading("Closed loop",
                   text("From {}: {}. The plant is the {} model{}. Red bands lie beyond an input's limits.{}",
                        join(start), comparison.choice, solution.fit ? "fitted" : "declared",
                        solution.fit && solution.fit->model.friction.basis.size() > 0 ? ", without its friction" : "",
                        own.settled && lqr.settled ? "" : " A run that goes far outside the ranges is cut short."));
  page.add_charts(charts);
}

/// With a state's name in place of the formula for its deviation, scaled or not, whose digits would fill a legend.
std::vector<std::string> short_term_names(const Problem& problem, Basis basis) {
  for (const State& state : problem.states)
    for (const double unit : {1.0, state.box()})
      std::ranges::replace(basis.factors, offset_formula(state.name, state.setpoint, unit), state.name);
  return basis.names();
}

/// `weights_of` gives an iterate's weights. A basis that grew had none for its later terms at first.
Chart weights_chart(std::string title, const Contender& contender, const std::vector<std::string>& terms,
                    auto weights_of) {
  Matrix weights = Matrix::Zero(std::ssize(contender.history), std::ssize(terms));
  for (Index k = 0; k < weights.rows(); ++k) {
    const Vector row = weights_of(contender.history[k]);
    weights.row(k).head(row.size()) = row;
  }
  Chart chart = largest_columns(std::move(title), counter("iteration"), counting(weights.rows()), weights, terms);
  for (Curve& curve : chart.curves) curve.mark = Mark::line_and_points;
  return chart;
}

void add_convergence(Page& page, const Solution& solution) {
  if (solution.contenders.size() < 2) return;
  const Problem& problem = solution.plant->problem;
  const auto learned = std::span(solution.contenders).subspan(1);
  const Contender& shown = solution.winner > 0 ? solution.contenders[solution.winner]
                                               : *std::ranges::min_element(learned, {}, &Contender::excess);
  std::vector<Chart> charts{{"Step in all weights", counter("iteration"), {"", true}}};
  for (const Contender& contender : learned) {
    const Index count = std::ssize(contender.history);
    const Vector steps = Vector::NullaryExpr(count, [&](Index k) { return contender.history[k].change; });
    charts[0].curves.push_back({label(contender), counting(count), steps, Mark::line_and_points});
  }
  if (shown.critic)
    charts.push_back(weights_chart("Critic weights", shown, short_term_names(problem, shown.critic->basis),
                                   [](const Iterate& iterate) { return iterate.critic; }));
  for (int j = 0; const Input& input : problem.inputs) {
    charts.push_back(weights_chart("Actor weights for " + input.name, shown,
                                   short_term_names(problem, shown.actor.basis),
                                   [&](const Iterate& iterate) { return iterate.actor.row(j); }));
    ++j;
  }
  page.add_heading(
      "Convergence",
      text("Each method's steps, and the largest weights of {}: {}. In a term, a state stands for its offset from the "
           "set point, which rollout also scales by its range.",
           solution.winner > 0 ? "the chosen one" : "the best of them, which did not beat LQR", label(shown)));
  page.add_charts(charts);
}

/// One output of a program of the state, as states leave the set point one or two at a time.
class Slices {
 public:
  Slices(const Problem& problem, const Program& program, int output)
      : problem_(problem), evaluate_(program), output_(output) {}

  /// The two states along which it changes most; a lone state is both.
  std::array<Index, 2> strongest_states() {
    Vector changes = Vector::NullaryExpr(problem_.state_count(), [&](Index i) {
      const Range range = chart::extent(line(i));
      return range.high - range.low;
    });
    std::array<Index, 2> states{};
    for (Index& state : states) changes.maxCoeff(&state), changes[state] = -1;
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
    for (Index j = 0; const double value : grid(up)) x[up] = value, map.values.col(j++) = line(across, x);
    const State &a = problem_.states[across], &b = problem_.states[up];
    return {std::move(title), {a.name, false, *a.range}, {b.name, false, *b.range}, {setpoint_mark(a, b)}, {}, map};
  }

 private:
  Vector line(Index state, Vector x) {
    Vector values = grid(state);
    for (double& value : values) x[state] = value, value = evaluate_(as_span(x))[output_];
    return values;
  }

  const Problem& problem_;
  Evaluator evaluate_;
  int output_;
};

void add_slices(Page& page, const Solution& solution) {
  const Problem& problem = solution.plant->problem;
  const Policy& policy = solution.policy;
  const Program controller = guarded_controller(policy),
                regulator = guarded_controller(on_checked_plant(solution, lqr_actor(*solution.plant)));
  std::vector<Chart> charts;
  for (int j = 0; j < problem.input_count(); ++j) {
    const Input& input = problem.inputs[j];
    Slices own(problem, controller, j), lqr(problem, regulator, j);
    const Index state = own.strongest_states()[0];
    const Vector x = own.grid(state);
    charts.push_back({input.name,
                      {problem.states[state].name},
                      {},
                      {own_line(x, own.line(state)), lqr_line(x, lqr.line(state))},
                      input.range});
    if (problem.state_count() > 1) charts.push_back(own.map(input.name, input.trim));
  }
  Slices value(problem, value_function(policy), 0);
  charts.push_back(problem.state_count() > 1
                       ? value.map("Value", std::nullopt)
                       : Chart{"Value", {problem.states[0].name}, {}, {own_line(value.grid(0), value.line(0))}});
  page.add_heading("Policy and value",
                   "Each input, and the critic's estimate of the cost to come, along the states that change it most. "
                   "Any other states are at the set point.");
  page.add_charts(charts);
}

Curve region_outline(const Range& x, const Range& y) {
  return {"checked region", list({x.low, x.high, x.high, x.low, x.low}), list({y.low, y.low, y.high, y.high, y.low}),
          Mark::dashed, kGuideColour};
}

void add_coverage(Page& page, const Solution& solution) {
  const Problem& problem = solution.plant->problem;
  const Matrix logged = wrapped(problem, solution.logged_states);

  std::vector<Chart> charts;
  for (int i = 0; i < problem.state_count(); i += 2) {
    const int up = std::min(i + 1, problem.state_count() - 1), across = up - 1;
    // A lone state is drawn along the logs.
    const State a = across < 0 ? State{.name = "share of the logs", .range = Range{0, 1}} : problem.states[across];
    const State& b = problem.states[up];
    const Vector x = across < 0 ? Vector(counting(logged.rows()) / logged.rows()) : logged.col(across);
    charts.push_back({across < 0 ? b.name : text("{} and {}", a.name, b.name),
                      {a.name},
                      {b.name},
                      {setpoint_mark(a, b), region_outline(*a.range, *b.range), dots(x, logged.col(up), "logged")}});
  }
  page.add_heading("What the logs cover",
                   "Rows from throughout the logs. Where the checked region has none, the model is extrapolated.");
  page.add_charts(charts);
}

void add_fit(Page& page, const Fit& fit) {
  const Evidence& evidence = fit.evidence;
  std::vector<Chart> charts;
  for (int i = 0; i < fit.problem.state_count(); ++i) {
    const Vector measured = evidence.measured.col(i), predicted = evidence.predicted.col(i);
    if (measured == predicted) continue;  // nothing was fitted, as its rate is another state
    charts.push_back({text("Rate of {}: {:.2g}% error", fit.problem.states[i].name, 100 * evidence.errors[i]),
                      {"measured"},
                      {"predicted"},
                      {dots(measured, predicted), {"", measured, measured, Mark::line, "#cbd2d9"}}});
  }
  page.add_heading("The model against held-out data",
                   "Mean rates over windows in the last fifth of the logs, and what a fit to the rest predicts. An "
                   "error is the rms miss over the rms rate, with each fifth held out in turn.");
  page.add_charts(charts);
}

}  // namespace

std::string report_html(const Solution& solution, std::string_view title) {
  Page page = page_with_verdict(solution, title);
  try {
    add_closed_loop(page, solution);
  } catch (const InputError& error) {  // from a controller too broken to simulate, whose refusal must still be shown
    page.add_heading("Closed loop", text("It cannot be simulated: {}.", error.what()));
  }
  add_convergence(page, solution);
  add_slices(page, solution);
  if (solution.fit) add_coverage(page, solution), add_fit(page, *solution.fit);
  return page.html();
}

}  // namespace hjb
