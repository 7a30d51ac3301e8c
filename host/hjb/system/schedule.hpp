// The set points and loads of a simulated run, as they change.
#pragma once

#include <map>

#include "hjb/system/rest.hpp"
#include "hjb/system/simulator.hpp"

namespace hjb {

/// From `time` on, in seconds, the signal `name` has this value.
struct Change {
  std::string name;
  double value = 0, time = 0;
};

/// Reads NAME=VALUE or NAME=VALUE@SECONDS. Throws InputError.
Change parse_change(std::string_view words);

class Schedule {
 public:
  /// `setpoints` are of tracked states. `loads` add to an input, or are the value of a disturbance. Throws InputError.
  Schedule(const Plant& plant, const std::vector<Change>& setpoints, const std::vector<Change>& loads);
  Schedule(const Schedule&) = delete;
  Schedule& operator=(const Schedule&) = delete;

  bool is_over() const { return pending_.empty(); }
  double last_time() const { return pending_.empty() ? 0 : pending_.rbegin()->first; }
  const Vector& setpoints() const { return setpoints_; }

  /// Makes the changes that are due by step number `step` of a run, and moves its point of rest with them.
  void apply(Index step, Simulator& simulator);

 private:
  void add(const std::vector<Change>& changes, const std::vector<std::string>& names, Vector& values,
           std::string_view kind);

  const Plant& plant_;
  RestSolver solver_;
  Vector setpoints_, drives_;
  std::multimap<double, std::pair<double*, double>> pending_;  // by time: where to put which value
};

}  // namespace hjb
