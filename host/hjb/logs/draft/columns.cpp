#include "hjb/logs/draft/columns.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"
#include "hjb/expression/parse.hpp"
#include "hjb/logs/locate.hpp"
#include "hjb/logs/signal.hpp"
#include "hjb/logs/sources.hpp"
#include "hjb/logs/units.hpp"

namespace hjb::logs {
namespace {

/// "Motor angle" gives Motor_angle, and "x[0]" gives x_0.
std::string identifier(const std::string& words) {
  std::string name;
  for (const unsigned char c : words) {
    const bool is_kept = c < 0x80 && std::isalnum(c);
    if (is_kept || (!name.empty() && name.back() != '_')) name += is_kept ? static_cast<char>(c) : '_';
  }
  return name.substr(0, name.find_last_not_of('_') + 1);
}

bool answers_to(const Heading& heading, const std::string& word) {
  const std::string lower = lower_case(word);
  return heading.folded == lower || heading.bare == lower || heading.alias == lower ||
         lower_case(identifier(heading.name)) == lower;
}

size_t count_named(const Headings& headings, const std::string& text) {
  return std::ranges::count(headings, text, &Heading::text);
}

// ---- The clock. ----

bool is_usual_clock(const Heading& heading) { return heading.name != "T" && match({heading}, {}).has_clock; }

/// The share of the steps that pass a test.
double share_of_steps(const std::vector<double>& values, const auto& passes) {
  size_t count = 0;
  for (size_t k = 1; k < values.size(); ++k) count += passes(values[k] - values[k - 1]);
  return values.size() < 2 ? 0 : static_cast<double>(count) / static_cast<double>(values.size() - 1);
}

/// A position may rise too. So a column also needs the name or the unit of a clock, or to come first and be as even as
/// only a clock is.
bool is_clock(const Column& column, const Heading& heading, bool is_first) {
  const std::vector<double>& values = column.values;
  const double step = median_step(values);
  if (step == 0 || share_of_steps(values, [](double change) { return change >= 0; }) < 0.9) return false;
  if (is_named_like_a_clock(heading) || !stated_time_unit(column).empty()) return true;
  if (!is_first) return false;
  if (heading.text == numbered_heading(0).text) return true;
  const bool is_even =
      share_of_steps(values, [&](double change) { return std::abs(change - step) < 1e-3 * step; }) > 0.9;
  return is_even && step != std::floor(step);
}

/// Returns nothing where the reader finds the clocks without being told.
std::string find_time(const Path& path, const Headings& headings) {
  const bool has_own_clocks =
      std::ranges::any_of(headings, [](const Heading& heading) { return !heading.clock.empty(); });
  const auto usual = std::ranges::find_if(headings, is_usual_clock);
  if (has_own_clocks) return "";
  if (usual != headings.end()) {
    const auto is_rival = [&](const Heading& other) { return other.text != usual->text && is_usual_clock(other); };
    const bool is_alone = std::ranges::count_if(headings, is_named_like_a_clock) <= 1;
    return is_alone || std::ranges::any_of(headings, is_rival) ? usual->text : "";
  }

  Request request{.format = {.period = 1}, .lenient = true};
  Headings candidates;
  for (const Heading& heading : headings) {
    if (heading.text.empty() || count_named(headings, heading.text) > 1 || heading.length != headings[0].length)
      continue;
    candidates.push_back(heading);
    request.signals.push_back({heading.text});
  }
  std::vector<const Heading*> clocks;
  const std::vector<Column> columns =
      candidates.empty() ? std::vector<Column>() : std::move(read_tables(path, request)[0].signals);
  for (size_t k = 0; k < columns.size(); ++k) {
    const bool has_stamps = candidates[k].unit == "s" && columns[k].values.size() < 2;
    if (has_stamps || is_clock(columns[k], candidates[k], k == 0)) clocks.push_back(&candidates[k]);
  }
  if (clocks.empty())
    throw InputError(
        text("no column of {} looks like time: name it with --time, or give --period in seconds", name_of(path)));
  std::ranges::stable_partition(clocks, [](const Heading* clock) { return is_named_like_a_clock(*clock); });
  const bool are_apart = clocks.size() > 1 && is_named_like_a_clock(*clocks[1]) && clocks[1] - clocks[0] > 1;
  return are_apart ? "" : clocks[0]->text;
}

std::string heading_called(const Headings& headings, const std::string& word, const std::string& file) {
  auto found = std::ranges::find(headings, word, &Heading::text);
  if (found == headings.end())
    found = std::ranges::find_if(headings, [&](const Heading& heading) { return answers_to(heading, word); });
  if (found == headings.end()) throw InputError(text("{}: {}", file, absence(texts_of(headings), word)));
  return found->text;
}

LogFormat format_of_logs(const std::vector<Path>& paths, const std::vector<Headings>& files,
                         const DraftOptions& options) {
  LogFormat format{.date_order = options.date_order};
  if (!options.time_unit.empty()) format.time_unit = options.time_unit;
  if (options.period > 0) {
    format.period = options.period;
  } else if (!options.time.empty()) {
    format.time = heading_called(files[0], options.time, name_of(paths[0]));
  } else {
    format.time = find_time(paths[0], files[0]);
    const auto lacks_it = [&](const Headings& file) { return best_fits(file, std::vector{format.time}, {}).empty(); };
    if (std::ranges::any_of(files, lacks_it)) format.time.clear();
  }
  const std::vector<int> runs = best_fits(files[0], {"run", "run_id", "episode", "trial", "experiment"}, {});
  if (!runs.empty()) format.run = files[0][runs[0]].text;
  return format;
}

// ---- The signals. ----

/// The columns of one file that can be told apart, but for its run column and those that the reader takes as clocks.
Headings signals_in(const Headings& file, const LogFormat& format, const std::string& name) {
  Headings signals;
  Request request{.format = {.time = format.time, .period = format.period}};
  for (const Heading& heading : file) {
    if (heading.text.empty() || heading.text == format.time || heading.text == format.run ||
        count_named(file, heading.text) > 1)
      continue;
    signals.push_back(heading);
    if (!is_named_like_a_clock(heading) && !is_usual_clock(heading)) request.signals.push_back({heading.text});
  }
  if (request.signals.empty()) {
    std::erase_if(signals, is_usual_clock);
    return signals;
  }
  for (const Table& table : locate(file, request, name))
    std::erase_if(signals, [&](const Heading& heading) { return heading.text == table.time.heading; });
  return signals;
}

/// Files that share their inputs, or if none are named half of their signals, are separate runs. Others are topics.
bool are_separate_runs(const std::vector<Headings>& files, const std::vector<std::string>& inputs) {
  return std::ranges::all_of(files, [&](const Headings& file) {
    const auto is_there = [&](const std::string& word) {
      return std::ranges::any_of(file, [&](const Heading& heading) { return answers_to(heading, word); });
    };
    if (!inputs.empty()) return std::ranges::all_of(inputs, is_there);
    return file.size() > 1 && 2 * std::ranges::count_if(files[0], is_there, &Heading::text) > std::ssize(files[0]);
  });
}

std::vector<Offer> common_signals(const std::vector<Headings>& files) {
  std::vector<Offer> offers;
  for (const Heading& heading : files[0])
    if (std::ranges::all_of(
            files, [&](const Headings& file) { return best_fits(file, std::vector{heading.text}, {}).size() == 1; }))
      offers.push_back({heading, heading.text});
  return offers;
}

/// A heading that several topics use, such as ROS's "data", goes with the name of its file.
std::vector<Offer> signals_of_topics(const std::vector<Path>& paths, const std::vector<Headings>& files) {
  std::vector<Offer> offers;
  for (size_t f = 0; f < files.size(); ++f) {
    for (const Heading& heading : files[f]) {
      const auto clashes = [&](const Headings& other) {
        const bool is_same_topic = texts_of(other) == texts_of(files[f]) && other.size() > 1;
        return &other != &files[f] && !is_same_topic && count_named(other, heading.text) > 0;
      };
      const bool is_generic = files[f].size() > 1 || heading.bare.ends_with("data") || heading.bare.ends_with("value");
      Offer offer{heading, heading.text};
      if (is_generic && std::ranges::any_of(files, clashes)) {
        offer.column = paths[f].stem().string() + ':' + heading.text;
        offer.heading.name = paths[f].stem().string() + ':' + heading.name;
      }
      if (std::ranges::count(offers, offer.column, &Offer::column) == 0) offers.push_back(std::move(offer));
    }
  }
  return offers;
}

}  // namespace

size_t Offers::find(const std::string& word) const {
  const auto is_exact = [&](const Offer& offer) { return offer.column == word || offer.name == word; };
  if (const auto exact = std::ranges::find_if(signals, is_exact); exact != signals.end())
    return exact - signals.begin();
  const auto answers = [&](const Offer& offer) { return answers_to(offer.heading, word); };
  if (std::ranges::count_if(signals, answers) == 1) return std::ranges::find_if(signals, answers) - signals.begin();
  std::vector<std::string> known(signals.size());
  std::ranges::transform(signals, known.begin(), &Offer::name);
  throw InputError(text("{} has no column '{}'; {}", files, word, suggestion(word, known)));
}

std::string Offers::unused_name(std::string name) const {
  if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0]))) name.insert(name.begin(), 'x');
  while (!is_symbol_name(name) || std::ranges::count(signals, name, &Offer::name) > 0) name += '_';
  return name;
}

Offers list_offers(const std::vector<Path>& paths, const DraftOptions& options) {
  constexpr size_t kMostColumns = 2000;
  if (paths.empty()) throw InputError("no log was given");
  std::vector<Headings> files(paths.size());
  std::ranges::transform(paths, files.begin(), list_headings);
  Offers offers{.files = name_of(paths[0]) + (paths.size() > 1 ? ", with the other logs," : "")};
  if (std::ranges::max_element(files, {}, &Headings::size)->size() > kMostColumns)
    throw InputError(text("{} has more than the {} columns that a draft can be made from", offers.files, kMostColumns));
  offers.format = format_of_logs(paths, files, options);
  for (size_t f = 0; f < files.size(); ++f) files[f] = signals_in(files[f], offers.format, name_of(paths[f]));
  offers.signals = are_separate_runs(files, options.inputs) ? common_signals(files) : signals_of_topics(paths, files);
  if (offers.signals.empty()) throw InputError(text("{} has no columns but time", offers.files));

  for (Offer& offer : offers.signals)
    if (is_symbol_name(offer.column)) offer.name = offer.column;
  for (Offer& offer : offers.signals)
    if (offer.name.empty()) offer.name = offers.unused_name(identifier(offer.heading.name));
  return offers;
}

}  // namespace hjb::logs
