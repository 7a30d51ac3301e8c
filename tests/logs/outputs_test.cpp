// An output replaces an earlier one of its kind, and nothing else.
#include "hjb/base/unicode.hpp"
#include "logs/reading.hpp"

namespace hjb::test {
namespace {

using Writer = std::function<void(const Path&)>;

Writer writing(const std::string& content) {
  return [=](const Path& path) { write_file(path, content); };
}

Writer tabulating(const std::vector<std::string>& columns) {
  return [=](const Path& path) { write_table(path, columns, Matrix::Constant(3, std::ssize(columns), 1.0 / 3)); };
}

const std::vector<Writer> kOutputs{
    writing(R"({"format": "hjb policy"})"),
    writing(R"({"format": "hjb online learner", "warm_start": {"format": "hjb policy"}})"),
    writing("<!DOCTYPE html>\n<footer>Made by hjb 0.1.0</footer>"),
    writing("// law: a feedback controller, written by `hjb export`.\n"),
    tabulating({"t", "x", "u"}),
    tabulating({"t", "x", "u", "cost"})};

TEST(Outputs, ReplaceOnlyTheirOwnKindOrAnEmptyFile) {
  for (const char* name : {"out.csv", "out.npy"}) {
    for (const Writer& first : kOutputs) {
      for (const Writer& second : kOutputs) {
        const Scratch scratch;
        const Path path = scratch.write(name, "");
        check_outputs({path}, {});
        first(path);
        check_outputs({path}, {});
        const std::string earlier = scratch.read(name);
        if (&first == &second) {
          EXPECT_NO_THROW(second(path));
        } else {
          EXPECT_THAT([&] { second(path); }, fails_with("would overwrite"));
        }
        EXPECT_EQ(scratch.read(name), earlier);
      }
    }
  }
}

TEST(Outputs, NeverReplaceWhatHjbDidNotWrite) {
  const std::vector<std::string> files{"t,x,u\n0,1.25,3\n0.1,1.5,3\n",
                                       "t,x,u\n0.0,0.3333333333333333,1.0\n",
                                       "[[state]]\nname = \"x\"\n",
                                       "{\"gain\": 1}",
                                       "<!DOCTYPE html><p>Notes",
                                       "#include <math.h>\n",
                                       read_file(source_file("tests/logs/samples/records.npy"), 1000)};
  for (const std::string& content : files) {
    const Scratch scratch;
    const Path path = scratch.write("mine", content);
    EXPECT_THAT([&] { check_outputs({path}, {}); }, fails_with("did not write")) << content;
    for (const Writer& write : kOutputs) EXPECT_THAT([&] { write(path); }, fails_with("did not write"));
    EXPECT_EQ(scratch.read("mine"), content);
  }
}

TEST(Outputs, APredictionDoesNotReplaceARecordedLog) {
  for (const char* name : {"log.csv", "log.npy"}) {
    const Scratch scratch;
    tabulating({"t", "x", "u"})(scratch / name);
    EXPECT_THAT([&] { tabulating({"t", "x"})(scratch / name); }, fails_with("more columns"));
    EXPECT_NO_THROW(tabulating({"t", "angle", "torque"})(scratch / name));
  }
}

TEST(Outputs, HaveNoTwoColumnsOfOneName) {
  const Scratch scratch;
  EXPECT_THAT([&] { tabulating({"t", "x", "t"})(scratch / "a.csv"); }, fails_with("named 't'"));
}

TEST(Names, ReachMessagesWithoutControlCharacters) {
  EXPECT_EQ(without_controls("a\33[2J\u009B\n\xFF\u00F6"), "a?[2J???\u00F6");
  const Log log = read_text("t,x,u\n0,1,2\n1,2,3\n", small_problem(), "a\33[2J.csv");
  EXPECT_THAT(log.names, ElementsAre(::testing::EndsWith("a?[2J.csv")));
  EXPECT_THAT(log.notes, has_note("a?[2J.csv"));
}

}  // namespace
}  // namespace hjb::test
