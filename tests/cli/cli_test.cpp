// The program as users run it.
#include <nlohmann/json.hpp>

#include "hjb/base/json.hpp"
#include "hjb/base/text.hpp"
#include "support/support.hpp"

namespace hjb::test {
namespace {

constexpr const char* kSmallSolve = "hjb solve $DATA/rtac_paper.toml --method paper --samples 1001";

class Program : public ::testing::Test {
 protected:
  Json json_of(const std::string& command) {
    const Outcome outcome = scratch.shell(command + " --json");
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return parse_json(outcome.out);
  }

  /// `command` must fail so, and leave the earlier policy.json as it was and no other file behind.
  void expect_failure(const std::string& command, int status, const std::string& cause) {
    const std::string earlier = R"({"format": "hjb policy"})";
    scratch.write("policy.json", earlier);
    const Outcome outcome = scratch.shell(command);
    EXPECT_EQ(outcome.status, status) << command << '\n' << outcome.err;
    EXPECT_THAT(outcome.err, HasSubstr(cause)) << command;
    EXPECT_EQ(scratch.read("policy.json"), earlier) << command;
    EXPECT_EQ(scratch.shell("ls -A | grep hjb-").out, "") << command;
  }

  Scratch scratch;
};

TEST_F(Program, GoesFromALogToACheckedController) {
  ASSERT_EQ(scratch
                .shell("hjb record $DATA/reactor.toml -o a.csv --rows 1e4 && hjb record $DATA/reactor.toml -o b.npy "
                       "--rows 1e4 --seed 2 && "
                       "grep -v ^dynamics $DATA/reactor.toml > problem.toml")
                .status,
            0);
  const Json summary = json_of("hjb solve problem.toml a.csv -o policy.json");
  EXPECT_TRUE(summary["passed"]);
  EXPECT_NEAR(summary["trim"]["coolant"], 300, 0.01);
  EXPECT_GT(summary["settled"], 0.7);
  EXPECT_TRUE(json_of("hjb check problem.toml policy.json b.npy")["passed"]);
  for (const char* problem : {"problem.toml", "$DATA/reactor.toml"}) {
    const Json run = json_of(std::string("hjb simulate ") + problem + " policy.json --x0=0.7,350 -o run.csv");
    EXPECT_TRUE(run["settled"]);
    EXPECT_NEAR(run["cost"], 2.035589, 0.05);  // the optimum, by trajectory optimisation
  }
  EXPECT_THAT(scratch.read("run.csv"), ::testing::StartsWith("t,concentration,temperature,coolant,cost\n0,0.7,350,"));
}

TEST_F(Program, GoesFromOneRunOfARigToAControllerThatTracks) {
  for (const auto& [rig, recording, change] :
       {std::tuple("heater", "--rows 5000 --noise 0.001",
                   "--setpoint temperature=105@20 --load room=12@900,power=-8@1500"),
        {"servo", "--rows 8000 --noise 0.0002", "--setpoint angle=1.2@0.1 --load torque=0.5@2"}}) {
    ASSERT_EQ(scratch.shell(text("hjb record $DATA/{0}.toml {1} -o {0}.csv", rig, recording)).status, 0);
    const Json summary = json_of(text("hjb solve $DATA/{0}.toml {0}.csv -o policy.json", rig));
    EXPECT_GE(summary["fit"]["hidden_states"], 1) << rig;
    EXPECT_TRUE(json_of(text("hjb simulate $DATA/{}.toml policy.json {}", rig, change))["settled"]) << rig;
  }
  EXPECT_THAT(scratch.read("heater.csv"), ::testing::StartsWith("t,temperature,power,room\n"));
  const Outcome fitted =
      scratch.shell("hjb fit $DATA/heater.toml heater.csv --predict heater.csv -o run.csv --report fit.html");
  EXPECT_THAT(fitted.out, HasSubstr("dead time: power 8 s"));
  EXPECT_THAT(scratch.read("run.csv"), ::testing::StartsWith("t,temperature\n"));
  EXPECT_THAT(scratch.read("fit.html"), HasSubstr("free run"));
  expect_failure("hjb solve $DATA/heater.toml heater.csv --period 0", 2, "'temperature' is tracked");
}

TEST_F(Program, RepeatsBitForBitOnAnyNumberOfThreads) {
  const std::string solve = "hjb solve $DATA/reactor.toml";
  EXPECT_EQ(scratch.shell(solve + " -o a.json --threads 1 && " + solve + " -o b.json --threads 3 && cmp a.json b.json")
                .status,
            0);
}

TEST_F(Program, RecordsLogsThatItsProblemCanRead) {
  for (const char* format :
       {"period = 0.01", R"(period = 0.01\nrun = "trial")", R"(time = "clock"\ntime_unit = "ms")"}) {
    ASSERT_EQ(scratch
                  .shell(std::string("{ sed 's/^name = \"coolant\"/&\\ncolumn = \"T [mK]\"\\nscale = 1e-3/' "
                                     "$DATA/reactor.toml; printf '[log]\\n") +
                         format + "\\n'; } > p.toml && hjb record p.toml --rows 5000 -o log.csv")
                  .status,
              0);
    EXPECT_NEAR(json_of("hjb solve p.toml log.csv --method direct --degree 2")["trim"]["coolant"], 300, 0.1) << format;
  }
}

TEST_F(Program, NamesBadInputAndKeepsTheEarlierOutput) {
  const auto edited = [](const std::string& edit) {
    return "sed '" + edit + "' $DATA/rtac.toml > p.toml; hjb solve p.toml -o policy.json ";
  };
  ASSERT_EQ(scratch.shell("hjb record $DATA/rtac.toml --rows 2000 -o log.csv; head -20 log.csv > short.csv").status, 0);
  expect_failure(edited("s/^trim/trin/"), 2, "line 30: input[0].trin: unknown key 'trin'; did you mean 'trim'?");
  expect_failure(edited("s/x4^2/x4^^2/"), 2, "line 33: cost.state: column 35");
  expect_failure(edited(R"(s/^name = "u"/&\ncolumn = "volts"/)") + "log.csv", 2, "volts");
  expect_failure(edited("") + "short.csv", 3, "too few rows");
  expect_failure(edited("") + "--method paper --samples 20", 3, "too few samples");
  expect_failure(edited("s/^trim = 0/trim = 0.1/"), 2, "not an equilibrium");
  expect_failure(edited("s/^state = \"/&1 + /"), 2, "must be 0 at the set point");
  expect_failure(edited("") + "--method papr", 2, "--method");
  expect_failure("hjb solve missing.toml -o policy.json", 2, "missing.toml");
  expect_failure("ulimit -v 1000000; hjb solve $DATA/quadrotor.toml --degree 8 -o policy.json", 2,
                 "the limit is 10000");
  expect_failure("ulimit -v 1000000; hjb solve $DATA/quadrotor.toml --method paper --degree 5 -o policy.json", 2,
                 "the limit is 10000");
  expect_failure(
      "ulimit -v 600000; hjb solve $DATA/quadrotor.toml --method paper --degree 4 --threads 2 -o policy.json", 1,
      "needs");
}

TEST_F(Program, SurvivesFaultsOfTheMachine) {
  const std::string solve = std::string(kSmallSolve) + " -q -o ";
  expect_failure("ulimit -f 1; " + solve + "policy.json", 1, "cannot write policy.json");
  expect_failure(solve + "/dev/full", 1, "No space left");
  expect_failure(solve + "nowhere/policy.json", 2, "folder does not exist");
  expect_failure("ln -sf policy.json link; hjb solve $DATA/rtac.toml link -o policy.json", 2, "would overwrite");
  expect_failure(
      "timeout --preserve-status -s INT 0.3 hjb solve $DATA/rtac_paper.toml --method paper --samples 1e10 -o "
      "policy.json",
      130, "");
}

TEST_F(Program, RefusesDamagedAndNewerPolicies) {
  ASSERT_EQ(scratch.shell(std::string(kSmallSolve) + " -o good.json").status, 0);
  expect_failure("head -c 900 good.json > bad.json; hjb export bad.json -o c.h", 2, "bad.json is damaged");
  expect_failure(R"(sed 's/"version": 2,/"version": 3,/' good.json > bad.json; hjb export bad.json -o c.h)", 2,
                 "from a newer hjb");
  expect_failure("hjb simulate $DATA/f8.toml good.json --x0=0,0,0", 2, "the policy is for states");
}

TEST_F(Program, KeepsARejectedPolicyOnlyWhenAskedAndStillFails) {
  const std::string solve =
      "sed 's/^range = .-0.5, 0.5./range = [-1.5, 1.5]/' $DATA/rtac_paper.toml > p.toml; hjb solve p.toml --method "
      "paper --samples 1001 ";
  expect_failure(solve + "-o policy.json", 3, "the controller");
  expect_failure(solve + "-o kept.json --keep-rejected", 3, "the controller");
  EXPECT_THAT(parse_json(scratch.read("kept.json"))["rejected"].get<std::string>(), HasSubstr("the controller"));
}

TEST_F(Program, NeverRunsOnTheCpuWhenAskedForTheGpu) {
  if (json_of("hjb info")["cuda"]["available"]) GTEST_SKIP() << "this machine has a GPU";
  expect_failure(std::string(kSmallSolve) + " --backend cuda -o policy.json", 1, "hjb: ");
}

TEST_F(Program, BenchGivesTheBaselinesGainOnEveryBackEnd) {
  const Json results = json_of("hjb bench --samples 2e5 -o out.csv,out.svg");
  ASSERT_GE(results.size(), 1);
  for (const Json& result : results) {
    EXPECT_LT(
        (matrix_from_json(Json::array({result["linear_gain"]}), 1, 4) - Matrix{{0.4485, 0.4285, -0.2018, -0.7131}})
            .norm(),
        2e-3);
    EXPECT_EQ(result["unknowns"], 94);
  }
  EXPECT_THAT(scratch.read("out.csv"), HasSubstr("\n\"rtac-94\",\"cpu\","));
  EXPECT_THAT(scratch.read("out.svg"), HasSubstr("cpu, iteration"));
  for (const char* workload : {"middle --samples 2000", "windows --samples 2e4", "rollouts --samples 40"})
    EXPECT_GT(json_of(std::string("hjb bench --workload ") + workload)[0]["iteration_ms"], 0) << workload;
}

class Ranks : public Program {
 protected:
  void SetUp() override {
    if (!json_of("hjb info")["mpi"]["available"] || scratch.shell("mpirun --version | grep 'Open MPI'").status != 0)
      GTEST_SKIP() << "Open MPI is not installed";
  }

  const std::string mpirun =
      "mpirun --allow-run-as-root --oversubscribe --mca btl self,vader --mca oob_tcp_if_include lo -n ";
};

TEST_F(Ranks, AgreeToRounding) {
  ASSERT_EQ(scratch.shell("hjb record $DATA/reactor.toml --rows 5000 --noise 0.003 -o log.csv").status, 0);
  for (const char* job : {"$DATA/rtac_paper.toml --method paper --samples 200003", "$DATA/reactor.toml log.csv"}) {
    const auto gain = [&](const std::string& ranks) {
      const Json rows = json_of(mpirun + ranks + " hjb solve " + job)["linear_gain"];
      return matrix_from_json(rows, 1, std::ssize(rows[0]));
    };
    const Matrix alone = gain("1");
    for (const char* ranks : {"2", "3"}) EXPECT_TRUE(gain(ranks).isApprox(alone, 1e-8)) << job << " on " << ranks;
  }
  EXPECT_THAT(json_of(mpirun + "2 hjb bench --backend cpu --samples 1e4")[0]["hardware"].get<std::string>(),
              HasSubstr("2 ranks"));
}

TEST_F(Ranks, EndTogetherWhenOneFails) {
  expect_failure(mpirun + "1 hjb solve $DATA/rtac.toml -o policy.json : -n 1 hjb solve missing.toml -o policy.json", 2,
                 "cannot read missing.toml");
}

}  // namespace
}  // namespace hjb::test
