#include "hjb/logs/draft.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"
#include "hjb/base/unicode.hpp"
#include "hjb/logs/draft/sketch.hpp"
#include "hjb/problem/problem_file.hpp"

namespace hjb {
namespace {

using logs::Sketch;
using logs::SketchedSignal;

std::string toml_string(std::string_view words) {
  std::string quoted = "\"";
  for (const unsigned char c : words)
    quoted += c == '"' || c == '\\' || c < ' ' || c == 0x7F ? text("\\u{:04X}", c) : std::string(1, c);
  return quoted + '"';
}

/// To four digits of the signal's spread, however far from 0 it lies.
std::string rounded(double value, Range spread) {
  const double extra = std::ceil(std::log10(std::clamp(std::abs(value) / logs::width_of(spread), 1.0, 1e13)));
  return text("{:.{}g}", value, 4 + static_cast<int>(extra));
}

std::string interval(Range range) { return text("[{}, {}]", rounded(range.low, range), rounded(range.high, range)); }

std::string table_of(const char* kind, const SketchedSignal& signal) {
  std::string table = text("\n[[{}]]\nname = \"{}\"\n", kind, signal.name);
  if (!signal.column.empty() && signal.column != signal.name) table += "column = " + toml_string(signal.column) + '\n';
  if (signal.is_in_degrees) table += "scale = \"pi/180\"  # the column is in degrees\n";
  if (signal.is_angle) table += "angle = true  # the column wraps at a whole turn\n";
  if (!signal.rate_of.empty()) table += text("rate_of = \"{}\"\n", signal.rate_of);
  return table;
}

std::string state_table(const SketchedSignal& state, bool may_be_input) {
  std::string table = table_of("state", state);
  if (!state.column.empty())
    table += text("{}range = {}  # as logged\n", may_be_input ? "" : "# ", interval(state.seen));
  if (state.setpoint != 0 || state.track)
    table += text("setpoint = {}  # {}\n", rounded(state.setpoint, state.seen), state.why_setpoint);
  if (state.track) table += text("track = {}  # what that column covers\n", interval(*state.track));
  return table;
}

std::string input_table(const SketchedSignal& input) {
  return table_of("input", input) + text("range = {}  # as logged: put the actuator's limits here\nweight = {:.3g}\n",
                                         interval(input.seen), std::pow(logs::width_of(input.seen) / 2, -2));
}

std::string disturbance_table(const SketchedSignal& load) {
  return table_of("disturbance", load) + text("range = {}  # as logged\n", interval(load.seen));
}

std::string cost_table(const std::vector<SketchedSignal>& states) {
  std::string table =
      "\n# Each term is 1 at the largest deviation in the logs. Lower a divisor to hold that state more tightly.\n"
      "[cost]\nstate = \"\"\"\n";
  for (const SketchedSignal& state : states) {
    const double setpoint = state.setpoint;
    const std::string shifted =
        text("({} {} {})", state.name, setpoint > 0 ? '-' : '+', rounded(std::abs(setpoint), state.seen));
    const double reach = std::max(state.seen.high - setpoint, setpoint - state.seen.low);
    table += text("  + ({} / {:.3g})^2\n", setpoint == 0 ? state.name : shifted, reach);
  }
  return table + "\"\"\"\n";
}

std::string log_table(const LogFormat& format) {
  std::string table;
  if (format.period) table += text("period = {}\n", *format.period);
  for (const auto& [key, value] : {std::pair("time", format.time),
                                   {"time_unit", format.time_unit.value_or("")},
                                   {"date_order", format.date_order},
                                   {"run", format.run}}) {
    if (!is_utf8(value))
      throw InputError(text("the heading '{}' is not UTF-8: save the log as UTF-8", without_controls(value)));
    if (!value.empty()) table += text("{} = {}\n", key, toml_string(value));
  }
  return table.empty() ? "" : "\n[log]\n" + table;
}

constexpr const char* kIntroduction = R"(# A draft from `hjb init`. Check it, then run `hjb solve` with it and the logs.
#
# Keep only the plant's states: delete the table and the cost term of any other column.
# A state may also have:
#   setpoint = 1.5     where to hold it, if not at 0; write its cost term about that value too
#   track = [1, 2]     if the set point is given at run time, within this range
#   range = [-1, 1]    where the controller must work, if not all that the logs cover
#   limit = [0, inf]   what it must not pass
#   delay = 0.1        how many seconds late its sensor is; by default this is found
#   angle = true       if it is equal modulo a turn; in radians, so add scale = "pi/180" for degrees
#   rate_of = "name"   if it is the rate of another state; it then needs no column (see --rates)
# An input may also have:
#   rate_limit = 0.5   the most that it may change in a second
#   delay = 0.1        how many seconds late it acts; by default this is found
)";

constexpr const char* kNoInputs = R"(#
# TO DO: say which columns are inputs. Run `hjb init` again with --inputs NAME,NAME. Or, for each input here, change
# [[state]] to [[input]], and delete its line under [cost] and any setpoint.
)";

}  // namespace

std::string draft_problem(const std::vector<Path>& paths, const DraftOptions& options) {
  const Sketch sketch = logs::sketch_problem(paths, options);
  const bool is_complete = !sketch.inputs.empty();
  std::string draft = text("{}{}", kIntroduction, is_complete ? "" : kNoInputs);
  if (!sketch.left_out.empty() || !sketch.notes.empty()) draft += "#\n";
  if (!sketch.left_out.empty()) draft += text("# Columns left out: {}\n", join(sketch.left_out));
  for (const std::string& note : sketch.notes) draft += text("# In reading: {}\n", without_controls(note));
  for (const SketchedSignal& state : sketch.states) draft += state_table(state, !is_complete);
  for (const SketchedSignal& input : sketch.inputs) draft += input_table(input);
  for (const SketchedSignal& load : sketch.disturbances) draft += disturbance_table(load);
  draft += cost_table(sketch.states) + log_table(sketch.format);
  try {
    if (is_complete) parse_problem(draft, "the draft");
  } catch (const InputError& error) {
    throw InputError(text("these columns make no valid problem: {}", error.what()));
  }
  return draft;
}

}  // namespace hjb
