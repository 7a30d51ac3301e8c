// What a draft says, before it is put in words.
#pragma once

#include "hjb/logs/draft.hpp"
#include "hjb/logs/signal.hpp"

namespace hjb::logs {

struct SketchedSignal {
  std::string name;
  std::string column;  // empty for a derived rate
  Range seen;          // in the problem's units
  double setpoint = 0;
  std::string why_setpoint;
  bool is_angle = false;
  bool is_in_degrees = false;
  std::string rate_of;
  std::optional<Range> track;
};

struct Sketch {
  std::vector<SketchedSignal> states;
  std::vector<SketchedSignal> inputs;
  std::vector<SketchedSignal> disturbances;
  LogFormat format;
  std::vector<std::string> left_out;
  std::vector<std::string> notes;  // of the reader
};

/// Gives each column its part, and measures it on what the reader makes of the logs. Throws InputError.
Sketch sketch_problem(const std::vector<Path>& paths, const DraftOptions& options);

}  // namespace hjb::logs
