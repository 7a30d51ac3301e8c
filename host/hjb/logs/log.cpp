#include "hjb/logs/log.hpp"

#include <utility>

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"
#include "hjb/logs/angles.hpp"
#include "hjb/logs/headings.hpp"
#include "hjb/logs/runs.hpp"
#include "hjb/logs/sources.hpp"

namespace hjb {
namespace {

using logs::Column;
using logs::Table;

logs::Request request_for(const Problem& problem) {
  logs::Request request{.run = problem.log.run};
  if (!problem.log.period) request.time = problem.log.time;
  for (const State& state : problem.states)
    request.signals.push_back(
        {state.column.empty() ? state.name : state.column, state.rate_of.empty() || !state.column.empty()});
  for (const Input& input : problem.inputs)
    request.signals.push_back({input.column.empty() ? input.name : input.column});
  for (const Disturbance& d : problem.disturbances) request.signals.push_back({d.name});
  return request;
}

void scale(Column& column, double factor) {
  if (factor != 1)
    for (double& value : column.values) value *= factor;
}

/// The unit that the file states, which a problem that leaves time in seconds gives way to.
std::string time_unit(const LogFormat& format, Table& table) {
  constexpr double kLatestEpochSecond = 1e11;
  const std::string stated = logs::stated_time_unit(table.time), heading = logs::printable(table.time.heading);
  const std::string& unit = stated.empty() ? format.time_unit : stated;
  if (format.time_unit == "s" && logs::states_other_time_unit(table.time))
    throw InputError(text("{}: column '{}' is in {}, not seconds: convert it, or give the `period` under [log]",
                          table.name, heading, logs::printable(table.time.unit)));
  if (format.time_unit != unit && format.time_unit != "s")
    throw InputError(text("{}: column '{}' is in {}, but the problem has time_unit = \"{}\": correct one of them",
                          table.name, heading, unit, format.time_unit));
  if (format.time_unit != unit) table.notes.push_back(text("time is in {}, as the file says", unit));
  if (const double first = table.origin.value_or(0); first * kSecondsPerUnit.at(unit) > kLatestEpochSecond)
    throw InputError(
        text("{}: column '{}' starts at {:.4g}, which is too large to be in {}: under [log], set "
             "time_unit to \"ms\", \"us\" or \"ns\"",
             table.name, heading, first, unit));
  return unit;
}

void convert_units(const Problem& problem, Table& table) {
  if (const std::optional<double> period = problem.log.period) {
    table.time.values.resize(table.rows);
    for (size_t row = 0; row < table.rows; ++row) table.time.values[row] = row * *period;
  } else {
    scale(table.time, kSecondsPerUnit.at(time_unit(problem.log, table)));
  }
  auto signal = table.signals.begin();
  for (const State& state : problem.states) scale(*signal++, state.scale);
  for (const Input& input : problem.inputs) scale(*signal++, input.scale);
}

/// Moves one column of every table into `out`, so that little more than one copy of the log is ever in memory.
void gather(std::vector<Table>& tables, auto column_of, double* out) {
  for (Table& table : tables) out = std::ranges::copy(std::exchange(column_of(table).values, {}), out).out;
}

}  // namespace

Log read_logs(const Problem& problem, const std::vector<LogSource>& sources) {
  const logs::Request request = request_for(problem);
  Log log;
  std::vector<Table> tables;
  Index rows = 0;
  for (const LogSource& source : sources) {
    Table table = logs::read_table(source, request);
    convert_units(problem, table);
    const std::vector<Run> runs = logs::cut_into_runs(table, problem.state_count());
    logs::require_radians(problem, table, runs);
    for (const Run& run : runs) log.runs.push_back({rows + run.first, run.count});
    rows += static_cast<Index>(table.rows);
    if (runs.empty()) table.notes.emplace_back("it has no two usable rows in succession");
    log.names.push_back(table.name);
    for (const std::string& note : table.notes) log.notes.push_back(text("{}: {}", table.name, note));
    if (!runs.empty()) tables.push_back(std::move(table));
  }
  if (rows == 0) throw InputError(sources.empty() ? "no log was given" : join(log.notes, "\n"));

  log.time.resize(rows);
  gather(tables, [](Table& table) -> Column& { return table.time; }, log.time.data());
  log.values.resize(rows, std::ssize(request.signals));
  for (Index k = 0; k < log.values.cols(); ++k) {
    const auto column_of = [k](Table& table) -> Column& { return table.signals[k]; };
    const size_t having = std::ranges::count_if(tables, &Column::is_present, column_of);
    if (k < problem.state_count()) log.has_column.push_back(having == tables.size());
    if (having == tables.size()) {
      gather(tables, column_of, log.values.col(k).data());
    } else {
      log.values.col(k).setZero();
      if (having > 0)
        log.notes.push_back(text("not every log has a column '{}', so it is derived", request.signals[k].heading));
    }
  }
  return log;
}

}  // namespace hjb
