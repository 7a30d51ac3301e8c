// From the readings to the state, hidden states too, the loads and the sensors' biases; and on across the dead time.
#pragma once

#include "hjb/control/memory.hpp"
#include "hjb/system/plant.hpp"

namespace hjb {

/// A filter with constant gains, on the plant's own dynamics. It estimates the state, then the loads, then the biases.
/// Loads and biases are constant but for what the readings show, so at rest every reading is explained exactly.
struct Estimator {
  Matrix loads;             // a column a load: its push on dx/dt
  std::vector<int> biased;  // the states whose sensors may have a bias
  Matrix gain;              // a column for each of the plant's sensors, which correct the estimate one after another
  Vector gates;             // for each sensor: a reading this far from its prediction is wild, unless it stays so
  Vector patience;          // for each sensor: how many seconds the model can bridge; infinite if others can stand in

  /// While a reading is more than so many scales from the nominal set point, the model is not believed: the readings
  /// are taken as they are, with no load or bias. The controller then keeps to its linear part until the plant is back
  /// near its point of rest.
  double domain = kInfinity;
};

struct StateEstimate {
  Exprs x, push;
  Exprs biases;  // for each of the problem's states
  Expr beyond;   // the scales by which the readings lie outside the domain; 0 inside it
  Expr is_lost;  // 1 while a sensor has been silent for longer than its patience
};

/// One call's work on the graph. The estimate is of the time that the slowest sensor shows.
class Observer {
 public:
  /// `drives` are the inputs and the disturbances of the last period. By the share `doubt`, the estimate follows the
  /// plant's linearisation in place of its dynamics.
  Observer(const Plant& plant, const Estimator& estimator, double period, Memory& memory, const Exprs& readings,
           const Exprs& drives, Expr doubt = 0);

  const StateEstimate& estimate() const { return estimate_; }

  /// Each input from `law`, at the state in which it will start to act. Where the inputs' dead times differ, the law
  /// also stands for the future of the prompter ones.
  Exprs act_ahead(const std::function<Exprs(const Exprs&)>& law, const Exprs& disturbances) const;

 private:
  Expr innovation(const Exprs& joint, size_t sensor, Expr reading) const;
  Exprs corrected(Exprs joint, size_t sensor, Expr innovation) const;
  Exprs advanced(Exprs joint, const Exprs& drives, int rows) const;
  Exprs advanced_linearly(Exprs joint, const Exprs& drives) const;
  Exprs restarted(const Exprs& joint, Expr is_sound) const;
  Exprs within_domain(Exprs joint, const Exprs& believed);
  void update(Memory& memory, Expr doubt);

  const Plant& plant_;
  const Estimator& estimator_;
  double period_;
  std::vector<Exprs> readings_, drives_;  // each one's history, newest first; the last is what the estimate takes
  Exprs joint_;                           // the state, the loads and the biases
  StateEstimate estimate_;
};

/// `from` moved by the `share` of the way to `to`. At a share of 1, `from` need not be finite.
Exprs blended(Exprs from, const Exprs& to, Expr share);

/// 1 if a reading could be true: it is finite, and not absurdly far from `centre`.
Expr is_plausible(Expr reading, double centre, double scale);

}  // namespace hjb
