// A continuous model on the problem's own states, by sparse regression of their rates over windows.
#pragma once

#include "hjb/backend/normal_equations.hpp"
#include "hjb/identify/windows.hpp"
#include "hjb/system/model.hpp"

namespace hjb {

struct SparseFit {
  Problem problem;  // with every range and trim known; a range reaches little farther than the logs
  std::shared_ptr<const WindowedSeries> data;
  WindowShape shape;
  Model model;                   // without its sensors, delays and noise
  std::vector<Model> perturbed;  // refits without each fold in turn, with their differences times kExaggeration
  Vector errors;                 // for each state: its held-out rms error over its rms rate
};

/// Leaving out a fifth of the log moves a weight by half of its standard error, so this gives one and a half.
inline constexpr double kExaggeration = 3;

/// Finds the ranges, the rates, the window, the trims, any set points that are left open, and the terms. `problem` must
/// list its disturbances as inputs. With `find_delay`, it also finds a short delay that all inputs share.
/// Empty if the runs are too short for its windows, or too few rows lie within the ranges.
std::optional<SparseFit> fit_sparse_model(const Context& context, const Problem& problem, Series series,
                                          const std::vector<bool>& has_column, const std::vector<int>& open_setpoints,
                                          bool find_delay);

}  // namespace hjb
