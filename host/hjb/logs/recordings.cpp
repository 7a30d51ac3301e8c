#include "hjb/logs/recordings.hpp"

#include "hjb/base/text.hpp"
#include "hjb/logs/clocks.hpp"
#include "hjb/logs/merge.hpp"
#include "hjb/logs/outliers.hpp"
#include "hjb/logs/sources.hpp"

namespace hjb::logs {

Recordings read_recordings(const std::vector<LogSource>& sources, Request request, std::vector<std::string>& notes) {
  request.partial = sources.size() > 1;
  std::vector<Table> tables;
  std::vector<size_t> source_of_table;
  for (size_t k = 0; k < sources.size(); ++k) {
    std::ranges::move(read_tables(sources[k], request), std::back_inserter(tables));
    source_of_table.resize(tables.size(), k);
    request.progress.fraction(1);
  }
  convert_to_seconds(tables, request);

  Recordings recordings;
  for (const std::vector<size_t>& positions : group_tables(tables, source_of_table, request)) {
    std::vector<Table*> group(positions.size());
    std::ranges::transform(positions, group.begin(), [&](size_t position) { return &tables[position]; });
    std::ranges::move(merge(group, request), std::back_inserter(recordings));
  }
  for (Table& table : tables) {
    if (table.rows == 0) table.notes.emplace_back("it has no two usable rows in succession");
    for (const std::string& note : table.notes) notes.push_back(text("{}: {}", table.name, note));
  }
  remove_outliers(recordings, request, notes);
  return recordings;
}

}  // namespace hjb::logs
