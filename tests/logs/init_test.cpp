// The init command, and what commands do with files.
#include "hjb/problem/problem_file.hpp"
#include "support/support.hpp"

namespace hjb::test {
namespace {

TEST(Init, PrintsADraftThatCoversEveryLog) {
  const Scratch scratch;
  scratch.write("a.csv", "t,x,u,w\n0,1,-1,0\n0.1,-1,1,1\n");
  scratch.write("b.csv", "t;w;x;u\n0;0;1;-4\n0,1;2;0;1\n");
  const Outcome done = scratch.shell("hjb init --inputs u,w a.csv b.csv");
  ASSERT_EQ(done.status, 0) << done.err;
  const Problem problem = parse_problem(done.out);
  EXPECT_EQ(problem.inputs.at(0).range, (Range{-4, 1}));
  EXPECT_EQ(problem.inputs.at(1).range, (Range{0, 2}));

  const Outcome refused = scratch.shell("hjb init a.csv --inputs volts");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("no column 'volts'"));
}

TEST(Commands, WriteOverTheirOwnOutputsOnly) {
  const Scratch scratch;
  const std::string all =
      "hjb record $DATA/pendulum.toml --rows 3000 -o log.csv && "
      "hjb solve $DATA/rtac_paper.toml --method paper --samples 1001 -o policy.json --report page.html && "
      "hjb simulate $DATA/rtac_paper.toml policy.json --x0=0.1,0,0,0 --duration 1 -o run.csv && "
      "hjb export policy.json -o law.h && hjb export policy.json -o law.py && hjb export policy.json -o law.m";
  const Outcome twice = scratch.shell(all + " && " + all);
  ASSERT_EQ(twice.status, 0) << twice.err;
  const std::string log = scratch.read("log.csv");
  EXPECT_EQ(
      scratch.shell("hjb simulate $DATA/rtac_paper.toml policy.json --x0=0.1,0,0,0 --duration 1 -o log.csv").status, 2);
  EXPECT_EQ(scratch.read("log.csv"), log);
}

}  // namespace
}  // namespace hjb::test
