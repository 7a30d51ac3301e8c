// Damaged problem and policy files that once got past the readers.
#include "hjb/control/policy_file.hpp"
#include "hjb/problem/problem_file.hpp"
#include "support/support.hpp"

namespace hjb::test {
namespace {

TEST(Damaged, TomlKeysAreRefused) {
  EXPECT_THAT([] { parse_problem("[,parameters]\n"); }, fails_with("line 1: not valid TOML"));
  EXPECT_THAT([] { parse_problem("[parameters]\n\u03B8 = 30\n"); }, fails_with("line 2: not valid TOML"));
  EXPECT_THAT([] { parse_problem("[parameters]\na = 30 \u00B0\n"); }, fails_with("line 2: not valid TOML"));
  std::string key;
  while (key.size() < 1'000'000) key += "a.";
  EXPECT_THAT([&] { parse_problem(key + "a = 1\n"); }, fails_with("nested too deeply"));
}

TEST(Damaged, PolicyTermsMustBeWholeNumbers) {
  const std::string sound = read_file(source_file("tests/fuzz/seeds/policy/pendulum.json"), 100'000),
                    term = "[0, 0, 1]";
  EXPECT_EQ(parse_policy(sound).actor.basis.size(), 3);
  for (const char* damaged : {"[0, 0, 1e99]", "[0, 0, 1.5]", "[0, 0, 4294967297]"})
    EXPECT_THAT([&] { parse_policy(std::string(sound).replace(sound.find(term), term.size(), damaged)); },
                fails_with("not a whole number"));
}

}  // namespace
}  // namespace hjb::test
