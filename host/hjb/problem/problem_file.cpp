#include "hjb/problem/problem_file.hpp"

// toml++ 3.3 asserts, or under NDEBUG assumes, things that bad input such as "[," makes false, though it goes on to
// report that input properly.
#undef NDEBUG
#define TOML_ASSERT(condition) static_cast<void>(0)
#include <toml++/toml.h>

#include <nlohmann/json.hpp>

#include "hjb/base/error.hpp"
#include "hjb/base/limits.hpp"
#include "hjb/base/text.hpp"
#include "hjb/expression/parse.hpp"
#include "hjb/problem/validate.hpp"

namespace hjb {
namespace {

using Parameters = std::map<std::string, double>;

struct AnyKey {
  void operator()(const char*, const auto&) const {}
};

template <class T>
concept Table = requires(T table, AnyKey key) { table.keys(key); };

// ---- Reading. ----

/// A value in the file, with what a message about it needs.
struct Place {
  const toml::node& node;
  std::string key;
  std::string_view source;
  const Parameters& parameters;

  Place child(const toml::node& inner, std::string_view name) const {
    return {inner, key.empty() ? std::string(name) : text("{}.{}", key, name), source, parameters};
  }

  [[noreturn]] void fail(std::string_view cause) const {
    const auto line = node.source().begin.line;
    throw InputError(text("{}{}: {}: {}", source, line > 0 ? text(", line {}", line) : "", key, cause));
  }

  template <class T>
  T exactly(std::string_view expected) const {
    if (const std::optional<T> value = node.value_exact<T>()) return *value;
    fail(text("expected {}", expected));
  }

  std::vector<Place> items(std::string_view expected) const {
    if (!node.is_array()) fail(text("expected {}", expected));
    std::vector<Place> places;
    for (const toml::node& item : *node.as_array())
      places.push_back({item, text("{}[{}]", key, places.size()), source, parameters});
    return places;
  }

  const toml::table& table() const {
    if (!node.is_table()) fail(text("expected a table: write [{}], with single brackets", key));
    return *node.as_table();
  }

  /// A number, or an expression of the parameters such as "pi/2". It may be infinite.
  double number() const {
    double value = node.value_or(std::nan(""));
    if (const auto formula = node.value_exact<std::string>()) {
      Symbols symbols(parameters.begin(), parameters.end());
      symbols.emplace("inf", kInfinity);
      try {
        value = parse(*formula, symbols).value();
      } catch (const InputError& error) {
        fail(error.what());
      }
    }
    if (std::isnan(value) || node.is_boolean()) fail("expected a number");
    return value;
  }
};

void read(const Place& at, std::string& value) { value = at.exactly<std::string>("text in quotes"); }
void read(const Place& at, bool& value) { value = at.exactly<bool>("true or false"); }

void read(const Place& at, int& value) {
  const auto wide = at.exactly<int64_t>("a whole number");
  if (!std::in_range<int>(wide)) at.fail("this number is too large");
  value = static_cast<int>(wide);
}

void read(const Place& at, double& value) {
  value = at.number();
  if (std::isinf(value)) at.fail("expected a finite number");
}

void read(const Place& at, Range& range) {
  const std::vector<Place> ends = at.items("[low, high]");
  if (ends.size() != 2) at.fail("expected [low, high]");
  range = {ends[0].number(), ends[1].number()};
  if (range.low >= range.high) at.fail(text("the low end, {}, must be below the high end, {}", range.low, range.high));
}

void read(const Place& at, TermList& terms) {
  for (const Place& item : at.items("a list of degrees or expressions, such as [2, 4] or [\"x1^2\"]")) {
    if (item.node.is_string()) {
      read(item, terms.expressions.emplace_back());
    } else {
      read(item, terms.degrees.emplace_back());
    }
  }
}

/// In the order of the file, so that a parameter may use those above it.
void read(const Place& at, Parameters& parameters) {
  std::multimap<toml::source_position, std::string> names;
  for (const auto& [name, node] : at.table()) names.emplace(node.source().begin, name.str());
  for (const auto& [position, name] : names) {
    double value = 0;
    read(at.child(*at.table().get(name), name), value);
    parameters[name] = value;
  }
}

template <Table T>
void read(const Place& at, T& value);

template <class T>
void read(const Place& at, std::vector<T>& values) {
  for (const Place& item : at.items(Table<T> ? text("[[{}]], with double brackets", at.key) : "a list in brackets"))
    read(item, values.emplace_back());
}

template <class T>
void read(const Place& at, std::optional<T>& value) {
  read(at, value.emplace());
}

template <Table T>
void read(const Place& at, T& value) {
  std::vector<std::string> known;
  auto list_key = [&](const char* name, const auto&) { known.emplace_back(name); };
  value.keys(list_key);
  for (const auto& [name, node] : at.table())
    if (std::ranges::count(known, name.str()) == 0)
      at.child(node, name).fail(text("unknown key '{}'; {}", name.str(), suggestion(name, known)));
  auto read_key = [&](const char* name, auto& member) {
    if (const toml::node* node = at.table().get(name)) read(at.child(*node, name), member);
  };
  value.keys(read_key);
}

Problem read_problem(const toml::table& root, std::string_view source) {
  Problem problem;
  read(Place{root, "", source, problem.parameters}, problem);
  if (const std::optional<Fault> fault = find_fault(problem)) {
    // A missing key is reported at its table.
    const toml::node* node = root.at_path(fault->key).node();
    if (!node) node = root.at_path(fault->key.substr(0, fault->key.rfind('.'))).node();
    const toml::table nowhere;
    Place{node ? *node : nowhere, fault->key, source, problem.parameters}.fail(fault->cause);
  }
  return problem;
}

void append_json(toml::array& list, const Json& json) {
  if (json.is_structured()) {
    toml::array items;
    toml::table table;
    for (const auto& [key, value] : json.items()) {
      if (value.is_null() && json.is_object()) continue;
      append_json(items, value);
      if (json.is_object()) table.insert(key, std::move(items.back()));
    }
    json.is_object() ? list.push_back(std::move(table)) : list.push_back(std::move(items));
  } else if (json.is_boolean()) {
    list.push_back(json.get<bool>());
  } else if (json.is_number_integer()) {
    list.push_back(json.get<int64_t>());
  } else if (json.is_number()) {
    list.push_back(json.get<double>());
  } else {
    list.push_back(json.is_string() ? json.get<std::string>() : "null");
  }
}

/// toml++ limits the nesting of values, but a key such as a.a.a... can overflow its stack.
bool has_endless_key(std::string_view toml) {
  constexpr int kMostParts = 1000;
  int parts = 0;
  return std::ranges::any_of(toml, [&](char c) {
    if (std::string_view("=+*/^(),\n").find(c) != std::string_view::npos) parts = 0;
    return c == '.' && ++parts > kMostParts;
  });
}

// ---- Writing. What is empty becomes null, and is left out. ----

struct Writer {
  Json json;

  template <class T>
  void operator()(const char* name, T& member) {
    if (Json value = write(member); !value.is_null()) json[name] = std::move(value);
  }

  static Json write(const std::string& value) { return value.empty() ? Json() : Json(value); }
  static Json write(const Parameters& values) { return values.empty() ? Json() : Json(values); }
  static Json write(bool value) { return value; }
  static Json write(int value) { return value; }
  static Json write(double value) { return std::isinf(value) ? Json(text("{}", value)) : Json(value); }
  static Json write(const Range& range) { return Json::array({write(range.low), write(range.high)}); }

  static Json write(const TermList& terms) {
    Json list;
    for (const int degree : terms.degrees) list.push_back(degree);
    for (const std::string& expression : terms.expressions) list.push_back(expression);
    return list;
  }

  template <class T>
  static Json write(std::optional<T>& value) {
    return value ? write(*value) : Json();
  }

  template <class T>
  static Json write(std::vector<T>& values) {
    Json list;
    for (T& value : values) list.push_back(write(value));
    return list;
  }

  template <Table T>
  static Json write(T& table) {
    Writer writer;
    table.keys(writer);
    return writer.json;
  }
};

}  // namespace

Problem load_problem(const Path& path) { return parse_problem(read_file(path, limits::kProblemBytes), path.string()); }

Problem parse_problem(std::string_view toml, std::string_view source) {
  if (toml.starts_with("\xFF\xFE") || toml.starts_with("\xFE\xFF"))
    throw InputError(text("{} is UTF-16 text: save it as UTF-8", source));
  if (has_endless_key(toml)) throw InputError(text("{}: a key is nested too deeply", source));
  try {
    return read_problem(toml::parse(toml), source);
  } catch (const toml::parse_error& error) {
    throw InputError(text("{}, line {}: not valid TOML: {}", source, error.source().begin.line, error.description()));
  }
}

Problem problem_from_json(const Json& json, std::string_view source) {
  if (!json.is_object()) throw InputError(text("{}: expected a table of keys", source));
  toml::array root;
  append_json(root, json);
  return read_problem(*root[0].as_table(), source);
}

Json to_json(Problem problem) { return Writer::write(problem); }

}  // namespace hjb
