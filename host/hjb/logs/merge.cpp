#include "hjb/logs/merge.hpp"

#include <map>

#include "hjb/base/error.hpp"
#include "hjb/base/files.hpp"
#include "hjb/base/text.hpp"
#include "hjb/logs/headings.hpp"
#include "hjb/logs/split.hpp"

namespace hjb::logs {
namespace {

using Group = std::vector<size_t>;

/// The tables that hold the same signals.
struct Topic {
  const Table* first_table;
  Recordings recordings;

  bool holds(size_t k) const { return first_table->signals[k].is_present(); }

  Range span() const {
    Range whole = kNowhere;
    for (const Recording& recording : recordings) whole = hull(whole, recording.span);
    return whole;
  }
};

bool meet(Range a, Range b) { return width_of(overlap(a, b)) >= 0; }

/// Empty if two of them cover the same time.
Recordings in_order_of_time(Recordings recordings) {
  std::ranges::sort(recordings, {}, [](const Recording& recording) { return recording.span.low; });
  const auto clash = [](const Recording& a, const Recording& b) { return meet(a.span, b.span); };
  return std::ranges::adjacent_find(recordings, clash) == recordings.end() ? recordings : Recordings();
}

Signal joined(const std::vector<Signal>& parts) {
  if (parts.size() == 1) return parts[0];
  std::vector<double> time;
  std::vector<double> values;
  for (const Signal& part : parts) {
    time.insert(time.end(), part.time.begin(), part.time.end());
    values.insert(values.end(), part.values.begin(), part.values.end());
  }
  return {std::move(time), std::move(values)};
}

/// Gives each recording of `lead` the signals of `topic`: those of the same time, or, where the clocks start again with
/// each recording, those in the same place in the order.
void attach(Topic& lead, const Topic& topic) {
  const std::string& lead_name = lead.first_table->name;
  const std::string& name = topic.first_table->name;
  if (lead.recordings.empty() || topic.recordings.empty()) return;
  if (!meet(lead.span(), topic.span()) && width_of(topic.span()) > 0)
    throw InputError(text("'{}' in {} and '{}' in {} share no time: their clocks must count from the same origin",
                          printable(lead.first_table->time.heading), lead_name,
                          printable(topic.first_table->time.heading), name));
  const Recordings in_order = in_order_of_time(topic.recordings);
  const bool goes_by_time = !in_order.empty() && !in_order_of_time(lead.recordings).empty();
  const bool goes_in_pairs =
      std::ranges::equal(lead.recordings, topic.recordings,
                         [&](const Recording& a, const Recording& b) { return !goes_by_time || meet(a.span, b.span); });
  if (!goes_by_time && !goes_in_pairs)
    throw InputError(
        text("the signals of {} come in {} and those of {} in {}, at times that do not say which belong together: "
             "give each run one file of each kind, in the same order",
             lead_name, counted(lead.recordings.size(), "run"), name, topic.recordings.size()));
  for (size_t k = 0; k < topic.first_table->signals.size(); ++k) {
    if (!topic.holds(k)) continue;
    const Signal whole = goes_in_pairs ? Signal() : joined(signals_of(in_order, k));
    for (size_t r = 0; r < lead.recordings.size(); ++r)
      lead.recordings[r].signals[k] =
          goes_in_pairs ? topic.recordings[r].signals[k] : whole.around(lead.recordings[r].span);
  }
  if (!goes_in_pairs) return;
  for (size_t r = 0; r < lead.recordings.size(); ++r)
    lead.recordings[r].span.high = std::max(lead.recordings[r].span.high, topic.recordings[r].span.high);
}

std::vector<Topic> topics_of(const std::vector<Table*>& group, const Request& request) {
  const long double origin = group[0]->time.origin;
  std::vector<Topic> topics;
  for (Table* table : group) {
    if (const auto offset = static_cast<double>(table->time.origin - origin); offset != 0)
      for (double& instant : table->time.values) instant += offset;
    auto topic = std::ranges::find_if(topics, [&](const Topic& other) {
      return std::ranges::equal(table->signals, other.first_table->signals, {}, &Label::is_present, &Label::is_present);
    });
    if (topic == topics.end()) topic = topics.insert(topic, Topic{table});
    std::ranges::move(split_into_recordings(*table, request), std::back_inserter(topic->recordings));
  }
  return topics;
}

Origin origin_of(const std::vector<Topic>& topics, const Request& request) {
  Origin origin{.columns = std::vector<Label>(request.signals.size())};
  std::vector<std::string> names;
  for (const Topic& topic : topics)
    if (std::ranges::count(names, topic.first_table->name) == 0) names.push_back(topic.first_table->name);
  origin.name = join(names);
  for (size_t k = 0; k < origin.columns.size(); ++k) {
    const Table* holder = nullptr;
    for (const Topic& topic : topics) {
      if (!topic.holds(k)) continue;
      if (holder)
        throw InputError(text(R"(both {} and {} have a column '{}': say which is meant, as in column = "{}:{}")",
                              holder->name, topic.first_table->name, request.signals[k].heading,
                              Path(holder->name).stem().string(), request.signals[k].heading));
      holder = topic.first_table;
      origin.columns[k] = static_cast<const Label&>(holder->signals[k]);
    }
  }
  return origin;
}

}  // namespace

std::vector<Group> group_tables(const std::vector<Table>& tables, const std::vector<size_t>& sources,
                                const Request& request) {
  const auto holds = [&](const Group& group, size_t k) {
    return std::ranges::any_of(group, [&](size_t t) { return tables[t].signals[k].is_present(); });
  };
  const auto first_absent = [&](const Group& group) -> const Wanted* {
    for (size_t k = 0; k < request.signals.size(); ++k)
      if (request.signals[k].required && !holds(group, k)) return &request.signals[k];
    return nullptr;
  };
  std::map<size_t, Group> files;
  for (size_t t = 0; t < tables.size(); ++t) files[sources[t]].push_back(t);
  std::vector<Group> groups;
  Group whole;
  Group topics;
  for (const auto& [source, file] : files) {
    const bool is_whole = first_absent(file) == nullptr;
    if (is_whole) groups.push_back(file);
    std::ranges::copy(file, std::back_inserter(is_whole ? whole : topics));
  }
  if (topics.empty()) return groups;
  const Wanted* absent = first_absent(topics);
  if (!absent) {
    groups.push_back(topics);
    return groups;
  }

  // The rest may only add what the whole files can do without, such as a rate.
  bool only_adds = !whole.empty();
  for (size_t k = 0; k < request.signals.size(); ++k) only_adds = only_adds && !(holds(whole, k) && holds(topics, k));
  if (only_adds) {
    std::ranges::copy(topics, std::back_inserter(whole));
    return {whole};
  }
  std::vector<std::string> names;
  std::vector<std::string> headings;
  for (const size_t t : topics) {
    if (std::ranges::count(names, tables[t].name) == 0) names.push_back(tables[t].name);
    std::ranges::copy(tables[t].headings, std::back_inserter(headings));
  }
  throw InputError(text("{}: {}", join(names), absence(headings, absent->heading)));
}

Recordings merge(const std::vector<Table*>& group, const Request& request) {
  const std::string& run = request.format.run;
  const auto has_run = [](const Table* table) { return table->run.is_present(); };
  if (!run.empty() && std::ranges::none_of(group, has_run))
    throw InputError(text("{}: {}", group[0]->name, absence(group[0]->headings, run)));
  std::vector<Topic> topics = topics_of(group, request);
  const auto origin = std::make_shared<const Origin>(origin_of(topics, request));

  // A topic with the run column leads, or else that with the first state.
  Topic& lead = *std::ranges::max_element(
      topics, {}, [](const Topic& topic) { return std::pair(topic.first_table->run.is_present(), topic.holds(0)); });
  for (const Topic& topic : topics)
    if (&topic != &lead) attach(lead, topic);
  for (Recording& recording : lead.recordings) recording.origin = origin;
  return std::move(lead.recordings);
}

}  // namespace hjb::logs
