// What the tests of logs share.
#pragma once

#include "hjb/base/text.hpp"
#include "hjb/logs/series.hpp"
#include "support/support.hpp"

namespace hjb::test {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

/// One state, x, and one input, u.
inline Problem small_problem(const LogFormat& format = {}) {
  return {.states = {{"x"}}, .inputs = {{"u"}}, .log = format};
}

inline Log read_text(std::string_view content, const Problem& problem = small_problem(), const Path& name = "log.csv") {
  const Scratch scratch;
  return read_logs(problem, {scratch.write(name, content)});
}

inline auto reading(std::string content, Problem problem = small_problem()) {
  return [content = std::move(content), problem = std::move(problem)] { read_text(content, problem); };
}

/// Of the fastest state, from the start of each run.
inline std::vector<double> times(const Log& log) {
  std::vector<double> all;
  for (const logs::Recording& run : log.runs)
    for (const double instant : run.signals[log.fastest].time) all.push_back(instant - run.span.low);
  return all;
}

/// The readings of one signal.
inline std::vector<double> column(const Log& log, size_t k) {
  std::vector<double> all;
  for (const logs::Recording& run : log.runs) std::ranges::copy(run.signals[k].values, std::back_inserter(all));
  return all;
}

inline std::vector<double> column(const Series& series, Index k) {
  return {series.values.col(k).begin(), series.values.col(k).end()};
}

inline std::vector<Index> lengths(const Log& log) {
  std::vector<Index> counts;
  counts.reserve(log.runs.size());
  for (const logs::Recording& run : log.runs) counts.push_back(static_cast<Index>(run.signals[log.fastest].size()));
  return counts;
}

/// `line(k)` for each k below `count`, under a header.
std::string lines_of(const std::string& header, int count, const auto& line) {
  std::string content = header + '\n';
  for (int k = 0; k < count; ++k) content += line(k);
  return content;
}

inline auto are_near(const std::vector<double>& expected, double tolerance = 1e-9) {
  return ::testing::Pointwise(::testing::DoubleNear(tolerance), expected);
}

inline auto has_note(const std::string& part) { return Contains(HasSubstr(part)); }

/// The four rows that most samples hold, each in its own form.
inline void expect_sample(const Log& log) {
  EXPECT_THAT(times(log), are_near({0, 0.25, 0.5, 0.75}));
  EXPECT_THAT(column(log, 0), ElementsAre(1.5, -2.25, 3, 0.125));
  EXPECT_THAT(column(log, 1), ElementsAre(4, 5, -6, 7));
  EXPECT_THAT(lengths(log), ElementsAre(4));
}

}  // namespace hjb::test
