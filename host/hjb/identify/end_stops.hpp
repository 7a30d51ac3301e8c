// End stops: levels that a state runs into and cannot pass. No smooth model holds across an impact.
#pragma once

#include "hjb/logs/series.hpp"

namespace hjb {

struct EndStop {
  int state;
  double level;
  int impacts;
  Eigen::ArrayX<bool> touches;  // for each row: whether the state may be at the level between it and its neighbours
};

/// Each state's lowest or highest value, if it arrives there several times without slowing down. A relay's switching
/// level looks the same, so the caller should ask whether the model gains.
std::vector<EndStop> find_end_stops(const Problem& problem, const Series& series);

/// The series without the rows that touch a stop, and with its runs cut there.
Series clear_of(const std::vector<EndStop>& stops, const Series& series);

}  // namespace hjb
