// Problem and policy files.
#include <nlohmann/json.hpp>

#include "hjb/control/policy_file.hpp"
#include "hjb/problem/problem_file.hpp"
#include "support/support.hpp"

namespace hjb::test {
namespace {

const std::string kProblem = R"toml(
[parameters]
turn = "2*pi"
half = "turn/2"

[[state]]
name = "angle"
setpoint = "half"
angle = true

[[state]]
name = "rate"
rate_of = "angle"

[[input]]
name = "thrust"
range = [0, inf]

[cost]
state = "1 + cos(angle) + rate^2"
)toml";

std::string edited(const std::string& from, const std::string& to) {
  return std::string(kProblem).replace(kProblem.find(from), from.size(), to);
}

TEST(ProblemFile, ReadsExpressionsAsNumbersAndSurvivesJson) {
  const Problem problem = parse_problem(kProblem);
  EXPECT_EQ(problem.states[0].setpoint, std::numbers::pi);
  EXPECT_EQ(problem.inputs[0].range, (Range{0, kInfinity}));
  EXPECT_EQ(to_json(problem_from_json(parse_json(json_text(to_json(problem))))), to_json(problem));
}

TEST(ProblemFile, NamesTheLineTheKeyAndTheRule) {
  const std::array<std::string, 3> cases[] = {
      {"setpoint", "set_point", "line 8: state[0].set_point: unknown key 'set_point'; did you mean 'setpoint'?"},
      {"[[input]]", "[input]", "expected [[input]], with double brackets"},
      {"[0, inf]", "[3, 1]", "line 17: input[0].range: the low end"},
      {"[0, inf]", "[0, 1]\ntrim = 1", "strictly inside"},
      {"\"rate\"", "\"angle\"", "used twice"},
      {"\"rate\"", "\"my rate\"", "cannot be a name"},
      {"rate_of = \"angle\"", "rate_of = \"rate\"", "a rate of itself"},
      {"angle = true", "angle = true\nrange = [90, 270]", "does not hold the set point"},
      {"angle = true", "dynamics = \"rate\"", "of every state or of none"},
      {"+ rate^2", "- rate^2", "must not be negative"},
      {"rate^2", "thrust^2", "unknown name 'thrust'"},
      {"[cost]", "[solver]\nsaturation = \"tan\"\n[cost]", "did you mean 'tanh'?"},
      {"angle = true", "track = [0, 1]", "must hold the nominal set point of 'angle'"},
      {"angle = true", "track = [3, 4]\nlimit = [0, 4]", "reaches the limit of 'angle'"},
      {"angle = true", "limit = [0, 3]", "the set point of 'angle'"},
      {"angle = true", "measured = false", "leave 'angle' out"},
      {"angle = true", "delay = -1", "state[0].delay: cannot be negative"},
      {"rate_of = \"angle\"", "rate_of = \"angle\"\ntrack = [-1, 1]", "'rate' is the rate of 'angle'"},
      {"angle = true\n\n[[state]]\nname = \"rate\"\nrate_of = \"angle\"",
       "track = [3, 4]\n[[state]]\nname = \"rate\"\ntrack = [-1, 1]", "remove `track` from 'rate'"},
      {"[0, inf]", "[0, inf]\nrate_limit = 0", "rate_limit: must be a positive number"},
      {"+ rate^2", "+ rate^2 + 1.45*rate*sin(angle)", "must not be negative"},
      {"true", "yes", "line 9: not valid TOML"}};
  for (const auto& item : cases) EXPECT_THAT([&] { parse_problem(edited(item[0], item[1])); }, fails_with(item[2]));
}

// What users stored must open in every later release. These files must never change: a new format adds another.
TEST(PolicyFile, OfFormatOneOpensWhole) {
  const Path stored = source_file("tests/core/policy_format_1.json");
  const Policy policy = load_policy(stored);
  const Json original = parse_json(read_file(stored, 1'000'000));
  const Json migrated = parse_json(policy_text(policy));
  EXPECT_EQ(migrated["version"], 2);
  const Json all = migrated.flatten();
  const Json leaves = original.flatten();
  for (const auto& [key, value] : leaves.items()) EXPECT_TRUE(key == "/version" || all.at(key) == value) << key;
  for (const Policy& each : {policy, parse_policy(policy_text(policy))}) {
    EXPECT_NEAR(each.law.value()(each.problem, {0.1, -0.2})[0].value(), -0.7405783898, 1e-9);
    EXPECT_NEAR(plant_of(each).rates({0.1, -0.2}, {1})[1].value(), 9.81 * std::sin(0.1) + 0.02 + 1, 0.01);
  }
}

TEST(PolicyFile, OfFormatTwoOpensWhole) {
  const Path stored = source_file("tests/core/policy_format_2.json");
  EXPECT_EQ(parse_json(policy_text(load_policy(stored))), parse_json(read_file(stored, 1'000'000)));
}

}  // namespace
}  // namespace hjb::test
