#include "hjb/control/policy_file.hpp"

#include <nlohmann/json.hpp>
#include <utility>

#include "hjb/base/error.hpp"
#include "hjb/base/limits.hpp"
#include "hjb/base/text.hpp"
#include "hjb/control/actor.hpp"
#include "hjb/problem/problem_file.hpp"

namespace hjb {
namespace {

constexpr std::string_view kKind = "hjb policy";

Json to_json(const Expansion& expansion) {
  const Basis& basis = expansion.basis;
  Json json{{"names", basis.names()},
            {"weights", json_rows(expansion.weights)},
            {"factors", basis.factors},
            {"terms", basis.terms},
            {"tempered", basis.tempered}};
  if (expansion.network.empty()) return json;
  json["network"]["region"] = json_rows(expansion.network.region);
  for (const Matrix& layer : expansion.network.layers) json["network"]["layers"].push_back(json_rows(layer));
  return json;
}

/// The JSON library would round or wrap any other number.
template <class Integer = int>
Integer whole(const Json& json) {
  if (json.is_number_unsigned() ? !std::in_range<Integer>(json.get<std::uint64_t>())
                                : !json.is_number_integer() || !std::in_range<Integer>(json.get<std::int64_t>()))
    throw InputError(text("{:.40} is not a whole number of the right size", json.dump()));
  return json.get<Integer>();
}

Network read_network(const Json& json, Index factors, Index functions) {
  Network network{matrix_from_json(json.at("region"), std::ssize(json.at("region")), factors)};
  Index inputs = factors;
  for (const Json& layer : json.at("layers")) {
    network.layers.push_back(matrix_from_json(layer, std::ssize(layer), inputs + 1));
    inputs = std::ssize(layer);
  }
  if (network.empty() || inputs != functions) throw InputError("a network has the wrong number of outputs");
  return network;
}

Expansion read_expansion(const Json& json, Index functions, const Symbols& symbols) {
  for (const Json& term : json.at("terms")) std::ranges::for_each(term, whole<>);
  Basis basis{json.at("factors"), json.at("terms"), json.at("tempered")};
  for (const std::string& factor : basis.factors) parse(factor, symbols);
  const auto is_factor = [&](int factor) { return factor >= 0 && factor < std::ssize(basis.factors); };
  for (const Term& term : basis.terms)
    if (term.size() > limits::kDegree || !std::ranges::all_of(term, is_factor) || !std::ranges::is_sorted(term))
      throw InputError("a term does not list its factors in order");
  Expansion expansion{basis, matrix_from_json(json.at("weights"), functions, basis.size())};
  if (json.contains("network"))
    expansion.network = read_network(json["network"], std::ssize(basis.factors), functions);
  return expansion;
}

/// JSON has no infinity, so null stands for it.
Vector read_list(const Json& json, Index size) {
  Json row = json;
  for (Json& number : row)
    if (number.is_null()) number = kInfinity;
  return matrix_from_json(Json::array({row}), 1, size).transpose();
}

Vector read_times(const Json& json, Index size) {
  Vector times = read_list(json, size);
  if (!(times.array() >= 0).all()) throw InputError("a time is negative");
  return times;
}

/// A matrix with any number of columns.
Matrix read_rows(const Json& json, Index rows) { return matrix_from_json(json, rows, std::ssize(json.at(0))); }

std::vector<int> read_states(const Json& names, const Problem& problem) {
  std::vector<int> states;
  for (const std::string name : names) {
    states.push_back(problem.find_state(name));
    if (states.back() < 0) throw InputError(text("'{:.40}' is not a state", name));
  }
  return states;
}

Json state_names(const std::vector<int>& states, const Problem& problem) {
  Json names = Json::array();
  for (const int i : states) names.push_back(problem.states[i].name);
  return names;
}

/// The problem with the hidden states after its own.
Problem with_hidden(Problem problem, const std::optional<Model>& model) {
  if (model) problem.states.insert(problem.states.end(), model->hidden.begin(), model->hidden.end());
  return problem;
}

Symbols nominal_symbols(const Problem& problem) {
  const Exprs x = constants(problem.setpoint());
  return actor_symbols(problem, x, {x, constants(problem.trim())});
}

Json to_json(const Model& model, const Problem& problem) {
  Json hidden = Json::array();
  for (const State& state : model.hidden) hidden.push_back({{"name", state.name}, {"scale", state.box()}});
  return {{"smooth", to_json(model.smooth)},
          {"friction", to_json(model.friction)},
          {"step", model.step},
          {"hidden", hidden},
          {"sensors", state_names(model.sensors, problem)},
          {"input_delays", json_list(model.delays.inputs)},
          {"sensor_delays", json_list(model.delays.sensors)},
          {"sensor_noise", json_list(model.noise.sensors)},
          {"process_noise", json_rows(model.noise.process)},
          {"loads", json_rows(model.noise.loads)}};
}

/// A model of format 1 is continuous, on the problem's own states, and has no delay or noise.
Model read_model(const Json& json, const Problem& problem, int version) {
  const Index visible = problem.state_count();
  const Index drives = problem.input_count() + problem.disturbance_count();
  Model model{.delays = {Vector::Zero(drives), Vector::Zero(visible)},
              .noise = {Vector::Zero(visible), Matrix::Zero(visible, visible), Matrix(visible, 0)}};
  for (int i = 0; i < visible; ++i) model.sensors.push_back(i);
  if (version > 1) {
    if (json.at("hidden").size() > limits::kStates) throw InputError("it has too many hidden states");
    for (const Json& state : json.at("hidden")) {
      const double scale = state.at("scale");
      model.hidden.push_back({.name = state.at("name"), .range = Range{-scale, scale}, .measured = false});
      if (!(scale > 0) || !is_symbol_name(model.hidden.back().name)) throw InputError("a hidden state is malformed");
    }
    const Index n = visible + std::ssize(model.hidden);
    model.step = read_times(Json::array({json.at("step").get<double>()}), 1)[0];
    model.sensors = read_states(json.at("sensors"), problem);
    model.delays = {read_times(json.at("input_delays"), drives), read_times(json.at("sensor_delays"), visible)};
    model.noise = {read_list(json.at("sensor_noise"), visible), matrix_from_json(json.at("process_noise"), n, n),
                   read_rows(json.at("loads"), n)};
    if (model.sensors.empty()) throw InputError("its model has no sensor");
  }
  const Problem all = with_hidden(problem, model);
  const Symbols names = symbols(all, constants(all.setpoint()), constants(all.trim()));
  model.smooth = read_expansion(json.at("smooth"), all.state_count(), names);
  model.friction = read_expansion(json.at("friction"), all.state_count(), names);
  return model;
}

Json to_json(const Estimator& estimator, const Problem& problem) {
  return {{"loads", json_rows(estimator.loads)},       {"biased", state_names(estimator.biased, problem)},
          {"gain", json_rows(estimator.gain)},         {"gates", json_list(estimator.gates)},
          {"patience", json_list(estimator.patience)}, {"domain", estimator.domain}};
}

Estimator read_estimator(const Json& json, const Policy& policy) {
  const Problem& problem = policy.problem;
  if (policy.period == 0 || (!policy.model && !problem.has_dynamics()))
    throw InputError("its estimator has no period, or no model");
  const Index n = with_hidden(problem, policy.model).state_count();
  const Index sensors =
      policy.model ? std::ssize(policy.model->sensors) : std::ranges::count(problem.states, true, &State::measured);
  Estimator estimator{read_rows(json.at("loads"), n), read_states(json.at("biased"), problem)};
  estimator.gain =
      matrix_from_json(json.at("gain"), n + estimator.loads.cols() + std::ssize(estimator.biased), sensors);
  estimator.gates = read_list(json.at("gates"), sensors);
  estimator.patience = read_times(json.at("patience"), sensors);
  estimator.domain = read_list(Json::array({json.at("domain")}), 1)[0];
  return estimator;
}

Json to_json(const Governor& governor) {
  Json responses = Json::array();
  for (const Matrix& response : governor.responses) responses.push_back(json_rows(response));
  return {{"backoffs", json_list(governor.backoffs)}, {"responses", responses}};
}

Governor read_governor(const Json& json, const Problem& problem) {
  const Index size = problem.state_count() + problem.input_count();
  Governor governor{{}, read_list(json.at("backoffs"), std::ssize(state_limits(problem)))};
  for (const Json& response : json.at("responses"))
    governor.responses.push_back(matrix_from_json(response, size, size));
  return governor;
}

/// The law's actor is left out where it is the policy's own.
Json to_json(const StaticLaw& law, const Json& own_actor) {
  Json json{{"state", json_list(law.rest.x)}, {"inputs", json_list(law.rest.u)}};
  if (Json actor = to_json(law.actor); actor != own_actor) json["actor"] = std::move(actor);
  if (!law.governor.responses.empty()) json["governor"] = to_json(law.governor);
  return json;
}

StaticLaw read_law(const Json& json, const Json& own_actor, const Problem& problem) {
  return {read_expansion(json.value("actor", own_actor), problem.input_count(), nominal_symbols(problem)),
          {read_list(json.at("state"), problem.state_count()), read_list(json.at("inputs"), problem.input_count())},
          json.contains("governor") ? read_governor(json["governor"], problem) : Governor()};
}

void read_derived_rates(const Json& json, Policy& policy) {
  const Problem& problem = policy.problem;
  const Json& rates = json.at("derived_rates");
  policy.derived_rates = {rates.at("states"), rates.at("period"), whole(rates.at("half_width"))};
  for (const std::string& name : policy.derived_rates.states)
    if (const int i = problem.find_state(name); i < 0 || problem.states[i].rate_of.empty() ||
                                                policy.derived_rates.period <= 0 || policy.derived_rates.half_width < 1)
      throw InputError(text("'{}' cannot be a derived rate", name));
}

Policy read_policy(const Json& json, int version) {
  Policy policy;
  const Problem& problem = policy.problem = problem_from_json(json.at("problem"));
  const auto has_range = [](const auto& signal) { return signal.range.has_value(); };
  if (!std::ranges::all_of(problem.states, has_range) || !std::ranges::all_of(problem.disturbances, has_range) ||
      !std::ranges::all_of(problem.inputs, [](const Input& input) { return input.trim.has_value(); }))
    throw InputError("a range or a trim is missing");

  if (json.contains("model")) policy.model = read_model(json["model"], problem, version);
  policy.actor =
      read_expansion(json.at("actor"), problem.input_count(), nominal_symbols(with_hidden(problem, policy.model)));
  policy.critic = read_expansion(json.at("critic"), 1, symbols(problem, constants(problem.setpoint())));
  if (json.contains("derived_rates")) read_derived_rates(json, policy);
  if (version == 1) {
    policy.period = policy.derived_rates.states.empty() ? 0 : policy.derived_rates.period;
    policy.law = {policy.actor, {problem.setpoint(), problem.trim()}};
  } else {
    policy.period = read_times(Json::array({json.at("period").get<double>()}), 1)[0];
    if (json.contains("estimator")) policy.estimator = read_estimator(json["estimator"], policy);
    if (json.contains("governor"))
      policy.governor = read_governor(json["governor"], with_hidden(problem, policy.model));
    if (json.contains("law") || !policy.estimator) policy.law = read_law(json.at("law"), json["actor"], problem);
  }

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
  json["period"] = policy.period;
  if (const DerivedRates& rates = policy.derived_rates; rates.period > 0)
    json["derived_rates"] = {{"states", rates.states}, {"period", rates.period}, {"half_width", rates.half_width}};
  json["actor"] = to_json(policy.actor);
  json["critic"] = to_json(policy.critic);
  if (policy.model) json["model"] = to_json(*policy.model, policy.problem);
  if (policy.estimator) json["estimator"] = to_json(*policy.estimator, policy.problem);
  if (!policy.governor.responses.empty()) json["governor"] = to_json(policy.governor);
  if (policy.law) json["law"] = to_json(*policy.law, to_json(policy.actor));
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
    if (version >= 1 && version <= kPolicyFormat) return read_policy(json, version);
  } catch (const Json::exception& error) {
    throw damaged(error);
  } catch (const InputError& error) {
    throw damaged(error);
  }
  if (version < kPolicyFormat) throw damaged(InputError(text("there is no format version {}", version)));
  throw InputError(text("{} has format version {}, from a newer hjb; this one reads up to version {}: upgrade hjb",
                        source, version, kPolicyFormat));
}

Policy load_policy(const Path& path) { return parse_policy(read_file(path, limits::kPolicyBytes), path.string()); }

}  // namespace hjb
