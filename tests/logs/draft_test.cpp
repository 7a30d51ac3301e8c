// Problem files drafted from logs.
#include "hjb/logs/draft.hpp"

#include <numbers>

#include "hjb/problem/problem_file.hpp"
#include "logs/reading.hpp"

namespace hjb::test {
namespace {

/// Columns: time, sin, cos, a level near 300, a constant, text and an input between -2 and 3.
std::string rows(const std::string& separator = ",") {
  std::string lines;
  for (int k = 0; k < 70; ++k)
    lines += text("{1:.1f}{0}{2:.5f}{0}{3:.5f}{0}{4}{0}7{0}ok{0}{5}\n", separator, k / 10.0, std::sin(k / 10.0),
                  std::cos(k / 10.0), 300 + k % 2, k % 6 - 2);
  return lines;
}

const std::string kPlain = "t,x,v,level,gain,status,u\n" + rows();

std::string draft(const std::string& content, const DraftOptions& options) {
  const Scratch scratch;
  return draft_problem({scratch.write("log.csv", content)}, options);
}

TEST(Draft, IsCompleteOnceTheInputsAreNamed) {
  const Problem problem = parse_problem(draft(kPlain, {.inputs = {"u"}}));
  ASSERT_THAT(problem.state_names(), ElementsAre("x", "v", "level"));
  EXPECT_EQ(problem.states[1].rate_of, "x");
  EXPECT_EQ(problem.states[2].setpoint, 300.5);
  EXPECT_EQ(problem.inputs[0].range, (Range{-2, 3}));
  EXPECT_THAT(lengths(read_text(kPlain, problem)), ElementsAre(70));
}

TEST(Draft, CanBeCompletedByTheEditThatItDescribes) {
  std::string toml = draft(kPlain, {});
  EXPECT_THAT([&] { parse_problem(toml); }, fails_with("add an [[input]]"));
  toml.replace(toml.find("[[state]]\nname = \"u\""), 9, "[[input]]");
  const size_t term = toml.find("  + (u /");
  toml.erase(term, toml.find('\n', term) - term);
  EXPECT_EQ(parse_problem(toml).inputs.at(0).range, (Range{-2, 3}));
}

TEST(Draft, FindsTheHeaderAndMakesNames) {
  const std::string log =
      "Rig 3;;;;;;\nRate;10\nZeit;Arm angle [rad];2\"v\\;pi;gain;status;u[0]\ns;rad;1/s;m;1;;V\n" + rows(";");
  const Problem problem = parse_problem(draft(log, {.inputs = {"u[0]"}}));
  EXPECT_THAT(problem.state_names(), ElementsAre("Arm_angle", "x2_v", "pi_"));
  EXPECT_THAT(problem.input_names(), ElementsAre("u_0"));
  EXPECT_EQ(problem.log.time, "Zeit");
  EXPECT_EQ(column(read_text(log, problem), 1)[0], 1);
  for (const char* above : {"# t x v level gain status u\n", "This is a log from the rig\nt x v level gain status u\n"})
    EXPECT_THAT(parse_problem(draft(above + rows(" "), {.inputs = {"u"}})).state_names(),
                ElementsAre("x", "v", "level"));
}

TEST(Draft, AddsRatesThatWereNotLogged) {
  const Problem problem = parse_problem(draft(kPlain, {.inputs = {"u"}, .states = {"x"}, .rates = {"x"}}));
  ASSERT_THAT(problem.state_names(), ElementsAre("x", "x_rate"));
  EXPECT_THAT(read_text(kPlain, problem).has_column, ElementsAre(true, false));
}

TEST(Draft, TakesArraysPeriodsAndRunColumns) {
  for (const char* name : {"plain.npy", "struct.mat"}) {
    const Path path = source_file("tests/logs/samples") / name;
    const std::string input = path.extension() == ".npy" ? "column3" : "rig.data.u";
    expect_sample(read_logs(parse_problem(draft_problem({path}, {.inputs = {input}})), {path}));
  }
  const std::string log = "episode,x,u\n1,3,0\n1,-1,1\n2,2,0\n2,0,1\n";
  EXPECT_THAT(lengths(read_text(log, parse_problem(draft(log, {.inputs = {"u"}, .period = 0.1})))), ElementsAre(2, 2));
  EXPECT_THAT([&] { draft(log, {}); }, fails_with("--period"));
}

TEST(Draft, LeavesOutCopiesOfAColumn) {
  const std::string log = "t,x,y,u,u2,x2\n0,1,-1,2,2,1\n0.1,-1,1,0,0,-1\n";
  EXPECT_THAT(parse_problem(draft(log, {.inputs = {"u"}})).state_names(), ElementsAre("x", "y"));
}

TEST(Draft, RefusesBadChoices) {
  EXPECT_THAT([] { draft(kPlain, {.inputs = {"levl"}}); }, fails_with("did you mean 'level'"));
  EXPECT_THAT([] { draft(kPlain, {.inputs = {"gain"}}); }, fails_with("no numbers that vary"));
  EXPECT_THAT([] { draft(kPlain, {.inputs = {"u"}, .states = {"u"}}); }, fails_with("named twice"));
  EXPECT_THAT([] { draft("nothing,but\ntext,here\n", {}); }, fails_with("no header"));
  EXPECT_THAT([] { draft("t,h\xF6he,u\n0,1,2\n0.1,2,1\n", {.inputs = {"u"}}); }, fails_with("UTF-8"));
}

double wave(int k) { return std::sin(k / 20.0); }
int probe(int k) { return k / 10 % 3 - 1; }

Problem drafted(const std::string& header, const auto& row, DraftOptions options = {}) {
  options.inputs = {"u"};
  const std::string log = lines_of(header, 400, row);
  Problem problem = parse_problem(draft(log, options));
  EXPECT_EQ(read_text(log, problem).runs.size(), 1U);
  return problem;
}

TEST(Draft, IsNotScaledByCodesOrSpikes) {
  const auto spoilt = [](int k) {
    const double x = k == 77 ? 40 : wave(k);
    return text("{},{},{}\n", k / 10.0, k / 5 == 40 ? -9999 : x, k == 305 ? -9999 : probe(k));
  };
  const auto clean = [](int k) { return text("{},{},{}\n", k / 10.0, wave(k), probe(k)); };
  const Problem problem = drafted("t,x,u", spoilt);
  EXPECT_EQ(problem.cost.state, drafted("t,x,u", clean).cost.state);
  EXPECT_EQ(problem.inputs[0].range, (Range{-1, 1}));
  EXPECT_THAT(draft(lines_of("t,x,u", 400, spoilt), {}), HasSubstr("5 readings of 'x' with the bad-value code -9999"));
}

TEST(Draft, LeavesOutCountersAndClocksAndKeepsIndices) {
  const auto row = [](int k) {
    return text("{},{},{},{},{},{},{}\n", k / 10.0, k % 256, 5e6 + 1e5 * k + k % 7, 1e9 / 10 * (k % 10), wave(k),
                wave(3 * k), probe(k));
  };
  const Problem problem = drafted("t,n,other,nsecs,gyro[0] (deg/s),gyro[1] (deg/s),u", row);
  EXPECT_THAT(problem.state_names(), ElementsAre("gyro_0", "gyro_1"));
  EXPECT_THAT(drafted("time,n,other,nsecs,t_in,t_out,u", row).state_names(), ElementsAre("t_in", "t_out"));
}

TEST(Draft, NeverGuessesAClock) {
  const auto odometer = [](int k) { return text("{},{},{}\n", k + 5 * wave(k), wave(k), probe(k)); };
  EXPECT_THAT([&] { drafted("odometer,v,u", odometer); }, fails_with("--period"));
  const auto micros = [](int k) { return text("{},{},{}\n", 13'550'000 + 4000 * k, wave(k), probe(k)); };
  EXPECT_THAT([&] { drafted("timestamp,x,u", micros); }, fails_with("--time-unit"));
  EXPECT_EQ(drafted("timestamp,x,u", micros, {.time_unit = "us"}).log.time_unit, "us");
  const auto epoch = [](int k) { return text("{},{},{}\n", 1'700'000'000'000 + 4LL * k, wave(k), probe(k)); };
  EXPECT_EQ(drafted("timestamp,x,u", epoch).log.time_unit, "ms");
}

TEST(Draft, NoticesAWrappedAngle) {
  constexpr double kPi = std::numbers::pi;
  for (const double unit : {1.0, 180 / kPi}) {
    const Problem problem = drafted("t,x,w,u", [&](int k) {
      return text("{},{},{},{}\n", k / 20.0, unit * std::remainder(kPi + 0.3 * wave(k), 2 * kPi),
                  unit * 0.3 * std::cos(k / 20.0), probe(k));
    });
    EXPECT_TRUE(problem.states[0].angle);
    EXPECT_NEAR(std::abs(problem.states[0].setpoint), kPi, 0.02);
    EXPECT_EQ(problem.states[1].rate_of, "x");
    for (const State& state : problem.states) EXPECT_NEAR(state.scale * unit, 1, 1e-12);
  }
  const auto square = [](int k) {
    return text("{},{},{}\n", k / 10.0, 3 * (k / 30 % 2 * 2 - 1) + 0.01 * wave(k), probe(k));
  };
  EXPECT_FALSE(drafted("t,x,u", square).states[0].angle);
}

TEST(Draft, TakesSetPointsAndDisturbancesForWhatTheyAre) {
  const auto row = [](int k) {
    const int wanted = k < 200 ? 40 : 50;
    return text("{},{},{},{},{},{}\n", k / 10.0, wave(2 * k), wanted + wave(k), wanted, 20 + k / 100, probe(k));
  };
  for (const char* names : {"T,T_sp", "TIC1.PV,TIC1.SP", "outlet,Set Point", "T,Tref"}) {
    const Problem problem = drafted(text("time,flow,{},inlet,u", names), row, {.disturbances = {"inlet"}});
    ASSERT_EQ(problem.state_count(), 2) << names;
    EXPECT_FALSE(problem.states[0].track);
    EXPECT_EQ(problem.states[1].track, (Range{40, 50}));
    EXPECT_EQ(problem.states[1].setpoint, 45);
    EXPECT_EQ(problem.disturbances.at(0).range, (Range{20, 23}));
  }
}

TEST(Draft, TakesTopicsOwnClocksBareMatricesAndLabels) {
  const Scratch scratch;
  const std::vector<Path> topics{
      scratch.write("lift.csv",
                    lines_of("%time,field.data", 400, [](int k) { return text("{},{}\n", k / 10.0, wave(k)); })),
      scratch.write("drive.csv",
                    lines_of("%time,field.data", 40, [](int k) { return text("{}.0001,{}\n", k, k % 3); }))};
  const Problem merged = parse_problem(draft_problem(topics, {.inputs = {"drive_field_data"}}));
  EXPECT_EQ(merged.states.at(0).column, "lift:field.data");
  EXPECT_THAT(lengths(read_logs(merged, {topics[0], topics[1]})), ElementsAre(400));

  const auto pairs = [](int k) { return text("{},{},{},{}\n", k / 10.0, wave(k), k / 5.0, probe(k)); };
  for (const char* header : {"time,x,time,u", "t_x,x,t_u,u", "Time,x,Time.1,u"})
    EXPECT_THAT(drafted(header, pairs).state_names(), ElementsAre("x")) << header;
  EXPECT_THAT(parse_problem(draft(rows(), {.inputs = {"column7"}})).state_names(),
              ElementsAre("column2", "column3", "column4"));
  for (const char* name : {"scope.mat", "dspace.mat"})
    EXPECT_THAT(
        parse_problem(draft_problem({source_file("tests/logs/samples") / name}, {.inputs = {"u"}})).state_names(),
        ElementsAre("x"));
}

}  // namespace
}  // namespace hjb::test
