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

Vector Problem::nominal_disturbances() const { return collect<Vector>(disturbances, &Disturbance::nominal); }

std::vector<int> Problem::tracked() const {
  std::vector<int> numbers;
  for (int i = 0; i < state_count(); ++i)
    if (states[i].track) numbers.push_back(i);
  return numbers;
}

bool Problem::has_rate_limit() const {
  return std::ranges::any_of(inputs, [](const Input& input) { return input.rate_limit.has_value(); });
}

std::string Problem::unused_name(std::string base) const {
  while (parameters.contains(base) || find_state(base) >= 0 || std::ranges::count(inputs, base, &Input::name) > 0 ||
         std::ranges::count(disturbances, base, &Disturbance::name) > 0)
    base += '_';
  return base;
}

}  // namespace hjb
