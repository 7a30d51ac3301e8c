// How long work reports to its caller.
#pragma once

#include <functional>
#include <string>

namespace hjb {

/// Both are called on the caller's thread, several times a second, and may throw to stop the work.
struct Progress {
  /// A finished step, in words.
  std::function<void(const std::string&)> line = [](const std::string&) {};
  /// How much of the current step is done, from 0 to 1.
  std::function<void(double)> fraction = [](double) {};
};

}  // namespace hjb
