#include "hjb/logs/locate.hpp"

#include <map>
#include <set>

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"

namespace hjb::logs {
namespace {

using Words = std::vector<std::string>;

const std::set<std::string> kTimeWords{"time", "timestamp", "stamp", "datetime"};

Label label_of(const Headings& headings, int position) {
  return position < 0 ? Label() : Label{headings[position].text, headings[position].unit, position};
}

/// The columns that the request names as time, or that have one of its usual names.
std::vector<int> main_clocks(const Headings& headings, const Request& request) {
  if (!request.format.time.empty()) return best_fits(headings, Words{request.format.time}, request);
  const auto is_signal = [&](int k) {
    return std::ranges::count(request.signals, headings[k].text, &Wanted::heading) > 0;
  };
  for (const Words& names :
       {Words{"t", "time"}, Words{"time"}, Words{"timestamp", "datetime", "__time", "tout", "x_value"}}) {
    std::vector<int> fits = best_fits(headings, names, request);
    std::erase_if(fits, is_signal);
    if (fits.size() > 1) std::erase_if(fits, [&](int k) { return headings[k].name == "T"; });  // a temperature
    if (!fits.empty()) return fits;
  }
  return {};
}

/// Whether `clock` is the signal's name with a word for time before or after it, as in t_x or "x time".
bool is_clock_named_for(const Heading& clock, const Heading& signal) {
  const Words words = words_of(clock.name);
  Words own = words_of(signal.name);
  if (own.size() > 1 && own.back() == "value") own.pop_back();
  if (own.empty() || words.size() != own.size() + 1) return false;
  if (kTimeWords.contains(words.back()) && std::equal(own.begin(), own.end(), words.begin())) return true;
  const bool leads = kTimeWords.contains(words.front()) || clock.name.starts_with("t_");
  return leads && std::equal(own.begin(), own.end(), words.begin() + 1);
}

/// What repeated time columns have in common: "Time", "Time.1" and "time2" give "time". But t2 may be a temperature.
std::string_view family_name(const Heading& heading) {
  const std::string_view bare = heading.bare;
  const std::string_view stem = bare.substr(0, bare.find_last_not_of("0123456789._ ") + 1);
  return stem.size() > 1 || bare.substr(stem.size()).starts_with('.') ? stem : bare;
}

class Locator {
 public:
  Locator(const Headings& headings, const Request& request, const std::string& place)
      : headings_(headings), request_(request), place_(place) {}

  std::vector<Table> tables() {
    std::vector<int> positions;
    bool is_whole = true;
    for (const Wanted& signal : request_.signals) {
      positions.push_back(
          take(best_fits(headings_, signal, request_), signal.heading, signal.required && !request_.partial));
      is_whole = is_whole && (positions.back() >= 0 || !signal.required);
    }
    if (taken_.empty()) fail(absence(texts_of(headings_), request_.signals.at(0).heading));
    const std::string& run = request_.format.run;
    const int run_position = run.empty() ? -1 : take(best_fits(headings_, Words{run}, request_), run, is_whole);

    std::map<int, Table> by_clock;
    for (size_t k = 0; k < positions.size(); ++k) {
      if (positions[k] < 0) continue;
      const int clock = request_.has_clock() ? clock_of(positions[k]) : -1;
      Table& table = by_clock[clock];
      table.signals.resize(positions.size());
      table.signals[k] = {label_of(headings_, positions[k])};
    }
    std::vector<Table> tables;
    for (auto& [clock, table] : by_clock) {
      table.headings = texts_of(headings_);
      table.time = {label_of(headings_, clock)};
      table.run = label_of(headings_, run_position);
      for (const Column& signal : table.signals)
        if (signal.is_present() && by_clock.size() > 1)
          table.notes.push_back(text("'{}' is timed by '{}', column {}", printable(signal.heading),
                                     printable(table.time.heading), clock + 1));
      tables.push_back(std::move(table));
    }
    return tables;
  }

 private:
  [[noreturn]] void fail(std::string_view cause) const { throw InputError(text("{}: {}", place_, cause)); }

  [[noreturn]] void fail_as_ambiguous(const std::vector<int>& fits, std::string_view name, std::string_view key) const {
    fail(text("both '{}' and '{}' could be '{}': rename one, or give the exact heading as {}",
              printable(headings_[fits.front()].text), printable(headings_[fits.back()].text), name, key));
  }

  int take(const std::vector<int>& fits, const std::string& name, bool required) {
    if (fits.empty() && required) fail(absence(texts_of(headings_), name));
    if (fits.empty()) return -1;
    if (fits.size() > 1) fail_as_ambiguous(fits, name, "`column`");
    if (const std::string& other = taken_.emplace(fits[0], name).first->second; other != name)
      fail(text("'{}' could be either '{}' or '{}': give each its exact heading as `column`",
                printable(headings_[fits[0]].text), other, name));
    return fits[0];
  }

  /// The columns that are no signal, have as many rows as `signal`, and pass the test.
  std::vector<int> columns_beside(int signal, const auto& passes) const {
    std::vector<int> found;
    for (int k = 0; k < std::ssize(headings_); ++k)
      if (!taken_.contains(k) && headings_[k].length == headings_[signal].length && passes(k)) found.push_back(k);
    return found;
  }

  int clock_of(int signal) const {
    const Heading& heading = headings_[signal];
    const std::vector<int> mains = main_clocks(headings_, request_);
    const std::string& asked = request_.format.time;
    const bool is_settled = !asked.empty() && mains.size() == 1 && headings_[mains[0]].length == heading.length;
    const std::vector<int> own = columns_beside(signal, [&](int k) {
      if (!heading.clock.empty()) return headings_[k].text == heading.clock;
      return is_clock_named_for(headings_[k], heading);
    });
    if (own.size() == 1 && !is_settled && (asked.empty() || !mains.empty())) return own[0];

    const std::vector<int> clocks = candidate_clocks(signal, mains);
    if (clocks.empty()) fail(absence(texts_of(headings_), asked));
    if (clocks.size() == 1) return clocks[0];
    if (heading.length > 0) fail_as_ambiguous(clocks, "time", "`time` under [log]");
    // Each clock stands before its signals, unless the file starts with a signal and ends with a clock.
    const auto after = std::ranges::upper_bound(clocks, signal);
    const bool clocks_follow =
        clocks.front() > 0 && clocks.back() + 1 == std::ssize(headings_) && clocks.front() > taken_.begin()->first;
    return clocks_follow || after == clocks.begin() ? *after : after[-1];
  }

  std::vector<int> candidate_clocks(int signal, const std::vector<int>& mains) const {
    const bool is_asked = !request_.format.time.empty();
    std::vector<int> family = columns_beside(signal, [&](int k) {
      if (mains.empty()) return !is_asked && is_named_like_a_clock(headings_[k]);
      if (family_name(headings_[k]) == family_name(headings_[mains[0]]))
        return headings_[k].name != "T" || k == mains[0];
      return !is_asked && k + 1 < std::ssize(headings_) && is_clock_named_for(headings_[k], headings_[k + 1]);
    });
    const bool is_unordered = headings_[signal].length > 0;
    const bool holds_mains = std::ranges::all_of(mains, [&](int k) { return std::ranges::binary_search(family, k); });
    const bool are_apart = std::ranges::adjacent_find(family, [](int a, int b) { return b == a + 1; }) == family.end();
    if (is_unordered ? family.size() == 1 : family.size() > 1 && holds_mains && are_apart) return family;

    std::vector<int> fits = columns_beside(signal, [&](int k) { return std::ranges::count(mains, k) > 0; });
    if (fits.empty() && !mains.empty()) fits = {mains[0]};  // its reader says that the lengths differ
    if (fits.size() > 1) fail_as_ambiguous(fits, "time", "`time` under [log]");
    if (!fits.empty() && taken_.contains(fits[0]))
      fail(text("'{}' cannot be both the time and a signal", printable(headings_[fits[0]].text)));
    return fits;
  }

  const Headings& headings_;
  const Request& request_;
  const std::string& place_;
  std::map<int, std::string> taken_;  // by position, the name that each column serves
};

}  // namespace

bool is_named_like_a_clock(const Heading& heading) {
  const Words words = words_of(heading.name);
  if (words.empty()) return false;
  if (heading.bare == "x_value") return true;  // LabVIEW's
  return kTimeWords.contains(words.front()) || kTimeWords.contains(words.back()) ||
         (words.front() == "t" && !heading.name.starts_with('T'));
}

Match match(const Headings& headings, const Request& request) {
  Match found{.absent = 0};
  for (const Wanted& signal : request.signals) {
    const bool is_present = !best_fits(headings, signal, request).empty();
    found.signals += is_present;
    found.absent += signal.required && !is_present;
  }
  found.has_clock = !request.has_clock() || !main_clocks(headings, request).empty() ||
                    (request.format.time.empty() && std::ranges::count_if(headings, is_named_like_a_clock) > 1);
  found.absent += !found.has_clock;
  found.absent += !request.format.run.empty() && best_fits(headings, Words{request.format.run}, request).empty();
  return found;
}

std::vector<Table> locate(const Headings& headings, const Request& request, const std::string& place) {
  return Locator(headings, request, place).tables();
}

std::vector<Table> locate_in_order(const Headings& headings, const Request& request, const std::string& place) {
  if (match(headings, request).signals > 0) return locate(headings, request, place);
  Words order;
  if (request.has_clock()) order.emplace_back("time");
  for (const Wanted& signal : request.signals) order.push_back(signal.heading);
  if (!request.format.run.empty()) order.push_back(request.format.run);
  if (order.size() != headings.size())
    throw InputError(
        text("{} has {} without names, but the problem needs {}: {}. Save those, with a row for each "
             "sample, or choose among them with column = \"column2\"",
             place, counted(headings.size(), "column"), order.size(), join(order)));
  Table table{.headings = order};
  int next = 0;
  if (request.has_clock()) table.time = {label_of(headings, next++)};
  while (table.signals.size() < request.signals.size()) table.signals.push_back({label_of(headings, next++)});
  if (!request.format.run.empty()) table.run = label_of(headings, next);
  return {table};
}

}  // namespace hjb::logs
