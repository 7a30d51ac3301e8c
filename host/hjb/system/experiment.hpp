// Many runs of a controller on a plant at once: different initial states, set points, loads, gains and delays.
#pragma once

#include "hjb/backend/normal_equations.hpp"
#include "hjb/system/closed_loop.hpp"

namespace hjb {

/// How near its point of rest a run must stay, in scales. With friction or a dead band, any controller that leaves no
/// offset hunts a little about it.
inline constexpr double kHunting = 0.07;

/// One run. The plant starts at `start`, having been under its inputs, and is to come to `rest`.
struct Scenario {
  enum class Kind { near_state, far_state, setpoint_change, load, noise };

  Kind kind = Kind::far_state;
  RestPoint start, rest;
  Vector setpoints, disturbances;
  Vector push;       // of the loads, on dx/dt
  Vector biases;     // of each state's sensor
  double gain = 1;   // on the inputs' effect
  double delay = 0;  // seconds by which the inputs are later than the model says

  bool is_nominal() const { return gain == 1 && delay == 0; }
};

struct Outcome {
  double cost = kInfinity;  // over the run; infinite if it ran away
  bool has_settled = false;
  double final_distance = kInfinity;  // the most, in scales, over the last quarter of the run
  Vector excesses;  // the most by which each limit was passed, as a share of its span; negative inside
  Vector activity;  // each input's rms distance from rest
};

struct ExperimentPlan {
  double duration = 0;         // seconds
  double step = 0;             // seconds, under continuous feedback
  bool stops_early = false;    // a run ends once it has stayed settled for a quarter of the duration
  bool allows_offset = false;  // a run has settled if it is still, and within a quarter of a scale of its point of rest
};

/// A run has settled if it stays near its point of rest for the last quarter of the duration, and no motion is growing.
/// If the duration is too many steps to follow, the run is cut short, and must only be coming nearer.
std::vector<Outcome> run_experiment(const Context& context, const Plant& plant, const Controller& controller,
                                    const std::vector<Scenario>& scenarios, const ExperimentPlan& plan);

}  // namespace hjb
