#include "hjb/system/schedule.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"

namespace hjb {

Change parse_change(std::string_view words) {
  const size_t equals = words.find('=');
  const size_t at = std::min(words.find('@'), words.size());
  if (equals >= at)
    throw InputError(text("'{}' is not a change: write NAME=VALUE@SECONDS, such as level=12@60", words));
  return {std::string(words.substr(0, equals)), parse(words.substr(equals + 1, at - equals - 1), {}).value(),
          at < words.size() ? parse(words.substr(at + 1), {}).value() : 0};
}

Schedule::Schedule(const Plant& plant, const std::vector<Change>& setpoints, const std::vector<Change>& loads)
    : plant_(plant),
      solver_(plant),
      setpoints_(plant.problem.setpoint()(plant.problem.tracked())),
      drives_(Vector::Zero(plant.delays.inputs.size())) {
  const Problem& problem = plant.problem;
  drives_.tail(problem.disturbance_count()) = problem.nominal_disturbances();
  std::vector<std::string> tracked;
  for (const int i : problem.tracked()) tracked.push_back(problem.states[i].name);
  std::vector<std::string> loaded = problem.input_names();
  for (const Disturbance& disturbance : problem.disturbances) loaded.push_back(disturbance.name);
  add(setpoints, tracked, setpoints_, "a state with `track`");
  add(loads, loaded, drives_, "an input or a disturbance");
}

void Schedule::apply(Index step, Simulator& simulator) {
  constexpr double kRounding = 1e-6;  // of a step
  const double time = step == 0 ? 0 : (static_cast<double>(step) + kRounding) * simulator.step();
  if (step > 0 && (pending_.empty() || pending_.begin()->first > time)) return;
  for (; !pending_.empty() && pending_.begin()->first <= time; pending_.erase(pending_.begin()))
    *pending_.begin()->second.first = pending_.begin()->second.second;

  const Problem& problem = plant_.problem;
  const Vector loads = drives_.head(problem.input_count());
  const Vector disturbances = drives_.tail(problem.disturbance_count());
  Vector held = setpoints_;
  for (Index k = 0; const int i : problem.tracked()) {
    held[k] = std::clamp(held[k], problem.states[i].track->low, problem.states[i].track->high);
    ++k;
  }
  const RestPoint rest = solver_.find(held, disturbances);
  simulator["setpoints"].leftCols(setpoints_.size()) = setpoints_.transpose();
  simulator["injection"] = loads.transpose();
  simulator["disturbances"] = disturbances.transpose();
  simulator["rest x"] = rest.x.transpose();
  simulator["rest u"] = (rest.u - loads).transpose();
}

void Schedule::add(const std::vector<Change>& changes, const std::vector<std::string>& names, Vector& values,
                   std::string_view kind) {
  for (const auto& [name, value, time] : changes) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end())
      throw InputError(text("'{}' is not {}{}", name, kind, names.empty() ? "" : "; " + suggestion(name, names)));
    if (!std::isfinite(value) || !std::isfinite(time) || time < 0)
      throw InputError(text("a change of '{}' needs a finite value, and a time that is not negative", name));
    pending_.emplace(time, std::pair(&values[found - names.begin()], value));
  }
}

}  // namespace hjb
