// What the subcommands share. CLI11 is slow to compile, so only main.cpp includes it: a subcommand lists its options
// here as data.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

namespace hjb::cli {

struct Option {
  std::string names;  // "PROBLEM" for a positional argument, or "-o,--output"
  /// A bool is a flag. A named list is separated by commas.
  std::variant<bool*, int*, std::uint64_t*, double*, std::string*, std::vector<double>*, std::vector<std::string>*>
      target;
  std::string help;
  bool required = false;
  std::vector<std::string> choices{};
};

/// Results go to standard output and all else to standard error. A failure is an hjb::Error.
class Command {
 public:
  virtual ~Command() = default;
  virtual std::vector<Option> options() = 0;
  virtual void run() = 0;
};

}  // namespace hjb::cli
