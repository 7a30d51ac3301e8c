#include "hjb/logs/draft.hpp"

#include <set>

#include "hjb/base/error.hpp"
#include "hjb/base/limits.hpp"
#include "hjb/base/text.hpp"
#include "hjb/expression/parse.hpp"
#include "hjb/logs/angles.hpp"
#include "hjb/logs/headings.hpp"
#include "hjb/logs/runs.hpp"
#include "hjb/logs/sources.hpp"

namespace hjb {
namespace {

using logs::Column;
using logs::Table;

/// A column, or a derived rate, as the draft describes it.
struct Signal {
  std::string heading, name, rate_of;
  Range seen{kInfinity, -kInfinity};
  double mean = 0;
  double fingerprint = 0;  // equal for copies of a column

  bool varies() const { return seen.low < seen.high && std::isfinite(seen.high - seen.low); }
  double setpoint() const { return seen.contains(0) || !rate_of.empty() ? 0 : mean; }
  double reach() const { return std::max(seen.high - setpoint(), setpoint() - seen.low); }
};

// ---- Surveying the logs. ----

std::string unused_name(std::string name, std::set<std::string>& taken) {
  if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0]))) name.insert(0, "x");
  while (!is_symbol_name(name) || !taken.insert(name).second) name += '_';
  return name;
}

/// "Motor angle [rad]" gives Motor_angle, and "x[0]" gives x_0.
std::string identifier(const std::string& heading) {
  const std::string unit = logs::Heading(heading).unit;
  const bool has_unit = unit.find_first_not_of("0123456789") != std::string::npos && heading.find(").") == heading.npos;
  std::string name;
  for (const unsigned char c : heading.substr(0, has_unit ? heading.find_first_of("[(") : heading.npos)) {
    const bool is_kept = c < 0x80 && std::isalnum(c);
    if (is_kept || (!name.empty() && name.back() != '_')) name += is_kept ? static_cast<char>(c) : '_';
  }
  return name.substr(0, name.find_last_not_of('_') + 1);
}

/// The first heading that is the earliest of `names`, or else starts or ends with it as a word.
std::string heading_like(const std::vector<std::string>& headings, const std::vector<std::string>& names,
                         bool in_part) {
  for (const bool exactly : {true, false})
    for (const std::string& name : names)
      for (const std::string& heading : headings) {
        const std::vector<std::string> words = logs::words_of(heading);
        if (exactly ? logs::Heading(heading).bare == name
                    : in_part && name.size() > 1 && !words.empty() && (words.front() == name || words.back() == name))
          return heading;
      }
  return "";
}

class Survey {
 public:
  Survey(const std::vector<Path>& paths, const DraftOptions& options) : paths_(paths) {
    const std::vector<std::string> headings = logs::list_headings(paths.at(0));
    std::set<std::string> names;
    for (const std::string& heading : headings)
      if (is_symbol_name(heading)) names.insert(heading);
    for (const std::string& heading : headings)
      signals.push_back({heading, is_symbol_name(heading) ? heading : unused_name(identifier(heading), names)});
    if (options.period > 0) format.period = options.period;
    if (!format.period) format.time = options.time.empty() ? find_time(headings) : named(options.time).heading;
    format.run = heading_like(headings, {"run", "run_id", "episode", "trial", "experiment"}, false);
    std::erase_if(signals, [&](const Signal& s) { return s.heading == format.time || s.heading == format.run; });
  }

  const Signal& named(const std::string& word) const {
    std::vector<std::string> known;
    for (const Signal& signal : signals) {
      if (signal.heading == word || signal.name == word) return signal;
      known.push_back(signal.name);
    }
    throw InputError(text("{} has no column '{}'; {}", paths_[0].string(), word, suggestion(word, known)));
  }

  /// Finds the range of each signal over all logs, and its mean in the last.
  void measure() {
    for (const Path& path : paths_) {
      const Table table = read(path, signals);
      if (const double first = table.origin.value_or(0); first > 1e11 && logs::stated_time_unit(table.time).empty())
        format.time_unit = first > 1e17 ? "ns" : first > 1e14 ? "us" : "ms";  // since 1970
      for (size_t k = 0; k < signals.size(); ++k) {
        Signal& signal = signals[k];
        for (size_t count = 0; const double value : table.signals[k].values) {
          if (!std::isfinite(value)) continue;
          signal.seen = {std::min(signal.seen.low, value), std::max(signal.seen.high, value)};
          signal.mean += (value - signal.mean) / ++count;
          signal.fingerprint += value * std::sqrt(count + 0.1);
        }
      }
    }
  }

  /// Marks the states that are the rates of others, and adds those to be derived.
  void relate(std::vector<Signal>& states, const std::vector<std::string>& derived) const {
    Table table = read(paths_[0], states);
    const std::string stated = logs::stated_time_unit(table.time);
    const double unit = kSecondsPerUnit.at(stated.empty() ? format.time_unit : stated);
    table.time.values.resize(table.rows);
    for (size_t row = 0; double& t : table.time.values) t = format.period ? *format.period * row++ : t * unit;
    const int count = static_cast<int>(states.size());
    const std::vector<Run> runs = logs::cut_into_runs(table, count);
    std::set<std::string> names;
    for (const Signal& signal : signals) names.insert(signal.name);
    for (int i = 0; i < count; ++i)
      if (std::ranges::any_of(derived, [&](const std::string& word) { return named(word).name == states[i].name; }))
        states.push_back(derived_rate(table, runs, i, states[i].name, names));
    // A rate comes after its state, so that none is its own.
    for (int j = 1; j < count; ++j) {
      double best = 0.95;
      for (int i = 0; i < j; ++i) {
        if (std::ranges::count(states, states[i].name, &Signal::rate_of) > 0) continue;
        const logs::RateFit fit = logs::fit_rate(table, runs, i, j, false);
        if (fit.correlation > best && std::abs(fit.slope - 1) < 0.1)
          best = fit.correlation, states[j].rate_of = states[i].name;
      }
    }
  }

  std::vector<Signal> signals;
  LogFormat format;

 private:
  Table read(const Path& path, const std::vector<Signal>& wanted) const {
    logs::Request request{.run = format.run, .lenient = true};
    if (!format.time.empty()) request.time = format.time;
    for (const Signal& signal : wanted) request.signals.push_back({signal.heading});
    return logs::read_table(path, request);
  }

  /// By its name, or else the first column that nearly always rises and is not a row number.
  std::string find_time(const std::vector<std::string>& headings) const {
    const std::vector<std::string> names{"t", "time", "timestamp", "tout", "datetime", "stamp", "seconds", "millis"};
    if (std::string heading = heading_like(headings, names, true); !heading.empty()) return heading;
    for (const Column& column : read(paths_[0], signals).signals) {
      size_t rises = 0, counts = 0;
      for (size_t k = 1; k < column.values.size(); ++k)
        rises += column.values[k] > column.values[k - 1], counts += column.values[k] == column.values[k - 1] + 1;
      if (rises + 1 > 0.9 * column.values.size() && counts < rises) return column.heading;
    }
    throw InputError(
        text("no column of {} looks like time: name it with --time, or give --period in seconds", paths_[0].string()));
  }

  /// Its size comes from differences over a few rows, since those of single rows are mostly noise.
  static Signal derived_rate(const Table& table, const std::vector<Run>& runs, int i, const std::string& name,
                             std::set<std::string>& names) {
    const std::vector<double>&t = table.time.values, &x = table.signals[i].values;
    double fastest = 0;
    for (const Run& run : runs)
      for (Index apart = std::min<Index>(8, run.count - 1), k = run.first + apart; k < run.first + run.count; ++k)
        fastest = std::max(fastest, std::abs(x[k] - x[k - apart]) / (t[k] - t[k - apart]));
    if (fastest == 0) fastest = 1;
    return {"", unused_name(name + "_rate", names), name, {-fastest, fastest}};
  }

  std::vector<Path> paths_;
};

// ---- Writing the draft. ----

std::string toml_string(std::string_view words) {
  std::string quoted = "\"";
  for (const unsigned char c : words)
    quoted += c == '"' || c == '\\' || c < ' ' || c == 0x7F ? text("\\u{:04X}", c) : std::string(1, c);
  return quoted + '"';
}

/// To four digits of the signal's spread, however far from 0 it lies.
std::string rounded(double value, const Signal& signal) {
  const double spread = signal.seen.high - signal.seen.low;
  const int extra = static_cast<int>(std::ceil(std::log10(std::max(1.0, std::abs(value) / spread))));
  return text("{:.{}g}", value, 4 + extra);
}

std::string table_of(const char* kind, const Signal& signal) {
  std::string table = text("\n[[{}]]\nname = \"{}\"\n", kind, signal.name);
  if (!signal.heading.empty() && signal.heading != signal.name)
    table += "column = " + toml_string(signal.heading) + '\n';
  if (!signal.rate_of.empty()) table += text("rate_of = \"{}\"\n", signal.rate_of);
  return table;
}

std::string range_of(const Signal& signal) {
  return text("range = [{}, {}]", rounded(signal.seen.low, signal), rounded(signal.seen.high, signal));
}

std::string state_table(const Signal& state, bool may_be_input) {
  std::string table = table_of("state", state);
  if (!state.heading.empty()) table += text("{}{}  # as logged\n", may_be_input ? "" : "# ", range_of(state));
  if (state.setpoint() != 0)
    table += text("setpoint = {}  # the mean, since the logs never reach 0\n", rounded(state.setpoint(), state));
  return table;
}

std::string input_table(const Signal& input) {
  return table_of("input", input) + text("{}  # as logged: put the actuator's limits here\nweight = {:.3g}\n",
                                         range_of(input), std::pow((input.seen.high - input.seen.low) / 2, -2));
}

std::string cost_table(const std::vector<Signal>& states) {
  std::string table =
      "\n# Each term is 1 at the largest deviation in the logs. Lower a divisor to hold that state more tightly.\n"
      "[cost]\nstate = \"\"\"\n";
  for (const Signal& state : states) {
    const double setpoint = state.setpoint();
    const std::string deviation =
        setpoint == 0 ? state.name
                      : text("({} {} {})", state.name, setpoint > 0 ? '-' : '+', rounded(std::abs(setpoint), state));
    table += text("  + ({} / {:.3g})^2\n", deviation, state.reach());
  }
  return table + "\"\"\"\n";
}

std::string log_table(const LogFormat& format) {
  std::string table = "\n[log]\n";
  table += format.period ? text("period = {}\n", *format.period) : "time = " + toml_string(format.time) + '\n';
  if (format.time_unit != "s") table += text("time_unit = \"{}\"  # if the stamps count from 1970\n", format.time_unit);
  if (!format.run.empty()) table += "run = " + toml_string(format.run) + '\n';
  return table;
}

constexpr const char* kIntroduction = R"(# A draft from `hjb init`. Check it, then run `hjb solve` with it and the logs.
#
# Keep only the plant's states: delete the table and the cost term of a reference, or of a copy of another column.
# A state may also have:
#   setpoint = 1.5     where to hold it, if not at 0; write its cost term about that value too
#   range = [-1, 1]    where the controller must work, if not all that the logs cover
#   angle = true       if it is equal modulo a turn; in radians, so add scale = "pi/180" for degrees
#   rate_of = "name"   if it is the rate of another state; it then needs no column (see --rates)
)";

constexpr const char* kNoInputs = R"(#
# TO DO: say which columns are inputs. Run `hjb init` again with --inputs NAME,NAME. Or, for each input here, change
# [[state]] to [[input]], and delete its line under [cost] and any setpoint.
)";

}  // namespace

std::string draft_problem(const std::vector<Path>& paths, const DraftOptions& options) {
  Survey survey(paths, options);
  survey.measure();
  std::set<std::string> used;
  const auto choose = [&](const std::vector<std::string>& words) {
    std::vector<Signal> chosen;
    for (const std::string& word : words) {
      const Signal& signal = chosen.emplace_back(survey.named(word));
      if (!signal.varies()) throw InputError(text("column '{}' holds no numbers that vary: choose another", word));
      if (!used.insert(signal.name).second) throw InputError(text("column '{}' is named twice", word));
    }
    return chosen;
  };
  const std::vector<Signal> inputs = choose(options.inputs);
  std::vector<Signal> states = choose(options.states);
  std::vector<std::string> left_out;
  for (const Signal& signal : survey.signals) {
    if (used.contains(signal.name)) continue;
    const auto is_copy = [&](const Signal& other) { return other.fingerprint == signal.fingerprint; };
    const bool is_new =
        signal.varies() && std::ranges::none_of(inputs, is_copy) && std::ranges::none_of(states, is_copy);
    options.states.empty() && is_new ? states.push_back(signal) : left_out.push_back(signal.name);
  }
  if (states.empty() || states.size() > limits::kStates)
    throw InputError(
        text("{} columns could be states: choose from 1 to {} with --states", states.size(), limits::kStates));
  for (const std::string& word : options.rates)
    if (std::ranges::count(states, survey.named(word).name, &Signal::name) == 0)
      throw InputError(text("--rates names '{}', which is not a state", word));
  if (!inputs.empty() || !options.rates.empty()) survey.relate(states, options.rates);

  std::string draft = text("{}{}", kIntroduction, inputs.empty() ? kNoInputs : "");
  if (!left_out.empty()) draft += text("#\n# Columns left out: {}\n", join(left_out));
  for (const Signal& state : states) draft += state_table(state, inputs.empty());
  for (const Signal& input : inputs) draft += input_table(input);
  return draft + cost_table(states) + log_table(survey.format);
}

}  // namespace hjb
