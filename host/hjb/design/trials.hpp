// What a controller is put through: on each model, the events that a rig will see, with the gain and delay moved by the
// margins. Tuning the estimator and the verdict both run these.
#pragma once

#include "hjb/design/regulator.hpp"
#include "hjb/system/experiment.hpp"

namespace hjb {

/// How far a plant may differ from its models.
struct RequiredMargins {
  double gain = 1;   // the inputs' effect is multiplied and divided by this
  double delay = 0;  // seconds
};

/// A gain of 4/3, and a delay of two periods (one if declared) and a tenth of the dead time. An unstable plant may not
/// allow so much of any controller; `is_reduced` then gives smaller ones.
RequiredMargins required_margins(const Plant& plant, double period, bool is_reduced = false);

/// How fast the plant runs away by itself, in 1/s; not positive if it is stable.
double open_loop_growth(const Plant& plant);

/// A column a load, as its push on dx/dt, each of a size that moves the point of rest by about one scale: first those
/// that the logs showed, then one at each input.
Matrix load_directions(const Plant& plant);

struct Trial {
  std::string name;  // of the model, in words
  Plant plant;
  bool is_refit = false;
  std::vector<Scenario> scenarios;
};

class Trials {
 public:
  /// `design` is of the first model. A controller without an estimator meets no loads, and may leave an offset.
  Trials(const RegulatedPlant& design, std::vector<Trial> models, double period, double step, bool has_estimator,
         RequiredMargins margins);

  const std::vector<Trial>& models() const { return models_; }
  const ExperimentPlan& plan() const { return plan_; }
  const RequiredMargins& margins() const { return margins_; }
  /// Of a load, as a share of each of `load_directions`.
  double load_size() const { return load_size_; }

  /// On the calling thread alone, since the runs are few.
  std::vector<Outcome> run(size_t model, const Controller& controller) const;

 private:
  std::vector<Trial> models_;
  RequiredMargins margins_;
  ExperimentPlan plan_;
  double load_size_;
};

/// From the state `x` of the problem's own, with any hidden ones at rest, to the nominal set point.
Scenario from_state(const Plant& plant, const Vector& x, Scenario::Kind kind = Scenario::Kind::far_state);

/// From rest at one set of set points to another. Each is a share of the way from the nominal to an end of `track`,
/// between -1 and 1, and is moved in as far as the inputs need to hold it.
Scenario setpoint_change(const Plant& plant, const Vector& from, const Vector& to);

}  // namespace hjb
