#include "hjb/problem/problem.hpp"

#include <functional>

namespace hjb {
namespace {

template <class Result>
Result collect(const auto& items, auto get) {
  Result result(items.size());
  std::ranges::transform(items, result.begin(), get);
  return result;
}

}  // namespace

int Problem::find_state(std::string_view name) const {
  const auto found = std::ranges::find(states, name, &State::name);
  return found == states.end() ? -1 : static_cast<int>(found - states.begin());
}

std::vector<std::string> Problem::state_names() const {
  return collect<std::vector<std::string>>(states, &State::name);
}
std::vector<std::string> Problem::input_names() const {
  return collect<std::vector<std::string>>(inputs, &Input::name);
}

Vector Problem::setpoint() const { return collect<Vector>(states, &State::setpoint); }
Vector Problem::box() const { return collect<Vector>(states, &State::box); }

Vector Problem::input_weights() const { return collect<Vector>(inputs, &Input::weight); }

Vector Problem::trim() const {
  return collect<Vector>(inputs, [](const Input& input) { return input.trim.value(); });
}

}  // namespace hjb
