#include "hjb/export/export.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"
#include "hjb/control/controller.hpp"
#include "hjb/export/float32.hpp"
#include "hjb/export/languages.hpp"

namespace hjb {
namespace {

using Lines = std::vector<std::string>;

const Language& language_of(const Path& path) {
  if (path.extension() == ".h") return kC;
  if (path.extension() == ".py") return kPython;
  if (path.extension() == ".m") return kMatlab;
  throw InputError(text("{}: end the file's name with .h for C, .py for Python or .m for MATLAB", path.string()));
}

bool is_reserved(const Language& language, const std::string& name) {
  const auto is_listed = [&](const std::string& word) {
    return language.reserved.find(' ' + word + ' ') != std::string_view::npos;
  };
  // <math.h> has each function three times, as in sin, sinf and sinl.
  const bool has_suffix = &language == &kC && (name.ends_with('f') || name.ends_with('l'));
  return is_listed(name) || (has_suffix && is_listed(name.substr(0, name.size() - 1)));
}

std::string function_name(const Language& language, const Path& path, const std::string& given) {
  constexpr size_t kLongest = 63;  // MATLAB's limit, and all that C99 tells apart
  const std::string stem = path.stem();
  std::string name = given.empty() ? stem : given;
  const bool follows_file = &language == &kMatlab;
  if (follows_file && name != stem)
    throw InputError(text("MATLAB calls a function by its file's name: write to {}.m, or leave out --name", name));
  std::string_view remedy = given.empty() ? "rename the file, or give --name" : "give another --name";
  if (follows_file) remedy = "rename the file";
  if (!is_symbol_name(name) || name.starts_with('_') || name.size() > kLongest)
    throw InputError(text("{:?} cannot name a function; use a letter, then up to {} letters, digits and _: {}", name,
                          kLongest - 1, remedy));
  if (is_reserved(language, name)) throw InputError(text("{:?} is taken in {}: {}", name, language.title, remedy));
  return name;
}

size_t longest(const Lines& names) { return std::ranges::max(names, {}, &std::string::size).size(); }

void describe_signals(const Policy& policy, Lines& lines) {
  const Problem& problem = policy.problem;
  const size_t width = std::max(longest(problem.state_names()), longest(problem.input_names()));
  const auto describe = [&](const auto& signal, const std::string& facts) {
    const std::string scale = signal.scale == 1 ? "" : text("; {} times its column in the logs", signal.scale);
    lines.push_back(text("  {:{}}  {}{}", signal.name, width, facts, scale));
  };
  const std::vector<int> sensors = policy.estimator ? plant_of(policy).sensors : std::vector<int>();
  lines.insert(lines.end(), {"", "The readings y, in order:"});
  for (int i = 0; const State& state : problem.states) {
    std::string facts = text("range [{:g}, {:g}], set point {}", state.range->low, state.range->high, state.setpoint);
    if (state.angle) facts += "; an angle in radians, wrapped here";
    if (!state.rate_of.empty()) facts += "; the rate of " + state.rate_of;
    const auto sensor = std::ranges::find(sensors, i++);
    if (sensor != sensors.end()) {
      if (const double patience = policy.estimator->patience[sensor - sensors.begin()]; std::isfinite(patience))
        facts += text("; after {:.3g} s with no reading, u goes to rest", patience);
    } else if (policy.estimator || std::ranges::count(policy.derived_rates.states, state.name) > 0) {
      facts += "; not read";
    }
    describe(state, facts);
  }
  for (const Disturbance& disturbance : problem.disturbances)
    describe(disturbance, text("a disturbance, range [{:g}, {:g}]", disturbance.range->low, disturbance.range->high));
  if (!problem.tracked().empty()) lines.emplace_back("The set points, in order:");
  for (const State& state : problem.states)
    if (state.track)
      lines.push_back(text("  {:{}}  clamped to [{}, {}]", state.name, width, state.track->low, state.track->high));
  lines.emplace_back("The inputs u, in order:");
  for (const Input& input : problem.inputs)
    describe(input, text("limits [{}, {}], trim {}{}", input.range.low, input.range.high, *input.trim,
                         input.rate_limit ? text("; at most {} a second", *input.rate_limit) : ""));
}

/// The controller that the verdict ran, as programs for `languages.hpp` to print.
Listing make_listing(const Policy& policy, std::string name, bool float32) {
  const Problem& problem = policy.problem;
  const Policy printed = float32 ? rescaled_for_float32(policy) : policy;
  const Precision precision = float32 ? float32_precision(problem) : Precision();
  const Controller controller = make_controller(printed, precision);
  Listing listing{std::move(name),
                  float32,
                  problem.state_count(),
                  problem.state_count() + problem.disturbance_count(),
                  static_cast<int>(problem.tracked().size()),
                  problem.input_count(),
                  static_cast<int>(controller.memory),
                  controller.period,
                  step_program(problem, controller)};
  if (policy.law) listing.law = guarded_controller(printed, precision);
  if (float32 && listing.law) require_accurate_law(policy, *listing.law);
  if (float32 && policy.estimator) require_accurate_step(policy, listing.step);
  return listing;
}

std::string provenance(const Origin& origin) {
  if (origin.method.starts_with("online"))
    return text("Learned in {} steps online{}", origin.samples, origin.logs.empty() ? "." : ", after these logs:");
  return text("Learned from {} samples of {}", origin.samples,
              origin.logs.empty() ? "the declared dynamics." : "these logs:");
}

/// The opening comment. Users' free text is quoted and escaped, so that it can neither end nor continue its line.
Lines description(const Policy& policy, const Listing& listing) {
  Lines lines;
  if (!policy.rejection.empty())
    lines = {"REJECTED: this controller failed its checks. Do not trust it on a plant.",
             text("  {:?}", policy.rejection), ""};
  lines.push_back(text("{}: a feedback controller, written by `hjb export`.", listing.name));
  lines.emplace_back("u is within its limits for any arguments.");
  lines.emplace_back("The controller was made for the ranges below; beyond them, it may not bring the plant back.");
  describe_signals(policy, lines);
  const Origin& origin = policy.origin;
  lines.insert(lines.end(), {"", text("Cost of the states: {:?}", policy.problem.cost.state),
                             text("Made by hjb {:?}: method {:?}, back end {:?}, seed {}, {} iterations, {} weights.",
                                  origin.version, origin.method, origin.backend, origin.seed, origin.iterations,
                                  policy.actor.coefficients().size()),
                             provenance(origin)});
  for (const std::string& log : origin.logs) lines.push_back(text("  {:?}", log));
  return lines;
}

}  // namespace

ExportSize export_policy(const Policy& policy, const Path& path, const ExportOptions& options) {
  const Language& language = language_of(path);
  const std::string name = function_name(language, path, options.name);
  if (options.float32 && &language != &kC)
    throw InputError(text("--float32 is for C; the {} controller works in double precision", language.title));
  check_outputs({path}, {});
  if (!policy.rejection.empty() && !options.keep_rejected)
    throw Refusal(text("this policy failed its checks (--keep-rejected exports it anyway): {}", policy.rejection));

  const Listing listing = make_listing(policy, name, options.float32);
  std::string source;
  for (const std::string& line : description(policy, listing))
    source += text("{}{}{}\n", language.comment, line.empty() ? "" : " ", line);
  write_file(path, source + language.source(listing));
  const auto is_operation = [](const Node& node) { return arity(node.op) > 0; };
  return {listing.memory * (options.float32 ? sizeof(float) : sizeof(double)),
          static_cast<size_t>(std::ranges::count_if(listing.step.nodes, is_operation))};
}

}  // namespace hjb
