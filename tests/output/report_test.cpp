#include "hjb/report/report.hpp"

#include <rapidcheck.h>

#include <bit>
#include <sstream>

#include "hjb/base/text.hpp"
#include "hjb/problem/problem_file.hpp"
#include "hjb/report/chart/scale.hpp"
#include "hjb/report/chart/shapes.hpp"
#include "hjb/report/comparison.hpp"
#include "hjb/verify/record.hpp"
#include "support/support.hpp"

namespace hjb::test {
namespace {

using chart::Pixel, chart::Pixels;
using ::testing::AllOf, ::testing::ContainsRegex, ::testing::ElementsAre, ::testing::Not;

/// The points of each stroke of SVG path data.
std::vector<Pixels> strokes(const std::string& path) {
  std::vector<Pixels> result;
  std::istringstream parts(path.substr(1));
  for (std::string part; std::getline(parts, part, 'M');) {
    std::istringstream numbers(part);
    result.emplace_back();
    for (Pixel pixel{}; numbers >> pixel.x >> pixel.y;) result.back().push_back(pixel);
  }
  return result;
}

double signed_area(const Pixels& loop) {
  double area = 0;
  for (Pixel last = loop.back(); const Pixel& pixel : loop)
    area += (last.x * pixel.y - pixel.x * last.y) / 2, last = pixel;
  return area;
}

std::vector<std::string> tick_labels(const Axis& axis, const Range& data) {
  std::vector<std::string> labels;
  for (const chart::Tick& tick : chart::Scale(axis, data, 0, 300, 0).ticks(60))
    if (!tick.label.empty()) labels.push_back(tick.label);
  return labels;
}

auto has_chart(const std::string& title) { return HasSubstr("aria-label=\"" + title); }
auto has_verdict(const std::string& verdict) { return HasSubstr("<h1>" + verdict); }
auto is_self_contained() { return Not(ContainsRegex("<script|<link|<img|href=|src=|url\\(|@import")); }
auto has_only_finite_numbers() { return Not(ContainsRegex("[-M \">](nan|inf)[ \"<hmz]")); }

/// dx/dt = x + u at a cost of x^2 + u^2. Without limits, V = (1 + sqrt 2) x^2 and x decays at a rate of sqrt 2.
std::string scalar_problem(const std::string& limits = "") {
  return "state = [{name = 'x', range = [-1, 1], dynamics = 'x + u'}]\ninput = [{name = 'u'" + limits +
         "}]\ncost = {state = 'x^2'}\n";
}

TEST(Chart, TicksFallOnRoundNumbers) {
  EXPECT_THAT(tick_labels({}, {-0.31, 0.22}), ElementsAre("-0.3", "-0.2", "-0.1", "0", "0.1", "0.2"));
  EXPECT_THAT(tick_labels({.whole = true}, {0.9, 2.1}), ElementsAre("1", "2"));
  EXPECT_THAT(tick_labels({.log = true}, {1e3, 1e7}), ElementsAre("1000", "10000", "1e5", "1e6", "1e7"));
  EXPECT_THAT(tick_labels({.log = true}, {1.5, 60}), ElementsAre("2", "5", "10", "20", "50"));
}

TEST(Chart, ALogAxisSpacesDecadesEvenly) {
  const chart::Scale scale({.log = true}, {0.01, 100}, 200, 0, 0);
  EXPECT_NEAR(scale(10), 50, 1e-9);
  EXPECT_TRUE(std::isnan(scale(0)) && std::isnan(scale(-1)));
}

TEST(Chart, AThinnedLineKeepsItsPeakAndItsGap) {
  Pixels pixels(100'000);
  for (int k = 0; Pixel& pixel : pixels) pixel = {k * 0.003, 50 + std::sin(k)}, ++k;
  pixels[12'345].y = 99, pixels[70'000].y = std::nan("");
  const std::vector<Pixels> drawn = strokes(chart::line_path(pixels));
  ASSERT_EQ(drawn.size(), 2);
  EXPECT_LE(drawn[0].size() + drawn[1].size(), 4 * 300);
  const Pixel peak = std::ranges::max(drawn[0], {}, &Pixel::y);
  EXPECT_NEAR(peak.x, 37.035, 0.1);
  EXPECT_EQ(peak.y, 99);
}

TEST(Chart, AContourEnclosesTheRightArea) {
  const Matrix radii = Matrix::NullaryExpr(51, 51, [](Index i, Index j) { return std::hypot(i - 25, j - 15); });
  const std::vector<Pixels> loops = strokes(chart::contour_path(radii, 10, 500, 250));
  ASSERT_EQ(loops.size(), 2);  // the frame, and an ellipse cut out of it
  EXPECT_NEAR(std::abs(signed_area(loops[0]) + signed_area(loops[1])), 500 * 250 - kTurn / 2 * 100 * 50, 100);
  EXPECT_NEAR(std::ranges::min(loops[1], {}, &Pixel::y).y, 125, 0.2);  // columns run upwards
}

TEST(Chart, AnyNumbersGiveASmallPictureWithFiniteCoordinates) {
  const auto any_double = rc::gen::oneOf(
      rc::gen::map(rc::gen::resize(100, rc::gen::arbitrary<std::uint64_t>()),
                   [](auto bits) { return std::bit_cast<double>(bits); }),
      rc::gen::element(0.0, 1.0, 1 + 1e-15, -2.0, 5e-324, 1e308, -1e308, kInfinity, -kInfinity, std::nan("")));
  EXPECT_PROPERTY([&](bool log_x, bool log_y, bool strays) {
    const auto numbers = [&](size_t count) {
      return to_vector(*rc::gen::container<std::vector<double>>(count, any_double));
    };
    const size_t count = *rc::gen::inRange(0, 6);
    const Chart lines{"",
                      {"", log_x},
                      {"", log_y},
                      {{"a", numbers(count), numbers(count), Mark::line_and_points},
                       {"b", numbers(count), numbers(count), Mark::cross, "", strays}},
                      {*any_double, *any_double}};
    const Chart map{"", {"", false, {0, 1}}, {"", false, {0, 1}}, {}, {}, HeatMap{numbers(4).reshaped(2, 2), 0}};
    const std::string picture = svg(lines) + svg(map);
    RC_ASSERT(picture.find("nan") == std::string::npos && picture.find("inf") == std::string::npos);
    RC_ASSERT(picture.size() < 30'000U);
  });
}

TEST(Chart, WordsStayText) {
  const std::string words = "<b>\"&";
  const std::string picture = svg(Chart{words, {words}, {words}, {{words, Vector::Ones(1), Vector::Ones(1)}}});
  EXPECT_THAT(picture, AllOf(Not(HasSubstr("<b>")), HasSubstr(">&#60;b&#62;&#34;&#38;<")));
}

TEST(Report, ItsRunsAreTheKnownOptimumOfAScalarPlant) {
  const Solution solution = solve(parse_problem(scalar_problem()), {});
  const report::Comparison comparison = report::compare_with_lqr(solution);
  const double start = comparison.start[0], root = std::numbers::sqrt2;
  EXPECT_GT(std::abs(start), 0.7);
  for (const Simulation& run : {comparison.run, comparison.lqr_run}) {
    const Vector last = run.trajectory.bottomRows(1).transpose();
    EXPECT_NEAR(last[1], start * std::exp(-root * last[0]), 1e-4);
    EXPECT_NEAR(last[1], 0, 0.015);
    EXPECT_NEAR(last[3], (1 + root) * start * start, 1e-3);
  }
  EXPECT_THAT(report_html(solution),
              AllOf(has_verdict("Passed"), HasSubstr("did not beat LQR"), has_chart("Value"),
                    Not(HasSubstr("free run")), has_chart("u: phase"), has_only_finite_numbers()));
}

TEST(Report, WithLogsItRunsTheFitAndNotWhatIsDeclared) {
  Problem problem = parse_problem(scalar_problem(", range = [-4, 4], trim = 0"));
  LogTable log = record(problem, {.rows = 4000});
  log.name = "<i>log";
  problem.states[0].dynamics = "x - u";
  const Solution solution = solve(problem, {log});
  EXPECT_TRUE(report::compare_with_lqr(solution).run.settled);
  EXPECT_THAT(
      report_html(solution, "<i>title"),
      AllOf(HasSubstr("free run"), HasSubstr("other models"), HasSubstr("checked region"), HasSubstr("&#60;i&#62;log"),
            HasSubstr("&#60;i&#62;title"), Not(HasSubstr("<i>")), is_self_contained(), has_only_finite_numbers()));
}

TEST(Report, ItShowsAStartThatOnlyOneControllerSettles) {
  const Problem problem = parse_problem(scalar_problem());
  Policy policy = solve(problem, {}).policy;
  policy.law->actor = {make_basis(problem, {{1, 3}}), Matrix{{-2, 4}}};  // repels beyond |x| = 1/2
  const Solution solution = check(problem, policy, {});
  const report::Comparison comparison = report::compare_with_lqr(solution);
  EXPECT_GT(std::abs(comparison.start[0]), 0.5);
  EXPECT_TRUE(comparison.lqr_run.settled && !comparison.run.settled);
  EXPECT_THAT(comparison.choice, HasSubstr("LQR settles and the controller does not"));

  EXPECT_THAT(report_html(solution), AllOf(has_verdict("Refused"), HasSubstr(">fails<"), Not(HasSubstr("raising"))));

  policy.law->actor.weights(0, 0) = std::nan("");
  EXPECT_THAT(report_html(check(problem, policy, {})), AllOf(has_verdict("Refused"), has_chart("Value")));
}

TEST(Report, ItCopesWithManyStatesAndInputs) {
  std::string toml = "cost = {state = 'x0^2'}\ninput = [{name = 'u0'}, {name = 'u1', range = [-1, inf]}]\n";
  for (int i = 0; i < 13; ++i)
    toml += text("[[state]]\nname = 'x{0}'\nrange = [-1, 1]\ndynamics = 'u{1} - {2}*x{0}'\n", i, i % 2, 1 + 0.1 * i);
  const std::string page = report_html(attempt(parse_problem(toml), {}, {.method = "direct", .degree = 2}));
  EXPECT_THAT(page, AllOf(has_chart("x12"), has_chart("Actor weights for u1"), has_chart("Critic weights (8 of 91)"),
                          has_only_finite_numbers()));
  EXPECT_LT(page.size(), 400'000);
}

TEST(ReportOption, NoChartIsOfAStateThatTheLogsSayNothingOf) {
  const Scratch folder;
  const Outcome outcome = folder.shell(
      "hjb record $DATA/heater.toml --rows 2000 --noise 0.002 -o oven.csv && hjb solve $DATA/heater.toml oven.csv "
      "--report r.html");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(folder.read("r.html"),
              AllOf(has_chart("Value"), HasSubstr(">temperature<"), Not(HasSubstr(">element<"))));
}

TEST(ReportOption, SolveAndCheckWriteIt) {
  const Scratch folder;
  folder.write("p.toml", scalar_problem());
  const Outcome outcome =
      folder.shell("hjb solve p.toml -o p.json --report s.html && hjb check p.toml p.json --report c.html");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(folder.read("s.html"), AllOf(has_verdict("Passed"), HasSubstr("Convergence")));
  EXPECT_THAT(folder.read("c.html"),
              AllOf(has_verdict("Passed"), has_chart("Cost so far"), Not(HasSubstr("Convergence"))));
}

TEST(ReportOption, ARefusalHeadsThePageAndKeepsItsStatus) {
  const Scratch folder;
  folder.write("weak.toml", scalar_problem(", range = [-0.01, 0.01]"));
  folder.write("short.csv", "t,x,u\n0,0,0\n1,1,0.005\n2,-1,0\n");
  for (const std::string logs : {"", "short.csv"}) {  // with a controller to show, and with none
    const Outcome outcome = folder.shell("hjb solve -q weak.toml --report r.html " + logs);
    EXPECT_EQ(outcome.status, 3) << outcome.err;
    EXPECT_THAT(folder.read("r.html"), has_verdict("Refused</h1><p>" + escaped(outcome.err.substr(5, 30))));
  }
}

TEST(ReportOption, ItOverwritesNoInput) {
  const Scratch folder;
  folder.write("p.toml", scalar_problem());
  for (const std::string command : {"solve", "online --x0=1"})
    EXPECT_EQ(folder.shell("hjb " + command + " p.toml --report p.toml").status, 2);
  EXPECT_EQ(folder.read("p.toml"), scalar_problem());
}

TEST(ReportOption, OnlineShowsEachMethod) {
  const Scratch folder;
  const Outcome outcome =
      folder.shell("hjb online $DATA/lee_choi_constrained.toml --x0=-5,5 --compare --episodes 2 --report r.html");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(folder.read("r.html"),
              AllOf(HasSubstr("<p>td: a limit was broken"), HasSubstr("Episode 2"), has_chart("0.3*x2 - u - 2"),
                    has_chart("auto: critic weights"), has_chart("paper: multipliers"),
                    has_chart("Size of the Bellman error"), is_self_contained(), has_only_finite_numbers()));
}

TEST(ReportOption, OnlineReportsADivergence) {
  const Scratch folder;
  folder.write("weak.toml", scalar_problem(", range = [-0.01, 0.01]"));
  EXPECT_EQ(folder.shell("hjb online weak.toml --x0=1 --report r.html").status, 3);
  EXPECT_THAT(folder.read("r.html"), AllOf(has_verdict("Diverged"), has_only_finite_numbers()));
}

}  // namespace
}  // namespace hjb::test
