// The loop's frequency response and its margins, measured as on a rig: by a small pulse at one input, with the other
// inputs' loops closed.
#pragma once

#include "hjb/system/experiment.hpp"

namespace hjb {

struct Margins {
  Range gain{0, kInfinity};  // the factors on this input's effect within which the loop stays stable
  double phase = kInfinity;  // in degrees; infinite if the loop's gain never crosses 1
  double delay = kInfinity;  // in seconds

  Vector frequencies;     // in rad/s
  Eigen::VectorXcd loop;  // L(jw), for negative feedback
};

/// The plant with its steep terms held at their values at rest. Friction or a dead band makes a loop hunt, which would
/// hide its answer to a small pulse; and to a large one it answers much as this plant does.
Plant without_steep_terms(Plant plant);

/// For each input, near the nominal set point. The loop must be stable.
std::vector<Margins> measure_margins(const Plant& plant, const Controller& controller, const ExperimentPlan& plan);

}  // namespace hjb
