// Runs the manual's `sh` examples in order, in one folder. Examples that install, need a rig or take long are `bash`.
#include "support/support.hpp"

namespace hjb::test {
namespace {

std::vector<std::string> blocks(const Path& page, const std::string& language) {
  const std::string content = read_file(source_file(page), 1'000'000), fence = "```" + language + '\n';
  std::vector<std::string> found;
  for (size_t first = content.find(fence); first != std::string::npos; first = content.find(fence, first)) {
    first += fence.size();
    found.push_back(content.substr(first, content.find("```", first) - first));
  }
  return found;
}

TEST(Manual, ExamplesRun) {
  const Scratch scratch;
  std::filesystem::create_directory_symlink(source_file("data"), scratch / "data");
  scratch.write("problem.toml", blocks("docs/guide.md", "toml").at(0));
  for (const char* page : {"README.md", "docs/guide.md", "docs/commands.md", "docs/export.md", "docs/online.md",
                           "docs/performance.md", "docs/logs.md"}) {
    EXPECT_FALSE(blocks(page, "sh").empty()) << page;
    for (const std::string& example : blocks(page, "sh")) {
      const Outcome outcome = scratch.shell("set -e\n" + example);
      EXPECT_EQ(outcome.status, 0) << page << ":\n" << example << outcome.err;
    }
  }
}

}  // namespace
}  // namespace hjb::test
