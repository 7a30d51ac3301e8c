#include "hjb/logs/log.hpp"

#include <array>
#include <charconv>
#include <fstream>

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"

namespace hjb {
namespace {

std::vector<std::string_view> split(std::string_view line) {
  std::vector<std::string_view> cells;
  for (size_t start = 0, end = 0; start <= line.size(); start = end + 1) {
    end = std::min(line.find(',', start), line.size());
    std::string_view cell = line.substr(start, end - start);
    cell.remove_prefix(std::min(cell.find_first_not_of(' '), cell.size()));
    cells.push_back(cell.substr(0, cell.find_last_not_of(" \r") + 1));
  }
  return cells;
}

LogTable read_csv(const Path& path) {
  std::ifstream file(path);
  std::string line;
  if (!std::getline(file, line)) throw InputError(text("cannot read {}", path.string()));
  LogTable table{path.string()};
  for (const std::string_view cell : split(line)) table.columns.emplace_back(cell);
  const Index width = std::ssize(table.columns);
  std::vector<double> values;
  while (std::getline(file, line)) {
    std::vector<std::string_view> cells = split(line);
    cells.resize(width);
    for (const std::string_view cell : cells)
      std::from_chars(cell.data(), cell.data() + cell.size(), values.emplace_back(std::nan("")));
  }
  table.values = Matrix::Map(values.data(), width, std::ssize(values) / width).transpose();
  return table;
}

Index find_column(const LogTable& table, const std::string& name, bool needed) {
  const auto found = std::ranges::find(table.columns, name);
  if (found != table.columns.end()) return found - table.columns.begin();
  if (needed) throw InputError(text("{} has no column '{}'; {}", table.name, name, suggestion(name, table.columns)));
  return -1;
}

}  // namespace

Log read_logs(const Problem& problem, const std::vector<LogSource>& sources) {
  const Index width = problem.state_count() + problem.input_count();
  Log log;
  log.has_column.assign(problem.states.size(), true);
  std::vector<double> times, values;
  for (const LogSource& source : sources) {
    LogTable table = source.index() == 0 ? read_csv(std::get<Path>(source)) : std::get<LogTable>(source);
    if (table.columns.empty()) {
      if (!problem.log.period) table.columns.emplace_back("t");
      for (const State& state : problem.states) table.columns.push_back(state.name);
      for (const Input& input : problem.inputs) table.columns.push_back(input.name);
    }
    log.names.push_back(table.name);
    const Index rows = table.values.rows();
    Matrix picked = Matrix::Zero(rows, width);
    const auto pick = [&](const auto& item, Index to, bool needed) {
      const Index from = find_column(table, item.column.empty() ? item.name : item.column, needed);
      if (from >= 0) picked.col(to) = item.scale * table.values.col(from);
      return from >= 0;
    };
    for (int i = 0; i < problem.state_count(); ++i)
      if (!pick(problem.states[i], i, problem.states[i].rate_of.empty())) log.has_column[i] = false;
    for (int j = 0; j < problem.input_count(); ++j) pick(problem.inputs[j], problem.state_count() + j, true);
    Vector t = Vector::LinSpaced(rows, 0, rows - 1.0) * problem.log.period.value_or(0);
    if (!problem.log.period) {
      const std::string usual = find_column(table, "t", false) >= 0 ? "t" : "time";
      t = table.values.col(find_column(table, problem.log.time.empty() ? usual : problem.log.time, true)) *
          kSecondsPerUnit.at(problem.log.time_unit);
    }
    for (Index first = 0, end = 0; first < rows; first = std::max(end, first + 1)) {
      for (end = first; end < rows && picked.row(end).allFinite() && (end == first || t[end] > t[end - 1]);) ++end;
      if (end - first < 2) continue;
      log.runs.push_back({std::ssize(times), end - first});
      for (Index row = first; row < end; ++row) {
        times.push_back(t[row] - t[first]);
        values.insert(values.end(), picked.row(row).begin(), picked.row(row).end());
      }
    }
  }
  log.time = to_vector(times);
  log.values = Matrix::Map(values.data(), width, log.time.size()).transpose();
  return log;
}

void write_table(const Path& path, const std::vector<std::string>& columns, const Matrix& values) {
  std::string csv = join(columns, ",") + '\n';
  std::array<char, 32> digits;
  for (const auto& row : values.rowwise()) {
    for (const double value : row)
      csv.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr) += ',';
    csv.back() = '\n';
  }
  write_file(path, csv);
}

}  // namespace hjb
