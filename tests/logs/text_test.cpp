// Delimited text in the forms that loggers, MATLAB, pandas, R and spreadsheets write.
#include <rapidcheck.h>

#include <utility>

#include "hjb/base/limits.hpp"
#include "hjb/logs/sources.hpp"
#include "logs/reading.hpp"

namespace hjb::test {
namespace {

using namespace std::string_literals;

const std::string kRows = "0,1.5,4\n0.25,-2.25,5\n0.5,3,-6\n0.75,0.125,7\n", kClean = "t,x,u\n" + kRows;

std::string replaced(std::string words, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = words.find(from, at)) != std::string::npos; at += to.size())
    words.replace(at, from.size(), to);
  return words;
}

/// The rows with a further cell at the end or the start of each.
std::string rows_ending(const std::string& cell) { return replaced(kRows, "\n", "," + cell + "\n"); }
std::string rows_starting(const std::string& cell) {
  return cell + "," + replaced(kRows.substr(0, kRows.size() - 1), "\n", "\n" + cell + ",") + "\n";
}

TEST(Text, EachFormGivesTheCleanLog) {
  const std::string blanks = replaced(kRows, ",", " "), german = replaced(replaced(kClean, ",", ";"), ".", ",");
  const std::vector<std::string> forms{
      kClean,
      replaced(kClean, ",", ", "),
      replaced(kClean, ",", ";"),
      german,
      replaced(german, ";", "\t"),
      replaced(kClean, ",", "\t"),
      replaced(kClean, ",", " | "),
      replaced(replaced(kClean, ",", "   "), "\n", " \n  "),
      "\xEF\xBB\xBF" + kClean,
      replaced(kClean, "\n", "\r\n"),
      replaced(kClean, "\n", "\r"),
      replaced(kClean, "\n", "\r\r\n"),
      replaced(kClean, "\n", "\n,,\n"),
      replaced(kClean, "\n", ",\n"),
      "t,x,u\n" + rows_ending(""),
      kClean.substr(0, kClean.size() - 1),
      "sep=,\nRig 3, \"Tuesday\n\nRate,500\n# comment\n" + kClean,
      "Log of t x u\n" + kClean,
      "# columns: t x u\n" + kClean,
      "t,x,u\n# x and u against t\n" + replaced(kRows, "\n", "\n% a remark\n"),
      "# t x u\n" + blanks,
      "%t,x,u\n" + kRows,
      "t,x,u\ns,m,V\n" + kRows,
      "t,x,u\n[s],1,N m\n" + kRows,
      "Time,x,u\n,x,u\nSample time,Lift,Drive\nTag,LI-101,FC 2\n,,\ns,MM,V\n" + kRows,
      "t,x,u\n" + replaced(std::string(40, '\n'), "\n", "Remark,none,of note\n") + kRows,
      "t x u\n--- --- ---\n" + blanks,
      "Time (s),X [m],U\n" + kRows,
      "time [s] x [m] u [V]\n" + blanks,
      "\"t\",\"x\",\"u\"\n\"0\",\"1,5\",4\n\"0,25\",\"-2,25\",5\n\"0,5\",3,-6\n\"0,75\",\"0,125\",7\n",
      "note,t,x,u\n" + rows_starting(R"("a, ""b"", c")"),
      "note,t,x,u\n" + rows_starting("\"two\nlines\""),
      "note,t,x,u\n" + rows_starting("5\" caf\xE9\0"s),
      "t,x,u,note\n" + rows_ending("hot, then cold"),
      "t,x,u,event\n0,1.5,4,start\n0.25,-2.25,5\n0.5,3,-6\n0.75,0.125,7\n",
      ",t,x,u\n" + rows_starting("9"),
      "#,t,x,u\n" + rows_starting("9"),
      "T,time,x,u\n" + rows_starting("20"),
      " t x u\n0 0 1.5 4\n1 0.25 -2.25 5\n2 0.5 3 -6\n3 0.75 0.125 7\n",
      "\"t\" \"x\" \"u\"\n\"1\" 0 1.5 4\n\"2\" 0.25 -2.25 5\n\"3\" 0.5 3 -6\n\"4\" 0.75 0.125 7\n",
      "u,x,t\n+4,15E-1,0\n5.,\u22122.25,.25\n-6,3\u00A0,0.5\n7,+0.125,0.75\n"};
  for (const std::string& form : forms) {
    SCOPED_TRACE(form);
    const Log log = read_text(form);
    expect_sample(log);
    EXPECT_THAT(log.notes, IsEmpty());
  }
}

TEST(Text, WhatIsAmbiguousOrWrongIsNamed) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "is empty"},
      {"t,x,u\n", "no two usable rows"},
      {rows_ending("1"), "4 columns without names, but the problem needs 3: time, x, u"},
      {"a b c d\n" + replaced(kRows, ",", " "), "has no header: add a line that names its columns, such as t,x,u"},
      {"a,b,c\n" + kRows, "line 1: there is no column 'x'"},
      {"t,x,u\nnoon,1,2\ndusk,1,2\n", "line 2: 'noon' in column 't'"},
      {"Title\nt,xx,u\n" + kRows, "line 2: there is no column 'x'"},
      {"stamp,x,u\n" + kRows, "no column is named t or time"},
      {"t,x,u,x\n" + rows_ending("1"), "both 'x' and 'x'"},
      {"t,x,u,time\n" + rows_ending("1"), "both 't' and 'time'"},
      {"t,x,u [cmd],u [meas]\n" + rows_ending("1"), "both 'u [cmd]' and 'u [meas]'"},
      {"\xFF\xFEt\0,\0x\0"s, "UTF-16"},
      {"t\0,\0x\0,\0u\0"s, "UTF-16"},
      {"PK\3\4\0\0\1"s, "is not text"},
      {"t,x,u\n0,1.5 V,4\n1,2,3\n", "line 2: '1.5 V' in column 'x' is not a number"},
      {kClean + "12:00:00-x,1,2\n", "line 6: '12:00:00-x' in column 't'"},
      {kClean + "noon,1,2\n", "line 6: 'noon' in column 't'"},
      {"t,x,u\n0,1,5,4\n0,25,2,5\n", "line 2: 4 cells, but the header on line 1 names 3"},
      {"t;x;u\n0;1.234,5;4\n1;2;3\n", "without thousands separators"},
      {"t\tx\tu\n0\t1,234\t4\n1\t987\t3\n", "the comma in '1,234'"},
      {"t;x;u\n0,5;1.234;4\n1;2;3\n", "both '1.234' and '0,5'"},
      {"t,x,u\n" + replaced(kRows, ",", " "), "short of the header's 3 cells, first at line 2"},
      {"t motor temp x u\n0 20 1 2\n1 20 1 2\n", "short of the header's 5 cells"},
      {"t,x,u,note\n0,1,2,\"oops\n1,1,2,a\n2,1,2,5\"\n", "line 2: a quote is not closed"},
      {kClean + "t,u,x\n" + kRows, "line 6: this header differs from that on line 1"},
      {replaced(std::string(limits::kLogColumns, ','), ",", "a,"), "limit of 100000 columns"},
      {kClean + std::string(limits::kLogLineBytes + 1, '1'), "line 6 is longer than the limit"}};
  for (const auto& [content, cause] : cases) EXPECT_THAT(reading(content), fails_with(cause)) << content.substr(0, 99);
  EXPECT_THAT([] { read_logs(small_problem(), {Path("/no/such.csv")}); }, fails_with("cannot read /no/such.csv"));
  EXPECT_THAT([] { read_logs(small_problem(), {Path("/")}); }, fails_with("Is a directory"));
}

TEST(Text, ExactNamesComeBeforeOtherCases) {
  Problem problem = small_problem();
  problem.states.push_back({"X"});
  EXPECT_THAT(column(read_text("t,X,x,u\n0,1,2,0\n1,3,4,0\n", problem), 0), ElementsAre(2, 4));
  EXPECT_THAT(reading(kClean, problem), fails_with("no column 'X'"));
}

TEST(Text, AMissingReadingIsCountedAndDoesNotEndTheRun) {
  for (const std::string missing :
       {"", "NA", "NaN", "nan", "-nan(ind)", "#N/A", "null", "inf", "1e999", "\"\"", "Bad"}) {
    const Log log = read_text(text("{}1,{},0\n1.25,8,0\n1.5,9,0\n", kClean, missing));
    EXPECT_THAT(times(log), ElementsAre(0, 0.25, 0.5, 0.75, 1.25, 1.5)) << missing;
    EXPECT_THAT(log.notes, has_note("'x' has no reading in 1 of 7 rows"));
  }
}

TEST(Text, SettingsBelowTheHeaderAreNeitherSamplesNorUnits) {
  const Log log = read_text("t,x,u\nMin,-10,0\nSample interval,0.25,0.25\n,1,1\n" + kRows);
  expect_sample(log);
  EXPECT_THAT(log.notes, ElementsAre(HasSubstr("3 rows of settings")));
}

TEST(Text, WithoutAHeaderIsABareMatrix) {
  for (const std::string& rows :
       {kRows, "# from the second rig\n" + replaced(kRows, ",", "  "), replaced(replaced(kRows, ",", ";"), ".", ",")}) {
    const Log log = read_text(rows);
    expect_sample(log);
    EXPECT_THAT(log.notes, has_note("taken as time, x, u"));
  }
  expect_sample(read_text(rows_starting("9"),
                          {.states = {{"x", "column3"}}, .inputs = {{"u", "column4"}}, .log = {.time = "column2"}}));
}

TEST(Text, AnIncompleteLineSplitsARun) {
  for (const std::string line : {"2,0.1", "#2,1,1,1", "logger restarted", "2,1,0.3"}) {
    const Log log = read_text("t,x,u,other\n0,1,1,1\n1,1,1,1\n" + line + "\n3,1,1,1\n4,1,1,1\n");
    EXPECT_THAT(lengths(log), ElementsAre(2, 2)) << line;
    EXPECT_THAT(log.notes, has_note("first at line 4"));
  }
}

TEST(Text, ALastLineCutAnywhereIsDroppedAndReported) {
  const std::string whole = "t,x,u\n0,1.25,-4.5e-03\n1,2.25,5.5e-03\n", last = "2,3.25,6.5e-03";
  for (size_t length = 1; length < last.size(); ++length) {
    const Log log = read_text(whole + last.substr(0, length));
    EXPECT_THAT(column(log, 1), ElementsAre(-4.5e-3, 5.5e-3)) << length;
    EXPECT_THAT(log.notes, has_note("line 4, the last, which is cut short"));
  }
  EXPECT_THAT(lengths(read_text(whole + last)), ElementsAre(3));
  EXPECT_THAT(lengths(read_text(whole + "2,3.25,\"6.")), ElementsAre(2));
  EXPECT_THAT(lengths(read_text(whole + "2,3.25,6" + std::string(500, '\0'))), ElementsAre(2));
}

TEST(Text, JoinedLogsAreSeparateRuns) {
  for (const std::string header : {"t,x,u\n", "# t,x,u\n", "\xEF\xBB\xBFt,x,u\ns,m,V\n"})
    EXPECT_THAT(lengths(read_text(text("{0}{1}{0}{1}", header, kRows), small_problem({.period = 1}))),
                ElementsAre(4, 4));
}

TEST(Text, LineEndsMayFallAcrossBlocks) {
  std::string rows;
  for (int k = 0; k < 14'000; ++k) rows += text("{:05},{},1\r\n", k, k % 7);
  for (size_t shift = 0; shift < 11; ++shift) {
    const std::string content = std::string(shift, '#') + "\r\nt,x,u\r\n" + rows + "?!,1,1\r\n";
    EXPECT_THAT(reading(content), fails_with("line 14003: '?!'"));
  }
}

TEST(Text, WrittenTablesReadBackExactly) {
  EXPECT_PROPERTY([](const std::vector<std::pair<double, float>>& more, bool as_npy) {
    Matrix table(more.size() + 2, 3);
    table.topRows(2) << 0, 1e-300, -1.0 / 3, 1, 1e99, 0;
    for (Index k = 2; k < table.rows(); ++k) table.row(k) << k, more[k - 2].first, more[k - 2].second;
    Problem problem = small_problem();
    problem.states[0].column = "=x, \"raw\" \u03B8's";
    const Scratch scratch;
    const Path path = scratch / (as_npy ? "log.npy" : "log.csv");
    write_table(path, {"t", problem.states[0].column, "u"}, table);
    const logs::Table read = logs::read_tables(path, {.signals = {{problem.states[0].column}, {"u"}}}).at(0);
    RC_ASSERT(std::cmp_equal(read.rows, table.rows()));
    RC_ASSERT(to_vector(read.time.values) == table.col(0));
    RC_ASSERT(to_vector(read.signals[0].values) == table.col(1));
    RC_ASSERT(to_vector(read.signals[1].values) == table.col(2));
  });
}

TEST(Text, WrittenHeadingsStayText) {
  const Scratch scratch;
  write_table(scratch / "a.csv", {"t", "=1+1", "a,\"b\""}, Matrix::Constant(1, 3, 0.1));
  EXPECT_EQ(scratch.read("a.csv"), "t,'=1+1,\"a,\"\"b\"\"\"\n0.1,0.1,0.1\n");
}

}  // namespace
}  // namespace hjb::test
