// The learner behind a line protocol, for a rig or another simulator (docs/online.md).
#pragma once

#include <functional>
#include <iosfwd>

#include "hjb/online/learner.hpp"

namespace hjb::online {

/// What a line must hold, in words.
std::string expected_line(const Learner& learner);

/// Answers each line of `in` with one flushed line of `out`, until either ends. A line is the readings, and then
/// perhaps the set points, as numbers between commas or spaces; or the word `reset`. Any other counts as a lost
/// reading. Every input is within the limits.
void serve(Learner& learner, std::istream& in, std::ostream& out, const std::function<void(const std::string&)>& warn);

}  // namespace hjb::online
