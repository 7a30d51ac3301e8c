// What a model says that the sensors will read, under the inputs of a log.
#pragma once

#include "hjb/logs/series.hpp"
#include "hjb/system/plant.hpp"

namespace hjb {

/// The rows at the start of each run from which a free run finds its state and loads.
inline constexpr Index kStartingRows = 50;

/// A row for each row of `series`, and a column for each of the problem's states. `series` must have those of the
/// problem's sensed part. Each run starts from its first readings, and is then free; with `free_rows`, it starts again
/// in the same way after so many free rows, as an unstable plant needs.
Matrix free_run(const Plant& plant, const Series& series, Index free_rows = 0, const Progress& progress = {});

/// The same under the inputs of a log, whose states may be blank after the first rows: the time, then the states.
LogTable predict(const Problem& problem, const Model& model, const LogSource& log, const Progress& progress = {});

}  // namespace hjb
