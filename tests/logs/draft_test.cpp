// Problem files drafted from logs.
#include "hjb/logs/draft.hpp"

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
  EXPECT_EQ(read_text(log, problem).values(0, 1), 1);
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
  EXPECT_THAT([] { draft(rows(), {}); }, fails_with("no header"));
}

}  // namespace
}  // namespace hjb::test
