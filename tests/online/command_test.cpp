// hjb online, run as users run it.
#include <nlohmann/json.hpp>

#include "hjb/base/json.hpp"
#include "hjb/base/text.hpp"
#include "support/support.hpp"

namespace hjb::test {
namespace {

using ::testing::StartsWith;

class Online : public ::testing::Test, public Scratch {
 protected:
  Json json_of(const std::string& command) const {
    const Outcome outcome = shell(command);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return parse_json(outcome.out);
  }
};

const std::string kPaperRun = "hjb online $DATA/lee_choi.toml --x0=-5,5 ";
const std::string kStream = "hjb online $DATA/lee_choi_constrained.toml --stream ";

TEST_F(Online, ComparesTheMethodsAndWritesTheirTraces) {
  const Json runs = json_of(kPaperRun + "--compare --json -o trace.csv");
  EXPECT_NEAR(runs["paper"]["episodes"][0]["cost"], 38.95168, 1e-3);
  EXPECT_NEAR(runs["td"]["episodes"][0]["cost"], 41.30213, 1e-3);
  EXPECT_NEAR(runs["optimum"]["episodes"][0]["cost"], 37.50011, 1e-3);
  EXPECT_EQ(runs["auto"]["episodes"][0]["critic_weights"].size(), 3);
  EXPECT_THAT(read("trace-paper.csv"),
              StartsWith("episode,t,x1,x2,u,value,bellman_error,weight_1,weight_2,weight_3,multiplier_1\n1,0,-5,5,"));
  EXPECT_EQ(std::ranges::count(read("trace-auto.csv"), '\n'), 20'001);
}

TEST_F(Online, SaysWhatWentWrong) {
  const Outcome broken = shell("hjb online $DATA/lee_choi_constrained.toml --x0=-5,5 --method paper");
  EXPECT_EQ(broken.status, 0);
  EXPECT_THAT(broken.out, HasSubstr("42.85054"));
  EXPECT_THAT(broken.err, HasSubstr("broken on 781 steps, by up to 3.096"));
  EXPECT_THAT(shell("sed 's/duration = 20/duration = 1/' $DATA/lee_choi.toml >p.toml; hjb online p.toml --x0=-5,5").err,
              HasSubstr("did not settle"));
}

TEST_F(Online, DivergenceExitsWithThreeAndKeepsTheEarlierSave) {
  const std::string earlier = R"({"format": "hjb online learner"})";
  write("state.json", earlier);
  const Outcome outcome = shell(kPaperRun + "--method paper --episodes 30 --json --save state.json");
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err, HasSubstr("episode 9 diverged"));
  EXPECT_EQ(parse_json(outcome.out)["episodes"].back()["diverged"], true);
  EXPECT_EQ(read("state.json"), earlier);
}

TEST_F(Online, AResumedRunEqualsALongerOne) {
  const std::string noisy = kPaperRun + "--noise 0.001 --seed 3 --json ";
  json_of(noisy + "--save state.json");
  EXPECT_EQ(json_of(noisy + "--resume state.json --save state.json")["episodes"][0],
            json_of(noisy + "--episodes 2")["episodes"][1]);
}

TEST_F(Online, RefusesBadUsage) {
  for (const auto& [options, cause] : {std::pair("", "--x0"),
                                       {"--x0=1", "2 finite numbers"},
                                       {"--x0=nan,1", "2 finite numbers"},
                                       {"--x0=1,1 --episodes 0", "episodes"},
                                       {"--x0=1,1 --noise -1", "noise"},
                                       {"--stream --json", "--stream"},
                                       {"--x0=1,1 --compare --save s.json", "--compare"},
                                       {"--x0=1,1 --compare --policy s.json", "--compare"},
                                       {"--stream --load torque=1", "--stream"},
                                       {"--load torque=1@30", "after the episode's end"},
                                       {"--x0=1,1 --method optimum", "optimal_value"},
                                       {"--x0=1,1 --resume p.toml", "cannot resume"},
                                       {"--x0=1,1 --save p.toml", "overwrite"}}) {
    const Outcome outcome = shell(text("cp $DATA/pendulum.toml p.toml; hjb online p.toml {}", options));
    EXPECT_EQ(outcome.status, 2) << options;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
}

/// The plant is a Perl program that waits for each answer, so a line that was not flushed would stall it.
TEST_F(Online, GoesFromALogToAPlantInAnotherProcess) {
  write("plant.pl", R"perl(
    $| = 1;
    my ($angle, $rate, $most) = (0.8, 0, 0);
    for my $step (1 .. 5000) {
      print $step % 500 ? "$angle,$rate\n" : "nan,$rate\n";
      my $torque = <STDIN> // die;
      $most = abs($torque) if abs($torque) > $most;
      $rate += 0.001 * (9.81 * sin($angle) + 0.8 * $torque - 0.1 * $rate);  # a weaker motor than was logged
      $angle += 0.001 * $rate;
    }
    open my $result, '>', 'result.json';
    print $result "[$angle, $rate, $most]";)perl");
  const Json result = json_of(R"(
    set -e
    hjb record $DATA/pendulum.toml -o log.csv >&2
    grep -v '^dynamics' $DATA/pendulum.toml >rig.toml
    hjb solve rig.toml log.csv -o policy.json --backend cpu --threads 1 >&2
    mkfifo inputs
    timeout 100 perl plant.pl <inputs | hjb online rig.toml --warm-start policy.json --stream >inputs
    cat result.json)");
  EXPECT_NEAR(result[0], 0, 0.005);
  EXPECT_NEAR(result[1], 0, 0.01);
  EXPECT_LE(result[2], 15);
}

TEST_F(Online, WhatWasLearnedIsCheckedAndExported) {
  const Json verdict = json_of(R"(
    set -e
    hjb online $DATA/pendulum.toml --x0=0.8,0 --episodes 2 --policy policy.json >&2
    hjb export policy.json -o controller.h >&2
    hjb check $DATA/pendulum.toml policy.json --json --threads 1)");
  EXPECT_LT(verdict["cost_ratio"], 1.02);
  EXPECT_THAT(read("controller.h"), HasSubstr("Learned in 40000 steps online"));
}

/// The oven's power has no offset, so an element that is 0.05 / 0.035 times as strong needs so much less of it.
TEST_F(Online, ARigsCorrectedPolicyRestsAsThePlantDoes) {
  const Path logged = source_file("tests/core/policy_format_2.json");
  const std::string learn = text("hjb online stronger.toml --warm-start {} ", logged.string());
  const Json policy = json_of(text(R"(
    set -e
    sed 's/0.035\*power/0.05*power/' $DATA/heater.toml >stronger.toml
    {} --setpoint temperature=100@400,temperature=70@800 --policy policy.json >&2
    cat policy.json)",
                                   learn));
  const double trim = parse_json(read_file(logged, 1 << 20))["problem"]["input"][0]["trim"];
  EXPECT_NEAR(policy["problem"]["input"][0]["trim"], trim * 0.035 / 0.05, 1);

  EXPECT_EQ(shell(learn + "--x0=60,70 --compare -o trace.csv").status, 2);
  EXPECT_FALSE(std::filesystem::exists(*this / "trace-auto.csv"));
}

TEST_F(Online, APolicyThatFailsIsNotWritten) {
  const Outcome outcome = shell("echo 0.1 0 | hjb online $DATA/pendulum.toml --stream --policy policy.json");
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err, HasSubstr("seen too little"));
  EXPECT_FALSE(std::filesystem::exists(*this / "policy.json"));
}

/// The oven of data/heater.toml in Perl, with a weaker element, a cold room and a draught that no log has shown. Only
/// the thermometer is sent.
TEST_F(Online, AStreamFromARigsSensorsLeavesNoOffset) {
  write("oven.pl", R"perl(
    $| = 1;
    my ($oven, $element, $room, @late) = (60, 70, 12, (30) x 4);
    for my $step (1 .. 900) {
      print $step % 97 ? "$oven,nan,$room" . ($step == 300 ? ",95\n" : "\n") : "garbled\n";
      push @late, scalar(<STDIN>) // die;
      my $power = shift @late;
      for (1 .. 20) {
        my $flow = ($element - $oven) / 40;
        $element += 0.1 * (0.03 * $power - $flow - 7e-11 * (($element + 273)**4 - ($room + 273)**4));
        $oven += 0.1 * ($flow + ($room - $oven) / 160 - 0.05);
      }
    }
    open my $result, '>', 'result.json';
    print $result $oven;)perl");
  const Json temperature = json_of(text(R"(
    mkfifo inputs
    timeout 100 perl oven.pl <inputs | hjb online $DATA/heater.toml --warm-start {} --stream >inputs && cat result.json)",
                                        source_file("tests/core/policy_format_2.json").string()));
  EXPECT_NEAR(temperature, 95, 0.01);
}

TEST_F(Online, AStreamKeepsTheLimitsWhateverTheMethod) {
  for (const char* method : {"auto", "paper", "td"}) {
    const double u = json_of(text("echo '-5 5' | {} --method {}", kStream, method));
    EXPECT_LE(u, 0.5);
    EXPECT_GE(u, -0.5);
  }
  EXPECT_THAT(shell("echo '-8 5' | " + kStream).err, HasSubstr("line 1: no input is feasible"));
}

TEST_F(Online, ABadLineGetsTheSafeInputAndChangesNothingLearned) {
  json_of("hjb online $DATA/lee_choi_constrained.toml --x0=-5,5 --json --save learned.json");
  const std::vector<std::string> bad{"",      "1",      "1,2,3",   "1,,2",    "1,2,",    "one two",
                                     "nan 0", "0 -inf", "1e300 1", "1e999 1", "1 2\xff", std::string(100'000, '1')};
  write("bad.txt", "+1.5,\t-2e-1\r\n" + join(bad, "\n") + "\n1 1");
  write("good.txt", "1.5 -0.2\nreset\n1 1\n");
  const Outcome outcome = shell(kStream + "--resume learned.json --save bad.json <bad.txt");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(std::ranges::count(outcome.out, '\n'), bad.size() + 2);
  EXPECT_THAT(outcome.out, HasSubstr('\n' + join(std::vector<std::string>(bad.size(), "0"), "\n") + '\n'));
  for (size_t k = 0; k < bad.size(); ++k) EXPECT_THAT(outcome.err, HasSubstr(text("line {}: ", k + 2)));
  EXPECT_THAT(shell(kStream + "--resume learned.json --save good.json <good.txt").err,
              ::testing::Not(HasSubstr("line")));
  EXPECT_EQ(read("bad.json"), read("good.json"));
}

TEST_F(Online, AStreamThatIsStoppedIsSaved) {
  const Json saved = json_of(text(R"(
    mkfifo states inputs
    {} --save state.json <states >inputs &
    exec 3>states 4<inputs
    echo 1 1 >&3; read answer <&4
    kill -TERM $!; wait $! && cat state.json)",
                                  kStream));
  EXPECT_EQ(saved["learned"]["steps"], 1);
}

}  // namespace
}  // namespace hjb::test
