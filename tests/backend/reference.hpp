// Plain loops over the one-point Evaluator, for the back ends to be compared with.
#pragma once

#include "hjb/backend/backend.hpp"
#include "hjb/base/philox.hpp"

namespace hjb::test {

inline Matrix random_matrix(Index rows, Index columns, std::uint64_t seed = 7, Index first = 0) {
  return Matrix::NullaryExpr(rows, columns, [&](Index i, Index j) { return uniform(seed, first + i, j); });
}

inline Matrix evaluate(const Program& program, const Matrix& inputs, const Vector& parameters = {}) {
  Evaluator evaluator(program);
  evaluator.set_parameters(as_span(parameters));
  Matrix outputs(inputs.rows(), program.width());
  for (Index i = 0; i < inputs.rows(); ++i) outputs.row(i) = to_vector(evaluator(as_span(Vector(inputs.row(i)))));
  return outputs;
}

/// Whether each entry is within `tolerance` times 1 + its size. Infinities and NaN must be in the same places.
inline bool agree(const Matrix& found, const Matrix& expected, double tolerance) {
  if (found.rows() != expected.rows() || found.cols() != expected.cols()) return false;
  for (Index k = 0; k < found.size(); ++k) {
    const double a = found(k), b = expected(k);
    const bool is_close = std::isfinite(b) && std::abs(a - b) <= tolerance * (1 + std::abs(b));
    if (!is_close && a != b && !(std::isnan(a) && std::isnan(b))) return false;
  }
  return true;
}

/// A row for each point of one run, with y and then p. Also gives its last y and outcome.
inline Matrix plain_run(const Recurrence& recurrence, Matrix y, const Vector& parameters, int max_steps, Matrix& end) {
  const Index n = y.cols();
  Matrix path(max_steps + 1, recurrence.step_back.inputs);
  Index steps = 0;
  path.row(0).head(n) = y;
  do {
    end = evaluate(recurrence.step, y, parameters);
    y = end.leftCols(n);
    path.row(++steps).head(n) = y;
  } while (end(n) == 0 && steps < max_steps);
  Matrix p = evaluate(recurrence.last_back, y, parameters);
  path.row(steps).tail(p.cols()) = p;
  for (Index k = steps - 1; k >= 0; --k) {
    path.row(k).tail(p.cols()) = p;
    p = evaluate(recurrence.step_back, path.row(k), parameters);
    path.row(k).tail(p.cols()) = p;
  }
  return path.topRows(steps + 1);
}

inline bool agree_with_plain_runs(const Flights& flights, const Recurrence& recurrence, const Matrix& starts,
                                  const Vector& parameters, FlightPlan plan) {
  constexpr double kTolerance = 1e-11;
  for (Index run = 0; run < starts.rows(); ++run) {
    Matrix end;
    const Matrix path = plain_run(recurrence, starts.row(run), parameters, plan.max_steps, end);
    if (flights.steps[run] != path.rows() - 1 || !agree(flights.ends.row(run), end, kTolerance)) return false;
    const Index points = flights.offsets[run + 1] - flights.offsets[run];
    const bool keeps_none = plan.keep_every == 0 || (plan.back && end(starts.cols()) < 0);
    if (points != (keeps_none ? 0 : flights.steps[run] / plan.keep_every + 1)) return false;
    for (Index point = 0; point < points; ++point) {
      const Matrix expected = path.row(point * plan.keep_every).head(plan.back ? path.cols() : starts.cols());
      if (!agree(flights.path.row(flights.offsets[run] + point), expected, kTolerance)) return false;
    }
  }
  return true;
}

}  // namespace hjb::test
