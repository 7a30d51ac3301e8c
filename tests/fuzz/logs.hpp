// What the fuzzers of logs share.
#pragma once

#include <unistd.h>

#include <fstream>

#include "fuzz/fuzzer.hpp"
#include "hjb/base/text.hpp"
#include "hjb/logs/draft.hpp"
#include "hjb/logs/log.hpp"

namespace hjb::fuzz {

/// Checks what log.hpp promises.
inline void require_sound(const Log& log) {
  Index next = 0;
  for (const Run& run : log.runs) {
    require(run.first == next && run.count >= 2 && log.time[next] == 0);
    for (++next; next < run.first + run.count; ++next) require(log.time[next] > log.time[next - 1]);
  }
  require(next == log.time.size() && next == log.values.rows() && log.time.allFinite() && log.values.allFinite());
}

/// The length of the file chooses among the ways to read it.
inline void read_log(std::string_view bytes, const char* extension) {
  static const struct Temporary {
    Path path;
    ~Temporary() { unlink(path.c_str()); }
  } file{std::filesystem::temp_directory_path() / text("hjb-fuzz-{}{}", getpid(), extension)};
  std::ofstream(file.path, std::ios::binary) << bytes;

  Problem problem{.states = {{"x"}}, .inputs = {{"u"}}};
  switch (bytes.size() % 5) {
    case 0: return require(!draft_problem({file.path}, {.inputs = {"u"}}).empty());
    case 1: problem.log.period = 0.1; break;
    case 2: problem.log.run = "label"; break;
    case 3:
      problem.states = {{.name = "x", .range = Range{-1, 1}, .angle = true}, {.name = "v", .rate_of = "x"}};
      break;
    default: break;
  }
  require_sound(read_logs(problem, {file.path}));
}

}  // namespace hjb::fuzz
