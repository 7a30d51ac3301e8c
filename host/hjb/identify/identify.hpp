// From logs to the models that they cannot tell apart.
#pragma once

#include "hjb/identify/prediction_error.hpp"
#include "hjb/identify/sparse_fit.hpp"
#include "hjb/system/plant.hpp"

namespace hjb {

/// A structure of model that was fitted, and how well it predicts held-out rows.
struct Structured {
  std::string description;
  Model model;
  Forecasts forecasts;        // with a column for each of the model's sensors; the errors are shares of their spreads
  bool is_plausible = false;  // the logs do not rule it out
};

struct Identification {
  Problem problem;                     // with every range, set point and trim known
  std::vector<Structured> structures;  // the best first
  std::vector<Model> refits;           // of the best, to parts of the logs
  /// The model on the problem's own states, if the runs are long enough for it. The papers' methods use its windows.
  std::optional<SparseFit> sparse;

  Series series;  // the logs, or an excerpt of long ones
  std::vector<std::string> logs;
  Index rows = 0;
  double horizon = 0;                       // seconds, of the longest forecasts
  std::vector<std::string> notes;           // what was read and found, in words
  std::vector<std::string> extrapolations;  // where the ranges reach beyond the logs

  const Model& model() const { return structures.front().model; }
};

/// Throws InputError for bad logs, and FailedCheck for logs that cannot show what the inputs do near the set point.
Identification identify(const Context& context, const Problem& problem, const std::vector<LogSource>& logs);

}  // namespace hjb
