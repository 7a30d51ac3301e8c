// A learner's state as versioned JSON. Each part lists its own members in `keys`, which the reader and writer follow.
#include <nlohmann/json.hpp>

#include "hjb/base/error.hpp"
#include "hjb/base/json.hpp"
#include "hjb/base/limits.hpp"
#include "hjb/base/text.hpp"
#include "hjb/control/policy_file.hpp"
#include "hjb/online/learner.hpp"

namespace hjb::online {
namespace {

constexpr std::string_view kKind = "hjb online learner";
constexpr int kFormat = 1;

/// A controller's memory, in which NaN stands for a lost reading. JSON has null for it.
using Cells = std::vector<double>;

struct Writer {
  Json json;

  template <class T>
  void operator()(const char* name, T& member) {
    if constexpr (std::is_same_v<T, Vector>) {
      json[name] = json_list(member);
    } else if constexpr (std::is_same_v<T, Matrix>) {
      json[name] = json_rows(member);
    } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, Cells>) {
      json[name] = member;
    } else {
      Writer inner;
      member.keys(inner);
      json[name] = std::move(inner.json);
    }
  }
};

/// Arrays must have the sizes that the members have already.
struct Reader {
  const Json& json;

  template <class T>
  void operator()(const char* name, T& member) const {
    if constexpr (std::is_same_v<T, Vector>) {
      member = matrix_from_json(Json::array({json.at(name)}), 1, member.size()).transpose();
    } else if constexpr (std::is_same_v<T, Matrix>) {
      member = matrix_from_json(json.at(name), member.rows(), member.cols());
    } else if constexpr (std::is_same_v<T, Cells>) {
      const Json& cells = json.at(name);
      if (cells.size() != member.size()) throw InputError(text("expected {} numbers in its {}", member.size(), name));
      for (size_t k = 0; k < member.size(); ++k)
        member[k] = cells.at(k).is_null() ? std::nan("") : cells.at(k).get<double>();
    } else if constexpr (std::is_arithmetic_v<T>) {
      json.at(name).get_to(member);
    } else {
      const Reader inner{json.at(name)};
      member.keys(inner);
    }
  }
};

/// What gives the saved numbers their meaning, and so must not change.
Json identity(const Learner& learner) {
  const Problem& problem = learner.problem();
  Json ranges;
  for (const State& state : problem.states) ranges.push_back({state.range->low, state.range->high});
  Json json{{"states", problem.state_names()},
            {"inputs", problem.input_names()},
            {"setpoint", json_list(problem.setpoint())},
            {"ranges", ranges},
            {"step", learner.period()}};
  if (!learner.actor_critic()) return json;
  const Task& task = learner.actor_critic()->task();
  json["critic_terms"] = task.critic_basis.names();
  json["drift_terms"] = task.drift_basis.names();
  json["limits"] = Json::array();
  for (const RankedLimit& limit : task.limits) json["limits"].push_back(limit.formula);
  return json;
}

void require_same(const Json& saved, const std::string& key, const Json& present) {
  if (saved.at(key) != present)
    throw InputError(text("it was saved with {} = {}, but the problem has {}", key, saved[key].dump(), present.dump()));
}

bool has_blown_up(const ActorCritic& law) {
  if (!law.weights().allFinite()) return true;
  return law.method() == Method::paper && !std::isfinite(law.bellman_multiplier() + law.multipliers().sum());
}

/// A learner like the saved one, before it had learned anything.
Learner untrained(Problem problem, const Json& json, const Progress& progress) {
  if (!json.is_object() || json.value("format", "") != kKind) throw InputError("it is not a saved online learner");
  if (const int version = json.at("version"); version != kFormat)
    throw InputError(text("it has format version {}, and this hjb reads version {}", version, kFormat));
  const Json& saved = json.at("problem");
  require_same(saved, "states", problem.state_names());
  const Matrix ranges = matrix_from_json(saved.at("ranges"), problem.state_count(), 2);
  for (Index i = 0; i < ranges.rows(); ++i)
    problem.states[i].range = problem.states[i].range.value_or(Range{ranges(i, 0), ranges(i, 1)});

  LearnerOptions options{.method = method_named(json.at("method").get<std::string>()), .progress = progress};
  if (json.contains("warm_start")) options.warm_start = parse_policy(json["warm_start"].dump(), "its warm start");
  Learner learner(problem, options);
  const Json present = identity(learner);
  for (const auto& [key, value] : present.items()) require_same(saved, key, value);
  return learner;
}

}  // namespace

std::string Learner::state_text() const {
  if (actor_critic() && has_blown_up(*actor_critic()))
    throw Refusal("the learner's weights are no longer finite, so it was not saved");
  Writer writer{{{"format", kKind}, {"version", kFormat}, {"method", name_of(method())}, {"problem", identity(*this)}}};
  // `keys` serves the reader too, but the writer changes nothing.
  std::visit([&](auto& law) { writer("learned", law); }, const_cast<Learner&>(*this).law_);
  if (warm_start()) writer.json["warm_start"] = parse_json(policy_text(*warm_start()));
  return json_text(writer.json);
}

void Learner::save(const Path& path) const { write_file(path, state_text()); }

Learner Learner::from_state_text(const Problem& problem, std::string_view content, std::string_view source,
                                 const Progress& progress) {
  try {
    const Json json = parse_json(content);
    Learner learner = untrained(problem, json, progress);
    const auto read = [&](auto& law) {
      Reader{json}("learned", law);
      law.rebuild();
    };
    std::visit(read, learner.law_);
    return learner;
  } catch (const Json::exception& error) {
    throw InputError(text("cannot resume from {}: it is damaged: {}", source, error.what()));
  } catch (const InputError& error) {
    throw InputError(text("cannot resume from {}: {}", source, error.what()));
  }
}

Learner Learner::resume(const Problem& problem, const Path& path, const Progress& progress) {
  return from_state_text(problem, read_file(path, 2 * limits::kPolicyBytes), path.string(), progress);
}

}  // namespace hjb::online
