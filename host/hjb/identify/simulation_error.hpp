// The simulation-error method: the weights under which a model, run freely under the logged drives, stays nearest to
// the log.
//
// The likelihood weighs a model by its next row. If the sensors are precise and no model is quite right, it spends the
// weights on details of the fast motion, and leaves the slow one to noise and loads. A free run weighs the slow motion.
#pragma once

#include "hjb/identify/fitted.hpp"

namespace hjb {

/// Chooses the order, the stops, and a ridge on all products of up to three signals, by held-out free runs. Empty if
/// the method does not suit the log: if it has feedback, which would bias the fit, or short runs, or too few rows for
/// its products, or too many to afford.
std::optional<Fitted> fit_free_runs(const Problem& problem, const Records& records, const Shifts& shifts, int margin);

}  // namespace hjb
