// Signals on their own clocks, and the even clock that they are put on.
#include <rapidcheck.h>

#include "hjb/base/philox.hpp"
#include "logs/reading.hpp"

namespace hjb::test {
namespace {

constexpr int kRows = 600;
constexpr int kHold = 15;

double t(int k) { return 100 + k / 50.0; }
double x(int k) { return std::sin(k / 30.0); }
double v(int k) { return std::cos(k / 20.0); }
double u(int k) { return uniform(1, k / kHold, 0); }

const Problem kProblem{.states = {{"x"}, {"v"}}, .inputs = {{"u"}}};
const Matrix kTruth =
    Matrix::NullaryExpr(kRows, 3, [](Index k, Index j) { return std::array{x, v, u}[j](static_cast<int>(k)); });

using Files = std::vector<std::pair<std::string, std::string>>;

Log read_files(const Files& files, const Problem& problem = kProblem, const ReadOptions& options = {}) {
  const Scratch scratch;
  std::vector<LogSource> sources;
  for (const auto& [name, content] : files) sources.emplace_back(scratch.write(name, content));
  return read_logs(problem, sources, options);
}

Series series_of(const Files& files, const Problem& problem = kProblem, const ReadOptions& options = {}) {
  return resample(problem, read_files(files, problem, options));
}

std::vector<Index> run_lengths(const Series& series) {
  std::vector<Index> counts(series.runs.size());
  std::ranges::transform(series.runs, counts.begin(), &hjb::Run::count);
  return counts;
}

std::string cell(bool is_logged, double value) { return is_logged ? text("{}", value) : ""; }

std::string states(int first = 0, int count = kRows) {
  return lines_of("t,x,v", count, [&](int k) { return text("{},{},{}\n", t(first + k), x(first + k), v(first + k)); });
}

std::string inputs(int every, int first = 0, int count = kRows) {
  return lines_of("t,u", count / every,
                  [&](int k) { return text("{},{}\n", t(first + k * every), u(first + k * every)); });
}

/// One table, in which `has(k, signal)` says which cells are filled.
Files table_with(const auto& has) {
  const auto row = [&](int k) {
    return text("{},{},{},{}\n", t(k), cell(has(k, 'x'), x(k)), cell(has(k, 'v'), v(k)), cell(has(k, 'u'), u(k)));
  };
  return {{"log.csv", lines_of("t,x,v,u", kRows, row)}};
}

TEST(Merge, EachLayoutGivesTheSameSeriesExactly) {
  const auto log = [](const std::string& header, const auto& row) {
    return Files{{"log.csv", lines_of(header, kRows, row)}};
  };
  const auto slow = [](int k, double value) { return cell(5 * k < kRows, value); };
  const auto own_clocks = [&](int k) {
    return text("{},{},{},{},{}\n", t(k), x(k), v(k), slow(k, t(5 * k)), slow(k, u(5 * k)));
  };
  const std::vector<Files> layouts{
      table_with([](int, char) { return true; }),
      table_with([](int k, char signal) { return signal != 'u' || k % kHold == 0; }),
      log("t,x,v,u", [](int k) { return text("{},{},{},\n{},,,{}\n", t(k), x(k), v(k), t(k) + 4e-4, u(k)); }),
      log("t,x,v,u", [](int k) { return text("{0},,,{1}\n{2},{3}\n{2},,{4}\n", t(k) + 4e-4, u(k), t(k), x(k), v(k)); }),
      log("Time,x,v,Time,u", own_clocks),
      log("time,x,v,time.1,u", own_clocks),
      log("t_states,x,v,t_u,u", own_clocks),
      log("t,x,v,u time,u", own_clocks),
      log("x,v,time,u,time",
          [&](int k) { return text("{},{},{},{},{}\n", x(k), v(k), t(k), slow(k, u(5 * k)), slow(k, t(5 * k))); }),
      {{"inputs.csv", inputs(5)}, {"states.csv", states()}},
      {{"states.csv", states()}, {"late.csv", inputs(kHold, 300, 300)}, {"early.csv", inputs(kHold, 0, 300)}}};
  for (const Files& files : layouts) {
    SCOPED_TRACE(files[0].second.substr(0, 200));
    const Series series = series_of(files);
    ASSERT_THAT(run_lengths(series), ElementsAre(kRows));
    EXPECT_NEAR(series.step, 0.02, 1e-12);
    EXPECT_TRUE(series.values == kTruth);
    EXPECT_TRUE(series.is_reading.all());
  }
}

TEST(Merge, TopicsOfSeveralRunsGoInPairsAndWholeFilesStayApart) {
  const Files pairs{
      {"a_x.csv", states()}, {"a_u.csv", inputs(5)}, {"b_x.csv", states(0, 90)}, {"b_u.csv", inputs(1, 0, 90)}};
  EXPECT_THAT(run_lengths(series_of(pairs)), ElementsAre(kRows, 90));
  const std::string whole = table_with([](int, char) { return true; })[0].second;
  EXPECT_THAT(run_lengths(series_of({{"a.csv", whole}, {"b.csv", whole}})), ElementsAre(kRows, kRows));
}

TEST(Merge, WhatDoesNotFitTogetherIsNamed) {
  const auto reading_files = [](const Files& files) { return [=] { read_files(files); }; };
  const std::pair whole = table_with([](int, char) { return true; })[0];
  EXPECT_THAT(reading_files({whole, {"b.csv", states()}}), fails_with("b.csv: there is no column 'u'"));
  EXPECT_THAT(reading_files({{"a.csv", states()}, {"b.csv", inputs(5, 9000)}}), fails_with("share no time"));
  EXPECT_THAT(reading_files({{"a.csv", states()}, {"b.csv", inputs(5)}, {"c.csv", inputs(1)}}),
              fails_with("which belong together"));
  const Files clashing{{"a.csv", states()}, {"b.csv", "t,x,u\n100,7,1\n101.5,8,2\n"}};
  EXPECT_THAT(reading_files(clashing), fails_with("column = \"a:x\""));
  Problem chosen = kProblem;
  chosen.states[0].column = "a:x";
  EXPECT_EQ(series_of(clashing, chosen).values.col(0), kTruth.col(0));
}

TEST(Series, MarksExactlyTheReadingsThatWereTaken) {
  EXPECT_PROPERTY([](std::uint16_t seed) {
    const auto has = [&](int k, char signal) {
      if (k == 0 || k + 1 == kRows || signal == 'u') return true;
      return signal == 'x' ? k % 7 == 0 : uniform(seed, k, 0) > -0.7;
    };
    const Series series = series_of(table_with(has));
    RC_ASSERT(series.values.rows() == kRows);
    for (int k = 0; k < kRows; ++k) {
      for (int i = 0; i < 2; ++i) {
        RC_ASSERT(series.is_reading(k, i) == has(k, "xv"[i]));
        RC_ASSERT(std::abs(series.values(k, i) - kTruth(k, i)) <= (series.is_reading(k, i) ? 0 : 0.03));
      }
    }
  });
}

TEST(Series, ALongSilenceEndsARunUnlessAnInputIsLoggedOnChange) {
  for (const char silent : {'x', 'u'})
    EXPECT_THAT(
        run_lengths(series_of(table_with([&](int k, char signal) { return signal != silent || k / 100 != 2; }))),
        ElementsAre(200, 300));
  const Series held = series_of(
      table_with([](int k, char signal) { return signal != 'u' || (k % kHold == 0 && (k < 200 || k > 400)); }));
  ASSERT_THAT(run_lengths(held), ElementsAre(kRows));
  EXPECT_EQ(held.values(399, 2), u(195));
  EXPECT_THAT(run_lengths(series_of({{"a.csv", states()}, {"b.csv", inputs(kHold, 90)}})), ElementsAre(kRows - 90));
}

TEST(Series, StatesMayEndInALogThatIsToBePredicted) {
  const std::string log = lines_of("u,x", kRows, [](int k) { return text("{},{}\n", u(k), cell(k < 50, x(k))); });
  const Series series = series_of({{"log.csv", log}}, small_problem({.period = 4}), {.states_may_end = true});
  ASSERT_THAT(run_lengths(series), ElementsAre(kRows));
  EXPECT_EQ(series.values.col(1), kTruth.col(2));
  EXPECT_EQ(series.is_reading.count(), 50);
  EXPECT_EQ(series.values(kRows - 1, 0), x(49));
  EXPECT_THAT(lengths(read_text(log, small_problem({.period = 4}))), ElementsAre(50));
}

TEST(Series, DisturbancesFollowTheInputsAndAreHeld) {
  Problem problem = small_problem();
  problem.disturbances = {{.name = "load", .column = "d", .scale = 2}};
  EXPECT_EQ(series_of({{"log.csv", "t,d,x,u\n0,5,1,7\n0.5,,2,8\n1,6,3,\n"}}, problem).values,
            (Matrix{{1, 7, 10}, {2, 8, 10}, {3, 8, 12}}));
}

TEST(Series, AnAngleIsBridgedTheShortWayRound) {
  Problem problem = small_problem();
  problem.states[0] = {.name = "x", .setpoint = 3, .angle = true};
  const Series series = series_of({{"log.csv", "t,x,u\n0,3,0\n0.5,3.1,0\n1,,0\n1.5,-3.1,0\n2,-3,0\n"}}, problem);
  EXPECT_THAT(column(series, 0), are_near({3, 3.1, 3.14159, 3.18319, 3.28319}, 1e-5));
}

TEST(Series, OnAnUnevenClockARampStaysStraightAndAnInputKeepsItsArea) {
  EXPECT_PROPERTY([](std::uint16_t seed) {
    Matrix table(40, 3);
    for (Index row = 0; row < 40; ++row) {
      const double now = row == 0 ? 0 : table(row - 1, 0) + 1 + 0.9 * uniform(seed, row, 5);
      table.row(row) << now, 3 * now, uniform(seed, row, 1);
    }
    const Series series = resample(small_problem(), read_logs(small_problem(), {LogTable{"log", {}, table}}));
    const Index rows = series.values.rows() - 1;
    double area = 0;
    for (Index row = 0; row < 39; ++row)
      area += table(row, 2) * std::max(0.0, std::min(table(row + 1, 0), rows * series.step) - table(row, 0));
    RC_ASSERT(std::abs(series.values.col(1).head(rows).sum() * series.step - area) < 1e-5);
    RC_ASSERT(series.values.col(0).isApprox(Vector::LinSpaced(rows + 1, 0, 3 * series.step * rows), 1e-6));
  });
}

}  // namespace
}  // namespace hjb::test
