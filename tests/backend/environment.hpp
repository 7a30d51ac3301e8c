#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace hjb::test {

/// An environment variable that is set for as long as this lives.
class Setting {
 public:
  Setting(const char* variable, const std::string& value) : variable_(variable) {
    if (const char* before = std::getenv(variable)) before_ = before;
    setenv(variable, value.c_str(), 1);
  }
  ~Setting() { before_ ? setenv(variable_, before_->c_str(), 1) : unsetenv(variable_); }
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;

 private:
  const char* variable_;
  std::optional<std::string> before_;
};

}  // namespace hjb::test
