// Drafting a problem file from logs, for `hjb init`.
#pragma once

#include <string>
#include <vector>

#include "hjb/base/files.hpp"

namespace hjb {

/// Columns are given by their headings, or by the names that the draft makes of them.
struct DraftOptions {
  std::vector<std::string> inputs;
  std::vector<std::string> disturbances;
  std::vector<std::string> states;  // if empty, every other column of numbers that varies
  std::vector<std::string> rates;   // states whose rates were not logged, and are to be derived
  std::string time;                 // if empty, found by its name or its values
  double period = 0;                // in seconds, for logs without time stamps
  std::string time_unit;            // as under [log]
  std::string date_order;           // likewise
};

/// A commented problem file. It is complete if `options` names the inputs. Throws InputError.
std::string draft_problem(const std::vector<Path>& paths, const DraftOptions& options);

}  // namespace hjb
