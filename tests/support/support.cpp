#include "support/support.hpp"

#include <sys/wait.h>

#include <cstdlib>
#include <fstream>

#include "hjb/base/text.hpp"

namespace hjb::test {
namespace {

[[maybe_unused]] const int kSeeded = setenv("RC_PARAMS", "seed=1", /*replace=*/0);

}  // namespace

Scratch::Scratch() {
  std::string name = std::filesystem::temp_directory_path() / "hjb-test-XXXXXX";
  if (!mkdtemp(name.data())) throw MachineError("cannot make a temporary folder");
  folder_ = name;
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

Path Scratch::write(const Path& name, std::string_view content) const {
  std::ofstream(folder_ / name, std::ios::binary) << content;
  return folder_ / name;
}

std::string Scratch::read(const Path& name) const { return read_file(folder_ / name, 1'000'000'000); }

Outcome Scratch::shell(const std::string& command) const {
  const std::string script =
      text("cd '{}' && export PATH='{}':\"$PATH\" DATA='{}' && ({}\n) </dev/null >.out 2>.err", folder_.string(),
           Path(HJB_PROGRAM).parent_path().string(), source_file("data").string(), command);
  const int status = std::system(script.c_str());  // NOLINT(bugprone-command-processor): running commands is its job
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read(".out"), read(".err")};
}

}  // namespace hjb::test
