// What the tests share.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "hjb/base/error.hpp"
#include "hjb/base/files.hpp"

namespace hjb::test {

using ::testing::HasSubstr;

/// A file of the source tree, such as "data/rtac.toml".
inline Path source_file(const Path& relative) { return HJB_SOURCE_DIR / relative; }

/// Matches a callable that throws `Kind` with `part` in its message.
template <class Kind = InputError>
auto fails_with(const std::string& part) {
  return ::testing::ThrowsMessage<Kind>(HasSubstr(part));
}

struct Outcome {
  int status;
  std::string out, err;
};

/// A temporary folder, removed with its contents at the end.
class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  Path operator/(const Path& name) const { return folder_ / name; }
  Path write(const Path& name, std::string_view content) const;
  std::string read(const Path& name) const;

  /// Runs a shell command in this folder, with the built `hjb` first on the PATH and $DATA naming data/.
  Outcome shell(const std::string& command) const;

 private:
  Path folder_;
};

/// Checks a RapidCheck property on a fixed seed. Include <rapidcheck.h> to use it.
#define EXPECT_PROPERTY(...) EXPECT_TRUE(rc::check(__VA_ARGS__))

}  // namespace hjb::test
