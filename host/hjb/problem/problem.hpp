// What the user asks for: the contents of a problem file (docs/problem-file.md).
//
// Each table lists its own keys in `keys`, which both the reader and the writer follow.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "hjb/base/matrix.hpp"
#include "hjb/problem/online_settings.hpp"

namespace hjb {

struct Range {
  double low = -kInfinity, high = kInfinity;

  bool contains(double value) const { return low <= value && value <= high; }
  double width() const { return high - low; }
  bool is_finite() const { return std::isfinite(low) && std::isfinite(high); }
  bool operator==(const Range&) const = default;
};

struct State {
  std::string name;
  std::string column;          // in the logs; empty means `name`
  double scale = 1;            // the state is its column times this
  std::optional<Range> range;  // where the controller must work; found from the logs if absent
  double setpoint = 0;
  bool angle = false;           // radians, equal modulo a turn
  std::string rate_of;          // the state whose derivative this is, if any
  std::string dynamics;         // d/dt, if declared
  std::optional<Range> track;   // the set point is given at run time, within this range
  std::optional<Range> limit;   // must not be passed
  std::optional<double> delay;  // of its sensor, in seconds; found from the logs if absent
  bool measured = true;         // only a state with declared dynamics can lack a sensor

  /// The larger distance from the set point to an end of the range: the unit of the scaled state z.
  double box() const { return std::max(range->high - setpoint, setpoint - range->low); }

  void keys(auto& key) {
    key("name", name), key("column", column), key("scale", scale), key("range", range), key("setpoint", setpoint);
    key("angle", angle), key("rate_of", rate_of), key("dynamics", dynamics);
    key("track", track), key("limit", limit), key("delay", delay), key("measured", measured);
  }
};

struct Input {
  std::string name;
  std::string column;
  double scale = 1;
  Range range;                 // hard limits; either may be infinite
  std::optional<double> trim;  // holds the set point; found from the logs or the dynamics if absent
  double weight = 1;
  std::optional<double> rate_limit;  // the most that it may change in a second
  std::optional<double> delay;       // in seconds; found from the logs if absent

  void keys(auto& key) {
    key("name", name), key("column", column), key("scale", scale), key("range", range), key("trim", trim);
    key("weight", weight), key("rate_limit", rate_limit), key("delay", delay);
  }
};

/// A signal that is logged, and read at run time, but not controlled.
struct Disturbance {
  std::string name;
  std::string column;
  double scale = 1;
  std::optional<Range> range;  // found from the logs if absent

  double nominal() const { return std::midpoint(range->low, range->high); }

  void keys(auto& key) { key("name", name), key("column", column), key("scale", scale), key("range", range); }
};

struct ControllerSettings {
  std::optional<double> period;                  // seconds between calls; 0 is continuous feedback
  std::vector<std::vector<double>> must_settle;  // initial states

  void keys(auto& key) { key("period", period), key("must_settle", must_settle); }
};

struct Cost {
  std::string state;  // Q(x)

  void keys(auto& key) { key("state", state); }
};

struct LogFormat {
  std::string time;                      // the column; empty means one named t or time
  std::optional<std::string> time_unit;  // if absent, the one that the log states, or else seconds
  std::string date_order;                // "dmy", "mdy" or "ymd", for dates that could be read in several ways
  std::optional<double> period;          // in seconds, for logs without time stamps
  std::string run;                       // a column whose value changes with each new run

  void keys(auto& key) {
    key("time", time);
    key("time_unit", time_unit);
    key("date_order", date_order);
    key("period", period);
    key("run", run);
  }
};

inline const std::map<std::string, double> kSecondsPerUnit{{"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3},
                                                           {"s", 1},     {"min", 60},  {"h", 3600}};

/// All monomials of these degrees in the deviations from the set point, then these expressions.
struct TermList {
  std::vector<int> degrees;
  std::vector<std::string> expressions;

  bool empty() const { return degrees.empty() && expressions.empty(); }
};

struct BasisSettings {
  TermList critic, actor;

  void keys(auto& key) { key("critic", critic), key("actor", actor); }
};

struct SolverSettings {
  std::string saturation = "tanh";          // or "algebraic"
  std::string weighting = "least_squares";  // or "galerkin"; for the paper's method
  std::vector<std::string> initial_policy;  // v(x) for each input, before saturation
  std::optional<double> window;             // in seconds
  double tolerance = 1e-5;
  std::optional<int> max_iterations;

  void keys(auto& key) {
    key("saturation", saturation), key("weighting", weighting), key("initial_policy", initial_policy);
    key("window", window), key("tolerance", tolerance), key("max_iterations", max_iterations);
  }
};

struct Constraint {
  std::string expression;  // <= 0

  void keys(auto& key) { key("expression", expression); }
};

struct Problem {
  std::map<std::string, double> parameters;
  std::vector<State> states;
  std::vector<Input> inputs;
  std::vector<Disturbance> disturbances;
  Cost cost;
  ControllerSettings controller;
  LogFormat log;
  BasisSettings basis;
  SolverSettings solver;
  std::vector<Constraint> constraints;
  OnlineSettings online;

  int state_count() const { return static_cast<int>(states.size()); }
  int input_count() const { return static_cast<int>(inputs.size()); }
  int disturbance_count() const { return static_cast<int>(disturbances.size()); }
  bool has_dynamics() const { return !states.front().dynamics.empty(); }

  /// The number of the state with this name, or -1.
  int find_state(std::string_view name) const;
  std::vector<std::string> state_names() const;
  std::vector<std::string> input_names() const;

  /// The numbers of the states with `track`.
  std::vector<int> tracked() const;
  bool has_rate_limit() const;
  /// `base`, with underscores added until the problem has no such name.
  std::string unused_name(std::string base) const;
  Vector setpoint() const;
  /// These two need every range, and every trim, to be known.
  Vector box() const;
  Vector trim() const;
  Vector input_weights() const;
  /// The middle of each disturbance's range, which must be known.
  Vector nominal_disturbances() const;

  void keys(auto& key) {
    key("parameters", parameters), key("state", states), key("input", inputs), key("cost", cost), key("log", log);
    key("disturbance", disturbances), key("controller", controller);
    key("basis", basis), key("solver", solver), key("constraint", constraints), key("online", online);
  }
};

}  // namespace hjb
