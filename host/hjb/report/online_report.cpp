// The report of `online`: the figures of Lee and Choi, for each method.
#include "hjb/base/text.hpp"
#include "hjb/report/page.hpp"
#include "hjb/report/report.hpp"

namespace hjb {
namespace {

using namespace report;
using online::Episode, online::Summary, online::Trace;
using Runs = std::vector<Summary>;

/// A method has one look on every chart.
Curve method_line(const Summary& run, Vector x, Vector y) {
  const bool reference = run.method == online::Method::optimum;
  return {name_of(run.method),
          std::move(x),
          std::move(y),
          reference ? Mark::dashed : Mark::line,
          reference ? "#1f2933" : palette(static_cast<size_t>(run.method)),
          run.diverged()};
}

Page page_with_verdict(const Runs& runs, std::string_view title) {
  std::vector<std::string> warnings, diverged;
  for (const Summary& run : runs) {
    for (const std::string& warning : run.warnings()) warnings.push_back(text("{}: {}", name_of(run.method), warning));
    if (run.diverged()) diverged.push_back(name_of(run.method));
  }
  if (!diverged.empty()) return Page(title, Tone::bad, "Diverged: " + join(diverged), warnings);
  if (!warnings.empty()) return Page(title, Tone::warning, "Finished with warnings", warnings);
  return Page(title, Tone::good, "Every episode settled, within the limits", {});
}

void add_results(Page& page, const Runs& runs) {
  std::vector<std::vector<std::string>> rows{
      {"method", "episodes settled", "first cost", "last cost", "worst violation"}};
  for (const Summary& run : runs) {
    const auto& episodes = run.episodes;
    rows.push_back({name_of(run.method),
                    text("{} of {}", std::ranges::count_if(episodes, &Episode::settled), episodes.size()),
                    text("{:.7g}", episodes.front().cost), text("{:.7g}", episodes.back().cost),
                    text("{:.4g}", std::ranges::max(episodes, {}, &Episode::worst_violation).worst_violation)});
  }
  page.add_table(rows);
}

/// A constraint's left side at each row of a trace.
Vector constraint_values(const Problem& problem, const Constraint& constraint, const Trace& trace) {
  Graph graph;
  const Exprs x = graph.inputs(problem.states.size()), u = graph.inputs(problem.inputs.size());
  Evaluator evaluate(graph.compile(Exprs{parse(constraint.expression, symbols(problem, x, u))}));
  Vector point(x.size() + u.size());
  return Vector::NullaryExpr(trace.time.size(), [&](Index row) {
    point << trace.states.row(row).transpose(), trace.inputs.row(row).transpose();
    return evaluate(as_span(point))[0];
  });
}

void add_episode(Page& page, const Problem& problem, const Runs& runs, size_t episode) {
  std::vector<Chart> charts;
  const auto add = [&](std::string title, Range limits, const std::function<Vector(const Trace&)>& quantity) {
    Chart& chart = charts.emplace_back(Chart{std::move(title), {"time (s)"}, {}, {}, limits});
    for (const Summary& run : runs) {
      const auto numbers = run.trace.episode.array();
      const Index first = (numbers < episode).count(), rows = (numbers == episode).count();
      const Vector values = quantity(run.trace);
      if (rows > 0 && values.size() > 0)
        chart.curves.push_back(method_line(run, run.trace.time.segment(first, rows), values.segment(first, rows)));
    }
  };
  for (int i = 0; i < problem.state_count(); ++i)
    add(problem.states[i].name, problem.states[i].limit.value_or(Range()),
        [&](const Trace& trace) { return trace.states.col(i); });
  for (int j = 0; j < problem.input_count(); ++j)
    add(problem.inputs[j].name, problem.inputs[j].range, [&](const Trace& trace) { return trace.inputs.col(j); });
  if (runs.front().has_critic()) add("Value", {}, &Trace::value);

  for (const Constraint& constraint : problem.constraints)
    add(constraint.expression + " ≤ 0", {.high = 0},
        [&](const Trace& trace) { return constraint_values(problem, constraint, trace); });
  page.add_heading(text("Episode {}", episode),
                   "The states, the inputs, any critic's value and any constraints. Red bands lie beyond a limit.");
  page.add_charts(charts);
}

void add_learning(Page& page, const Runs& runs) {
  const Axis time{"time over all episodes (s)"};
  Chart errors{"Size of the Bellman error", time, {"", true}}, costs{"Cost of each episode", counter("episode"), {}};
  std::vector<Chart> weights, multipliers;
  for (const Summary& run : runs) {
    const Trace& trace = run.trace;
    const Vector t = trace.time.array() + (trace.episode.array() - 1) * run.episodes.front().duration;
    const Index episodes = std::ssize(run.episodes);
    const std::string& method = name_of(run.method);
    if (run.has_critic()) errors.curves.push_back(method_line(run, t, trace.bellman_error.cwiseAbs()));
    costs.curves.push_back(method_line(run, counting(episodes),
                                       Vector::NullaryExpr(episodes, [&](Index k) { return run.episodes[k].cost; })));
    costs.curves.back().mark = Mark::line_and_points;
    if (!run.has_critic())
      weights.push_back(
          largest_columns("Each input's effect, over the policy's", time, t, trace.gain_factors, run.inputs));
    else if (run.method != online::Method::optimum)
      weights.push_back(largest_columns(method + ": critic weights", time, t, trace.weights, run.critic_terms));
    if (!trace.multipliers.isZero(0))
      multipliers.push_back(largest_columns(method + ": multipliers", time, t, trace.multipliers, run.multipliers));
  }
  if (!errors.curves.empty()) weights.push_back(errors);
  if (std::ranges::any_of(runs, [](const Summary& run) { return run.episodes.size() > 1; })) weights.push_back(costs);
  page.add_heading("Learning",
                   errors.curves.empty()
                       ? "The factors by which the policy's model and actor were corrected."
                       : "The critic's weights, and how far its value is from meeting the Bellman equation.");
  page.add_charts(weights);
  if (multipliers.empty()) return;
  page.add_heading("Multipliers", "A limit's multiplier rises above zero while that limit holds the input back.");
  page.add_charts(multipliers);
}

}  // namespace

std::string report_html(const Problem& problem, const Runs& runs, std::string_view title) {
  Page page = page_with_verdict(runs, title);
  add_results(page, runs);
  size_t last = 1;
  for (const Summary& run : runs) last = std::max(last, run.episodes.size());
  add_episode(page, problem, runs, 1);
  if (last > 1) add_episode(page, problem, runs, last);
  add_learning(page, runs);
  return page.html();
}

}  // namespace hjb
