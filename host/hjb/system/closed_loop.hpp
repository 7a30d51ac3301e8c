// The one place where a controller is joined to a plant. Training, the verdict, `simulate` and `record` all step this
// loop, and the exported code is the same Controller.
#pragma once

#include "hjb/system/objective.hpp"
#include "hjb/system/ports.hpp"

namespace hjb {

/// The arguments of one call of a controller.
struct Call {
  Exprs memory;     // all zeros before the first call
  Exprs readings;   // each state, then each disturbance
  Exprs setpoints;  // of the tracked states
  Exprs applied;    // the inputs of the last period
};

struct Command {
  Exprs u, memory;
  std::optional<Expr> cost{};  // the inputs' W, where the controller has it at hand
};

struct Controller {
  double period = 0;  // seconds between calls; 0 is continuous feedback, which has no memory
  Index memory = 0;
  std::function<Command(const Call&)> step;
};

/// What a run holds fixed or is subjected to. Empty lists are nominal, or nothing.
struct Conditions {
  Exprs setpoints, disturbances;
  Exprs push;       // of the loads, on dx/dt
  Rest rest;        // about which the cost is taken
  Exprs noise;      // added to each of the problem's states as it is read
  Exprs injection;  // added to each input on its way to the plant, unknown to the controller
  Expr gain = 1;    // on the inputs' distance from their trims
  Expr late = 0;    // the share of the inputs that is `extra_rows` later still
  int extra_rows = 0;
};

/// A step of the loop, for its caller to add to.
struct LoopStep {
  Exprs x, next_x;
  Exprs readings, u;  // the controller's
  Expr cost;          // the integral of Q + W over the step
};

/// The most periods of dead time that a loop can hold.
inline constexpr int kMostDelayRows = 2000;

/// A dead time as a whole number of periods. Throws InputError past the limit.
int delay_rows(double seconds, double period);

/// Adds the loop's state to `ports`, as "x", "applied", "memory" and its delay lines, and steps it by one period or,
/// under continuous feedback, by `duration`. Continuous feedback has no delay.
LoopStep close_loop(Graph& graph, Ports& ports, const Plant& plant, const Controller& controller,
                    const Conditions& conditions, Expr duration = 0);

/// Fills in the loop's state in each row of `table`, for a plant that has been at x under u and the disturbances.
void start_loop(const Ports& ports, const Plant& plant, const Matrix& x, const Matrix& u, Matrix& table);

}  // namespace hjb
