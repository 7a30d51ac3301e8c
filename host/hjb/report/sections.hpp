// The parts of the reports of `solve`, `check` and `fit`. Each adds a heading and its charts, if it has anything to
// show.
#pragma once

#include "hjb/report/page.hpp"
#include "hjb/solve.hpp"

namespace hjb::report {

inline constexpr auto kOwnColour = "#0072b2", kLqrColour = "#d55e00", kGuideColour = "#1f2933",
                      kFaintColour = "#aab4be";

inline Vector list(std::initializer_list<double> values) { return to_vector({values.begin(), values.size()}); }
inline Curve own_line(const Vector& x, const Vector& y) { return {"controller", x, y, Mark::line, kOwnColour}; }
inline Curve lqr_line(const Vector& x, const Vector& y) { return {"LQR", x, y, Mark::dashed, kLqrColour}; }
inline Curve dots(const Vector& x, const Vector& y, std::string label = "") {
  return {std::move(label), x, y, Mark::points, kOwnColour};
}
inline Curve setpoint_mark(const State& across, const State& up) {
  return {"set point", list({across.setpoint}), list({up.setpoint}), Mark::cross, kGuideColour};
}

// The model.
void add_free_run(Page& page, const Identification& identification);
void add_coverage(Page& page, const Identification& identification);

// The loop.
void add_step_responses(Page& page, const Solution& solution);
void add_frequency_response(Page& page, const Solution& solution);
void add_failures(Page& page, const Solution& solution);
void add_closed_loop(Page& page, const Solution& solution);

// The actor.
void add_convergence(Page& page, const Solution& solution);
void add_slices(Page& page, const Solution& solution);

}  // namespace hjb::report
