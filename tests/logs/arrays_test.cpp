// NumPy and MATLAB files (written by samples/make.py), and tables in memory.
#include "logs/reading.hpp"

namespace hjb::test {
namespace {

Path sample(const Path& name) { return source_file("tests/logs/samples") / name; }
std::string bytes_of(const Path& name) { return read_file(sample(name), 1'000'000); }

auto opening(const Path& name, const Problem& problem = small_problem()) {
  return [=] { return read_logs(problem, {sample(name)}); };
}

Problem with_columns(const std::string& x, const std::string& u, const LogFormat& format = {}) {
  return {.states = {{"x", x}}, .inputs = {{"u", u}}, .log = format};
}

TEST(Arrays, EachLayoutGivesTheSameLog) {
  for (const char* name : {"plain.npy", "fortran_big_single.npy", "records.npy", "dates.npy", "vectors.mat",
                           "struct.mat", "matrix.mat", "v73.mat", "titles.npy", "scope.mat"}) {
    SCOPED_TRACE(name);
    expect_sample(opening(name)());
  }
}

TEST(Arrays, SimulinkAndDspaceSignalsKeepTheirNamesAndClocks) {
  for (const char* name : {"to_workspace.mat", "dspace.mat"}) {
    const Series series = resample(small_problem(), opening(name)());
    EXPECT_EQ(series.step, 0.25) << name;
    EXPECT_EQ(series.values, (Matrix{{1.5, 4}, {-2.25, 5}, {3, -6}, {0.125, 7}})) << name;
  }
}

TEST(Arrays, ColumnsMayBeChosen) {
  expect_sample(opening("titles.npy", with_columns("Lift", "u"))());
  expect_sample(opening("latin1.npy", with_columns("h\u00F6he", "u"))());
  expect_sample(opening("struct.mat", with_columns("rig.data.x", "u"))());
  expect_sample(opening("columns.mat", with_columns("y2", "z2"))());
  expect_sample(opening("plain.npy", with_columns("column2", "column3", {.period = 0.25}))());
  EXPECT_THAT(lengths(opening("records.npy", small_problem({.run = "label"}))()), ElementsAre(2, 2));
}

TEST(Arrays, WhatCannotBeALogIsNamed) {
  EXPECT_THAT(opening("objects.npy"), fails_with("Python objects"));
  EXPECT_THAT(opening("vector.npy"), fails_with("1 dimension"));
  EXPECT_THAT(opening("plain.npy", small_problem({.period = 1})),
              fails_with("3 columns without names, but the problem needs 2"));
  EXPECT_THAT(opening("records.npy", with_columns("label", "u")), fails_with("'label' does not hold real numbers"));
  EXPECT_THAT(opening("columns.mat", with_columns("short", "y1")), fails_with("4 samples but 'short' has 3"));
  EXPECT_THAT(opening("columns.mat"), fails_with("no column 'x'"));
  EXPECT_THAT(opening("absent.mat"), fails_with("No such file"));
  EXPECT_THAT([] { read_text(bytes_of("plain.npy") + bytes_of("plain.npy"), small_problem(), "a.npy"); },
              fails_with("more than its first array"));
  for (const char* name : {"a.npy", "a.mat"})
    EXPECT_THAT([&] { read_text("t,x,u\n0,1,2\n1,1,2\n", small_problem(), name); }, fails_with("is not a ."));
}

TEST(Arrays, AFileCutShortIsNeverMisread) {
  for (const char* name : {"records.npy", "vectors.mat", "struct.mat", "matrix.mat", "v73.mat"}) {
    const std::string whole = bytes_of(name);
    for (size_t length = 0; length < whole.size(); length += 1 + whole.size() / 100) {
      SCOPED_TRACE(text("{} to {} bytes", name, length));
      try {
        expect_sample(read_text(whole.substr(0, length), small_problem(), name));
      } catch (const InputError& error) {
        EXPECT_THAT(error.what(), HasSubstr(name));
      }
    }
  }
}

TEST(Arrays, ATruncatedFileIsCalledSo) {
  for (const char* name : {"v73.mat", "struct.mat", "records.npy"}) {
    const std::string whole = bytes_of(name);
    for (const size_t length : {whole.size() - 1, whole.size() - 30})
      EXPECT_THAT([&] { read_text(whole.substr(0, length), small_problem(), name); }, fails_with("truncated")) << name;
  }
  EXPECT_THAT([] { read_text(bytes_of("v73.mat").substr(0, 300), small_problem(), "a.mat"); }, fails_with("truncated"));
}

TEST(Arrays, ADamagedVariableFailsItsChecksum) {
  std::string bytes = bytes_of("struct.mat");
  bytes[bytes.size() - 10] ^= 1;
  EXPECT_THAT([&] { read_text(bytes, small_problem(), "a.mat"); }, fails_with("checksum"));
}

TEST(Arrays, TablesInMemoryGoByNameOrByOrder) {
  const Matrix values{{0, 1.5, 4}, {0.25, -2.25, 5}, {0.5, 3, -6}, {0.75, 0.125, 7}};
  expect_sample(read_logs(small_problem(), {LogTable{"a", {}, values}}));
  expect_sample(read_logs(small_problem(), {LogTable{"a", {"u", "x", "time"}, values.rowwise().reverse()}}));
  EXPECT_THAT([&] { read_logs(small_problem(), {LogTable{"a", {"t", "x"}, values}}); }, fails_with("2 names for 3"));
}

TEST(Arrays, AWrittenFileHasNumPysLayout) {
  const Scratch scratch;
  write_table(scratch / "a.npy", {"t", "x"}, Matrix{{1, 2}});
  const std::string header = "{'descr': [('t', '<f8'), ('x', '<f8'), ], 'fortran_order': False, 'shape': (1,), }";
  using namespace std::string_literals;
  EXPECT_EQ(scratch.read("a.npy"),
            text("\x93NUMPY\1{}\x76{}{:117}\n", '\0', '\0', header) + "\0\0\0\0\0\0\xF0\x3F\0\0\0\0\0\0\0\x40"s);
}

}  // namespace
}  // namespace hjb::test
