// Time, runs, rates and angles.
#include <rapidcheck.h>

#include <numbers>

#include "logs/reading.hpp"

namespace hjb::test {
namespace {

constexpr double kPi = std::numbers::pi, kDegrees = 180 / kPi;

std::string stamped(const std::string& header, const std::vector<std::string>& t) {
  return text("{}\n{},1.5,4\n{},-2.25,5\n{},3,-6\n{},0.125,7\n", header, t[0], t[1], t[2], t[3]);
}

/// A table of `count` rows, where `row(k)` gives the columns in the problem's order.
template <class Row>
Log read_rows(int count, const Row& row, const Problem& problem = small_problem()) {
  LogTable table{"table", {}, Matrix(count, row(0).size())};
  for (int k = 0; k < count; ++k) table.values.row(k) = to_vector(row(k));
  return read_logs(problem, {table});
}

Log read_times(const std::vector<double>& t) {
  return read_rows(t.size(), [&](int k) { return std::vector<double>{t[k], 1.0 * k, 0}; });
}

TEST(Time, MayBeWrittenInManyWays) {
  const std::vector<std::vector<std::string>> forms{
      {"-0.5", "-0.25", "0", "0.25"},
      {"1700000000.123456789", "1700000000.373456789", "1700000000.623456789", "1700000000.873456789"},
      {"2024-02-29T23:59:59.5", "2024-02-29T23:59:59.75", "2024-03-01T00:00", "2024-03-01 00:00:00.250Z"},
      {"2024-03-31T01:59:59.5+01:00", "2024-03-31T00:59:59.75Z", "2024-03-31T03:00:00+0200",
       "20240330T193000.25-05:30"},
      {"11:59:59.5 AM", "11:59:59.75 AM", "12:00:00 PM", "12:00:00.25 PM"},
      {"02-Jan-2024 08:00:00.000", "02-Jan-2024 08:00:00.250", "02-Jan-2024 08:00:00.500", "02-Jan-2024 08:00:00.750"},
      {"0 days 00:00:00", "0 days 00:00:00.250000", "0 days 00:00:00.500000", "0 days 00:00:00.750000"},
      {"59:59.5", "59:59.75", "00:00.0", "00:00.25"},
      {"23:59:59:500", "23:59:59:750", "00:00:00:000", "00:00:00:250"},
      {"31.12.2023 23:59:59.5", "31.12.2023 23:59:59.75", "1.1.2024 0:00:00", "1.1.2024 0:00:00.25"},
      {"0 sec", "0.25 sec", "500 ms", "0.75s"}};
  for (const auto& stamps : forms) {
    SCOPED_TRACE(stamps[0]);
    expect_sample(read_text(stamped("t,x,u", stamps)));
  }
  EXPECT_THAT(reading(stamped("t,x,u", {"0", "1", "2", "2023-02-30T25:61:00"})), fails_with("ISO 8601"));
}

TEST(Time, TakesItsUnitFromTheProblemOrTheFile) {
  const std::vector<std::string> ms{"1000", "1250", "1500", "1750"};
  expect_sample(read_text(stamped("t,x,u", ms), small_problem({.time_unit = "ms"})));
  for (const char* header : {"t,x,u\nms,m,V", "t,x,u\n# ms,m,V", "Time [msec],x,u", "time_ms,x,u", "time_ms,x,u\n-,m,V",
                             "t (ms since boot),x,u"}) {
    const Log log = read_text(stamped(header, ms));
    expect_sample(log);
    EXPECT_THAT(log.notes, has_note("time is in ms"));
    EXPECT_THAT(reading(stamped(header, ms), small_problem({.time_unit = "us"})), fails_with("is in ms, but"));
  }
  for (const char* header : {"t,x,u\nticks,m,V", "t [10 ms],x,u", "t [1/100 s],x,u"})
    EXPECT_THAT(reading(stamped(header, ms)), fails_with("not seconds")) << header;
  const std::string ns =
      stamped("t,x,u", {"1700000000000000111", "1700000000250000111", "1700000000500000111", "1700000000750000111"});
  expect_sample(read_text(ns, small_problem({.time_unit = "ns"})));
  EXPECT_THAT(reading(ns), fails_with("set time_unit"));
}

TEST(Time, AColumnOfDatesNeedsNoHeading) {
  const std::string day = "2024-03-01 12:00:00";
  expect_sample(read_text(stamped(",x,u", {day, day + ".25", day + ".5", day + ".75"})));
  EXPECT_THAT(reading(stamped(",x,u", {"0", "1", "2", "3"})), fails_with("no column is named t or time"));
}

TEST(Time, WholeNumbersAreNeverSilentlySeconds) {
  const Log log = read_text(stamped("t,x,u", {"0", "999", "1998", "2997"}));
  EXPECT_EQ(log.step, 999);
  EXPECT_THAT(log.notes, ElementsAre(HasSubstr("time_unit")));
  const std::string micros = stamped("timestamp,x,u", {"5000000", "5250000", "5500000", "5750000"});
  EXPECT_THAT(reading(micros), fails_with("steps of 250000 and states no unit: under [log], set time_unit"));
  expect_sample(read_text(micros, small_problem({.time_unit = "us"})));
  EXPECT_THAT(read_text(micros, small_problem({.time_unit = "s"})).notes, IsEmpty());
  // The step is the state's own, however near the other messages come.
  EXPECT_THAT(reading("t,x,u\n0,1,\n1,,1\n2,,2\n4000,2,\n4001,,1\n4002,,2\n8000,3,\n"), fails_with("steps of 4000"));
}

TEST(Time, StampsMayLackSecondsOrHours) {
  const auto step_of = [](const std::vector<std::string>& stamps, const LogFormat& format = {}) {
    const Log log = read_text(stamped("t,x,u", stamps), small_problem(format));
    EXPECT_THAT(lengths(log), ElementsAre(4)) << stamps[0];
    return log.step;
  };
  EXPECT_EQ(step_of({"3/12/2026 23:58", "3/12/2026 23:59", "3/13/2026 0:00", "3/13/2026 0:01"}), 60);
  EXPECT_EQ(step_of({"11:58 AM", "11:59 AM", "12:00 PM", "12:01 PM"}), 60);
  EXPECT_EQ(step_of({"28-Feb-24", "29-Feb-24", "01-Mar-24", "02-Mar-24"}), 86'400);
  EXPECT_EQ(step_of({"23:58", "23:59", "00:00", "00:01"}), 60);
  EXPECT_EQ(step_of({"59:58", "59:59", "00:00", "00:01"}), 1);
  const std::vector<std::string> unclear{"12:58", "12:59", "13:00", "13:01"};
  EXPECT_THAT(reading(stamped("t,x,u", unclear)), fails_with("set time_unit"));
  EXPECT_EQ(step_of(unclear, {.time_unit = "min"}), 60);
  EXPECT_EQ(step_of(unclear, {.time_unit = "s"}), 1);
}

TEST(Time, DayAndMonthAreSettledByTheLogOrByAKey) {
  const std::string unclear = stamped("t,x,u", {"01/04/2026", "01/05/2026", "01/06/2026", "01/07/2026"});
  EXPECT_THAT(reading(unclear), fails_with("set date_order"));
  EXPECT_EQ(read_text(unclear, small_problem({.date_order = "mdy"})).step, 86'400);
  EXPECT_THAT(times(read_text(unclear, small_problem({.date_order = "dmy"}))),
              ElementsAre(0, 30 * 86'400, 61 * 86'400, 91 * 86'400));
  for (const auto& [day, next] :
       {std::pair("3/4/26 ", "3/5/26 "), {"3/4/26 ", "4/4/26 "}, {"26.04.03 ", "26.04.04 "}}) {
    const std::string log =
        stamped("t,x,u", {text("{}23:58", day), text("{}23:59", day), text("{}0:00", next), text("{}0:01", next)});
    EXPECT_THAT(times(read_text(log)), ElementsAre(0, 60, 120, 180)) << next;
  }
  EXPECT_THAT(reading(stamped("t,x,u", {"13/1/2026", "14/1/2026", "15/1/2026", "16/1/2026"}),
                      small_problem({.date_order = "mdy"})),
              fails_with("do not fit date_order"));
}

TEST(Time, APeriodStandsForStamps) {
  expect_sample(read_text("x,u\n1.5,4\n-2.25,5\n\n3,-6\n0.125,7\n", small_problem({.period = 0.25})));
  EXPECT_THAT(lengths(read_text("x,u\n1,1\n2,2\n,\n3,3\n4,4\n", small_problem({.period = 1}))), ElementsAre(2, 2));
}

TEST(Runs, StartWhereTimeGoesBackOrLeaps) {
  const Log log = read_times({5, 6, 7, 12, 13, 0, 1, 2, 3, 50, 51, 52, 99});
  EXPECT_THAT(times(log), ElementsAre(0, 1, 2, 7, 8, 0, 1, 2, 3, 0, 1, 2));
  EXPECT_THAT(lengths(log), ElementsAre(5, 4, 3));
  EXPECT_THAT(log.notes, ElementsAre(HasSubstr("whole numbers"), HasSubstr("goes back"), HasSubstr("2 long gaps"),
                                     HasSubstr("1 reading taken alone")));
  EXPECT_THAT([] { read_times({3, 2, 1}); }, fails_with("time goes back"));
}

TEST(Runs, StartWhereTheRunColumnChanges) {
  const Log log =
      read_text("t,x,u,trial\n0,1,1,a\n1,2,1,\n1,3,1,b\n2,4,1,b\n3,5,1,b\n", small_problem({.run = "trial"}));
  EXPECT_THAT(lengths(log), ElementsAre(2, 3));
}

TEST(Runs, OfADuplicatedRowTheLastInputCounts) {
  const Log log = read_text("t,x,u\n0,1.5,4\n0,1.5,4\n0.25,-2.25,4\n0.25,-2.25,5\n0.5,3,-6\n0.75,0.125,7\n");
  expect_sample(log);
  EXPECT_THAT(log.notes, has_note("4 duplicated readings"));
}

TEST(Runs, TwoStatesAtOneTimeAreNotTrusted) {
  const Log log = read_times({0, 1, 2, 2, 4, 5});
  EXPECT_THAT(column(log, 0), ElementsAre(0, 1, 4, 5));
  EXPECT_THAT(times(log), ElementsAre(0, 1, 4, 5));
}

TEST(Runs, ACoarseClockIsRefined) {
  for (const double tick : {0.0013, 0.0156, 0.1}) {
    const Log log = read_rows(3000, [&](int k) {
      return std::vector<double>{std::floor((k + 37.3) * 1e-3 / tick) * tick, k < 500 ? 0.0 : k, 0};  // first at rest
    });
    ASSERT_THAT(lengths(log), ElementsAre(3000));
    EXPECT_NEAR(times(log)[2999], 2.999, 0.1 * tick);
    EXPECT_NEAR(times(log)[1], 1e-3, 1e-5);
  }
  // The rate changes, so no line fits, and the partial ticks at the ends go.
  const Log uneven = read_times({0, 1, 2, 3, 4, 5, 6, 6, 6, 6, 7, 7, 7, 7, 8, 8, 8, 8, 9, 9});
  EXPECT_THAT(times(uneven), are_near({0, 1, 2, 3, 4, 5, 5.25, 5.5, 5.75, 6, 6.25, 6.5, 6.75, 7, 7.25, 7.5, 7.75}));
}

TEST(Runs, AlwaysHaveRisingTimeAndKeepTheOrderOfTheRows) {
  EXPECT_PROPERTY([] {
    const auto steps = *rc::gen::container<std::vector<int>>(rc::gen::element(0, 0, 1, 1, 1, 1, 2, 50, -9, 1000));
    std::vector<double> t{-1000.1, -1000, -999.9, std::nan("")};
    for (double now = 0; const int step : steps) t.push_back(step == 1000 ? kInfinity : now += step / 10.0);
    const Log log = read_times(t);
    for (const logs::Recording& run : log.runs) {
      const logs::Signal& x = run.signals[0];
      RC_ASSERT(x.size() >= 2U);
      RC_ASSERT(std::ranges::adjacent_find(x.time, std::greater_equal()) == x.time.end());
    }
    RC_ASSERT(std::ranges::is_sorted(column(log, 0)));
    RC_ASSERT(resample(small_problem(), log).values.allFinite());
  });
}

TEST(Sources, AreScaledAndPooled) {
  Problem problem{.states = {{.name = "x", .column = "pos", .scale = 2}, {.name = "v", .rate_of = "x"}},
                  .inputs = {{.name = "u", .scale = -1, .range = {-1, 1}}}};
  const Scratch scratch;
  const Path with = scratch.write("a.csv", "t,pos,v,u\n0,1,5,9\n1,2,6,1\n"),
             brief = scratch.write("c.csv", "t,pos,u\n0,1,1\n"),
             without = scratch.write("b.csv", "u;pos;t\n0;3;2\n0;4;3\n");
  const Log one = read_logs(problem, {with, brief}), both = read_logs(problem, {with, without});
  EXPECT_THAT(one.has_column, ElementsAre(true, true));
  EXPECT_THAT(column(one, 1), ElementsAre(5, 6));
  EXPECT_THAT(one.notes, has_note("c.csv: it has no two usable rows"));
  EXPECT_THAT(both.has_column, ElementsAre(true, false));
  EXPECT_THAT(column(both, 0), ElementsAre(2, 4, 6, 8));
  EXPECT_THAT(column(resample(problem, both), 1), ElementsAre(0, 0, 0, 0));
  EXPECT_THAT(column(both, 2), ElementsAre(-9, -1, 0, 0));
  EXPECT_THAT(lengths(both), ElementsAre(2, 2));
  problem.states[1].column = "speed";
  EXPECT_THAT([&] { read_logs(problem, {with}); }, fails_with("no column 'speed'"));
}

Problem angle_problem(State angle = {}) {
  angle.name = "x", angle.angle = true;
  return {.states = {angle}, .inputs = {{"u"}}};
}

auto reading_angle(double (*angle)(double t), const State& state = {}) {
  return [=] {
    read_rows(2000, [&](int k) { return std::vector<double>{k * 0.005, angle(k * 0.005), 0}; }, angle_problem(state));
  };
}

TEST(Angles, AStatedUnitMustAgreeWithTheScale) {
  const std::string rows = "\n0,0.1,0\n1,0.2,0\n";
  for (const std::string header : {"t,x,u\ns,deg,V", "t,x [\u00B0],u", "t,X (degrees),u"}) {
    EXPECT_THAT(reading(header + rows, angle_problem()), fails_with("scale = \"pi/180\""));
    EXPECT_THAT(column(read_text(header + rows, angle_problem({.scale = 1 / kDegrees})), 0),
                are_near({0.1 / kDegrees, 0.2 / kDegrees}));
  }
  EXPECT_THAT(reading("t,x [rad],u" + rows, angle_problem({.scale = 1 / kDegrees})), fails_with("radians already"));
}

TEST(Angles, DegreesAreCaught) {
  const auto is_caught = fails_with("seems to be in degrees");
  EXPECT_THAT(reading_angle([](double t) { return 20 * std::sin(2 * t) + 5 * std::sin(3.1 * t); }), is_caught);
  EXPECT_THAT(reading_angle([](double t) { return std::fmod(50 * t, 360); }), is_caught);
  EXPECT_THAT(reading_angle([](double t) { return 400 * t; }), is_caught);
  EXPECT_THAT(reading_angle([](double t) { return 180 + std::sin(t); }, {.setpoint = kPi}), is_caught);
  EXPECT_THAT(reading_angle([](double t) { return 25 * std::exp(-t / 4); }, {.range = Range{-0.5, 0.5}}), is_caught);
  EXPECT_THAT(reading_angle([](double t) { return 4 * std::sin(3 * t); }, {.range = Range{-0.1, 0.1}}), is_caught);
}

TEST(Angles, LargeRadiansAreNot) {
  EXPECT_NO_THROW(reading_angle([](double t) { return 30 * t; })());
  EXPECT_NO_THROW(reading_angle([](double t) { return std::remainder(30 * t, 2 * kPi); })());
  EXPECT_NO_THROW(reading_angle([](double t) { return 14 * kPi + 0.3 * std::sin(9 * t); })());
  EXPECT_NO_THROW(reading_angle([](double t) { return 57 * kPi + 0.1 * std::sin(9 * t); }, {.setpoint = kPi})());
  EXPECT_NO_THROW(reading_angle([](double t) { return kPi + 3.1 * std::sin(3 * t); }, {.range = Range{-0.1, 0.1}})());
  // A pendulum that is driven over the top, one way and then the other.
  for (const double period : {3.0, 4.0, 5.0}) {
    double x = 0, v = 0;
    const auto step = [&](int k) {
      const double u = 3 * (7 * std::sin(2 * kPi * k * 0.005 / period) - v);
      v += 0.005 * (u - 20 * std::sin(x)), x += 0.005 * v;
      return std::vector<double>{k * 0.005, x, u};
    };
    EXPECT_NO_THROW(read_rows(4000, step, angle_problem({.range = Range{-0.2, 0.2}}))) << period;
  }
}

TEST(Angles, ARateMustMatchItsAngle) {
  Problem problem = angle_problem();
  problem.states.push_back({.name = "v", .rate_of = "x"});
  const auto reading_in = [&](double angle_unit, double rate_unit) {
    return [=] {
      const auto row = [&](int k) {
        return std::vector{k * 0.01, angle_unit * 0.02 * std::sin(k * 0.01), rate_unit * 0.02 * std::cos(k * 0.01),
                           0.0};
      };
      read_rows(500, row, problem);
    };
  };
  EXPECT_NO_THROW(reading_in(1, 1)());
  EXPECT_THAT(reading_in(1, kDegrees), fails_with("Give 'v' scale"));
  EXPECT_THAT(reading_in(kDegrees, 1), fails_with("Give 'x' scale"));
  EXPECT_THAT(reading("t,x,v [rpm],u\n0,0,0,0\n1,0,0,0\n", problem), fails_with("scale = \"pi/30\""));
}

}  // namespace
}  // namespace hjb::test
