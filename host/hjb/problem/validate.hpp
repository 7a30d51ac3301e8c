// The rules that a problem must meet, beyond the types of its keys.
#pragma once

#include <optional>
#include <string>

#include "hjb/problem/problem.hpp"

namespace hjb {

struct Fault {
  std::string key;  // such as "state[2].range"
  std::string cause;
};

/// The first rule that `problem` breaks, if any.
std::optional<Fault> find_fault(const Problem& problem);

}  // namespace hjb
