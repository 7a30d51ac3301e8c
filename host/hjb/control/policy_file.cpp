#include "hjb/control/policy_file.hpp"

#include <nlohmann/json.hpp>
#include <utility>

#include "hjb/base/error.hpp"
#include "hjb/base/limits.hpp"
#include "hjb/base/text.hpp"
#include "hjb/problem/problem_file.hpp"

namespace hjb {
namespace {

constexpr std::string_view kKind = "hjb policy";

Json to_json(const Expansion& expansion) {
  const Basis& basis = expansion.basis;

  return {{"names", basis.names()},
          {"weights", json_rows(expansion.weights)},
          {"factors", basis.factors},
          {"terms", basis.terms},
          {"tempered", basis.tempered}};
}

/// The JSON library would round or wrap any other number.
template <class Integer = int>
Integer whole(const Json& json) {
  if (json.is_number_unsigned() ? !std::in_range<Integer>(json.get<std::uint64_t>())
                                : !json.is_number_integer() || !std::in_range<Integer>(json.get<std::int64_t>()))
    throw InputError(text("{:.40} is not a whole number of the right size", json.dump()));
  return json.get<Integer>();
}

Expansion read_expansion(const Json& json, Index functions, const Symbols& symbols) {
  for (const Json& term : json.at("terms")) std::ranges::for_each(term, whole<>);
  Basis basis{json.at("factors"), json.at("terms"), json.at("tempered")};
  for (const std::string& factor : basis.factors) parse(factor, symbols);
  const auto is_factor = [&](int factor) { return factor >= 0 && factor < std::ssize(basis.factors); };
  for (const Term& term : basis.terms)
    if (term.size() > limits::kDegree || !std::ranges::all_of(term, is_factor) || !std::ranges::is_sorted(term))
      throw InputError("a term does not list its factors in order");
  Matrix weights = matrix_from_json(json.at("weights"), functions, basis.size());
  return {std::move(basis), std::move(weights)};
}

Policy read_policy(const Json& json) {
  Policy policy;
  const Problem& problem = policy.problem = problem_from_json(json.at("problem"));
  if (!std::ranges::all_of(problem.states, [](const State& state) { return state.range.has_value(); }) ||
      !std::ranges::all_of(problem.inputs, [](const Input& input) { return input.trim.has_value(); }))
    throw InputError("a range or a trim is missing");
  const Exprs x = constants(problem.setpoint()), u = constants(problem.trim());
  policy.actor = read_expansion(json.at("actor"), problem.input_count(), symbols(problem, x));
  policy.critic = read_expansion(json.at("critic"), 1, symbols(problem, x));
  if (json.contains("model"))
    policy.model = {read_expansion(json["model"].at("smooth"), problem.state_count(), symbols(problem, x, u)),
                    read_expansion(json["model"].at("friction"), problem.state_count(), symbols(problem, x))};

  const Json& rates = json.at("derived_rates");
  policy.derived_rates = {rates.at("states"), rates.at("period"), whole(rates.at("half_width"))};
  for (const std::string& name : policy.derived_rates.states)
    if (const int i = problem.find_state(name); i < 0 || problem.states[i].rate_of.empty() ||
                                                policy.derived_rates.period <= 0 || policy.derived_rates.half_width < 1)
      throw InputError(text("'{}' cannot be a derived rate", name));

  const Json& origin = json.at("origin");
  policy.origin = {origin.at("version"),
                   origin.at("method"),
                   origin.at("backend"),
                   whole<std::uint64_t>(origin.at("seed")),
                   origin.at("logs"),
                   whole<std::int64_t>(origin.at("samples")),
                   whole(origin.at("iterations"))};
  policy.rejection = json.value("rejected", "");
  return policy;
}

}  // namespace

std::string policy_text(const Policy& policy) {
  Json json{{"format", kKind}, {"version", kPolicyFormat}};
  if (!policy.rejection.empty()) json["rejected"] = policy.rejection;
  const Origin& origin = policy.origin;
  json["origin"] = {
      {"version", origin.version}, {"method", origin.method},   {"backend", origin.backend},      {"seed", origin.seed},
      {"logs", origin.logs},       {"samples", origin.samples}, {"iterations", origin.iterations}};
  json["problem"] = to_json(policy.problem);
  const DerivedRates& rates = policy.derived_rates;
  json["derived_rates"] = {{"states", rates.states}, {"period", rates.period}, {"half_width", rates.half_width}};
  json["actor"] = to_json(policy.actor);
  json["critic"] = to_json(policy.critic);
  if (policy.model)
    json["model"] = {{"smooth", to_json(policy.model->smooth)}, {"friction", to_json(policy.model->friction)}};
  return json_text(json);
}

void save_policy(const Policy& policy, const Path& path) { write_file(path, policy_text(policy)); }

Policy parse_policy(std::string_view content, std::string_view source) {
  const auto damaged = [&](const std::exception& error) {
    return InputError(text("{} is damaged or is not a policy file: {}", source, error.what()));
  };
  int version = 0;
  try {
    const Json json = parse_json(content);
    if (!json.is_object() || json.value("format", "") != kKind) throw InputError(R"(its "format" is not "hjb policy")");
    version = whole(json.at("version"));
    if (version == kPolicyFormat) return read_policy(json);
  } catch (const Json::exception& error) {
    throw damaged(error);
  } catch (const InputError& error) {
    throw damaged(error);
  }
  if (version < kPolicyFormat) throw damaged(InputError(text("there is no format version {}", version)));
  throw InputError(text("{} has format version {}, from a newer hjb; this one reads version {}: upgrade hjb", source,
                        version, kPolicyFormat));
}

Policy load_policy(const Path& path) { return parse_policy(read_file(path, limits::kPolicyBytes), path.string()); }

}  // namespace hjb
