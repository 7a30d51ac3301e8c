// What the fuzzers of logs share.
#pragma once

#include <unistd.h>

#include <fstream>

#include "fuzz/fuzzer.hpp"
#include "hjb/base/text.hpp"
#include "hjb/logs/draft.hpp"
#include "hjb/logs/series.hpp"

namespace hjb::fuzz {

/// Checks what series.hpp promises.
inline void require_sound(const Problem& problem, const Log& log) {
  const Series series = resample(problem, log);
  Index next = 0;
  for (const Run& run : series.runs) {
    require(run.first == next && run.count >= 1);
    next += run.count;
  }
  require(series.step > 0 && next == series.values.rows() && next == series.is_reading.rows() &&
          series.values.allFinite());
}

/// The length of the file chooses among the ways to read it.
inline void read_log(std::string_view bytes, const char* extension) {
  static const struct Temporary {
    Path path;
    ~Temporary() { unlink(path.c_str()); }
  } file{std::filesystem::temp_directory_path() / text("hjb-fuzz-{}{}", getpid(), extension)};
  std::ofstream(file.path, std::ios::binary) << bytes;

  Problem problem{.states = {{"x"}}, .inputs = {{"u"}}};
  switch (bytes.size() % 7) {
    case 0: return require(!draft_problem({file.path}, {.inputs = {"u"}}).empty());
    case 1: problem.log.period = 0.1; break;
    case 2: problem.log.run = "label"; break;
    case 3:
      problem.states = {{.name = "x", .range = Range{-1, 1}, .angle = true}, {.name = "v", .rate_of = "x"}};
      break;
    case 4: return require_sound(problem, read_logs(problem, {file.path}, {.states_may_end = true}));
    case 5:
      return require_sound(problem,
                           read_logs(problem, {file.path, LogTable{"inputs", {"t", "u"}, Matrix{{0, 1}, {0.5, 2}}}}));
    default: break;
  }
  require_sound(problem, read_logs(problem, {file.path}));
}

}  // namespace hjb::fuzz
