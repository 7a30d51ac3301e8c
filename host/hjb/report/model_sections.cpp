#include "hjb/base/text.hpp"
#include "hjb/design/trials.hpp"
#include "hjb/identify/free_run.hpp"
#include "hjb/identify/sensed.hpp"
#include "hjb/report/comparison.hpp"
#include "hjb/report/sections.hpp"

namespace hjb::report {
namespace {

constexpr Index kShownRows = 4000;
constexpr size_t kMostWideCharts = 4;
constexpr double kFreeRows = 500;  // that a plant which does not return by itself is left alone for, at most

Curve region_outline(const Range& x, const Range& y) {
  return {"checked region", list({x.low, x.high, x.high, x.low, x.low}), list({y.low, y.low, y.high, y.high, y.low}),
          Mark::dashed, kGuideColour};
}

}  // namespace

void add_free_run(Page& page, const Identification& identification) {
  const Problem sensed = sensed_part(identification.problem);
  const Series& series = identification.series;
  const Plant plant = fitted_plant(identification.problem, identification.model());
  const double growth = open_loop_growth(plant) * series.step;
  const bool returns = growth * kFreeRows < -0.1;
  const Index free_rows = returns ? 0 : 1 + static_cast<Index>(2 / std::max(growth, 2 / kFreeRows));
  const Index rows =
      std::min({series.values.rows(), kShownRows, returns ? kShownRows : 20 * (free_rows + kStartingRows)});
  const Matrix predicted = free_run(plant, series, free_rows).topRows(rows);
  const Vector time = series.step * counting(rows);

  std::vector<Chart> charts;
  for (const int i : plant.sensors) {
    const std::string& name = identification.problem.states[i].name;
    Curve model{"model", time, predicted.col(i), Mark::line, kOwnColour};
    model.strays = true;
    charts.push_back(
        {name,
         {"time (s)"},
         {},
         {model, {"log", time, series.values.col(sensed.find_state(name)).head(rows), Mark::line, kFaintColour}}});
  }
  page.add_heading(
      "The model's free run",
      text("The model under the logged inputs, from the first {} readings of each run. {} Loads that were not logged "
           "show as a gap between the two.",
           kStartingRows,
           returns ? "It sees no reading after those."
                   : text("The plant does not return by itself, so it starts again after each {}.",
                          counted(free_rows, "free row"))));
  page.add_charts(charts, charts.size() <= kMostWideCharts ? Width::row : Width::third);
}

void add_coverage(Page& page, const Identification& identification) {
  Problem problem = sensed_part(identification.problem);
  std::vector<int> columns;
  std::vector<State> read;
  for (const int i : identification.model().sensors) {
    read.push_back(identification.problem.states[i]);
    columns.push_back(problem.find_state(read.back().name));
  }
  problem.states = read;
  const Matrix& rows = identification.series.values;
  const Matrix logged = wrapped(problem, rows(Eigen::seq(0, Eigen::last, 1 + rows.rows() / kShownRows), columns));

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
                   "Rows from the start of the logs. Where the checked region has none, the model is extrapolated.");
  page.add_charts(charts, problem.state_count() == 1 ? Width::row : Width::third);
}

}  // namespace hjb::report
