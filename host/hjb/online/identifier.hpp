// Learns the drift, and a factor on each input's gain, from the measured states.
#pragma once

#include <cstdint>

#include "hjb/online/task.hpp"

namespace hjb::online {

/// The model is f(x) = known_drift + friction + A drift_terms + b, with the gain g(x) diag(gain_factors).
///
/// Steps are averaged over windows, which last until the state has moved by a few percent and by much more than the
/// noise. Each window updates A and b by least squares with forgetting. Under feedback a change of gain looks like one
/// of drift, so the factors are learned apart, from a dither whose sign changes between windows.
class Identifier {
 public:
  explicit Identifier(const Task& task);

  /// Learns from one step under the input offset `d`, of which `probe` was dither. False if the state jumped: such a
  /// step teaches nothing.
  bool observe(const Point& from, const Point& to, const Vector& d, const Vector& probe);
  /// The next step does not follow the last.
  void restart();

  /// The drift that the critic designs for: without friction and b, so that the set point is at rest.
  void smooth_drift(const Point& at, Vector& drift) const;
  /// The best guess of the drift now, at the latest state: the whole model, and its error over the last few steps.
  void present_drift(const Point& at, Vector& drift) const;

  const Vector& gain_factors() const { return gain_factors_; }
  /// The share of itself to add to an input now.
  double dither(Index input) const;
  /// The standard deviation of the sensors' noise, in scales.
  double noise() const { return std::sqrt(noise_variance_); }
  /// A, in the user's units.
  Matrix drift_weights() const;
  /// In 1/s, the largest standard deviation that the sensors' noise gives an entry of A. It fades to 0 as the fit
  /// matures.
  double uncertainty() const;
  /// The offset whose column of A is least known, if the data have hardly narrowed it; else -1.
  Index least_known_term() const;

  void keys(auto& key) {
    key("weights", weights_);
    key("information", information_);
    key("gain_factors", gain_factors_);
    key("push_weights", push_weights_);
    key("misfit", misfit_);
    key("fitted", fitted_);
    key("evidence", evidence_);
    key("evidence_power", evidence_power_);
    key("surprise", surprise_);
    key("noise_variance", noise_variance_);
    key("noise_samples", noise_samples_);
    key("windows", windows_);
    key("window", window_);
    key("last_window", last_window_);
    key("slope", slope_);
    key("has_slope", has_slope_);
    key("recent_error", recent_error_);
  }
  /// Call it after `keys` has read the members.
  void rebuild();

 private:
  /// Sums over steps, and means once it is closed. States are in scales.
  struct Window {
    double steps = 0;
    Vector moved;           // the change of state: never a mean
    Vector rate;            // dx/dt, less the known drift and friction
    Vector terms;           // scaled; the last is the constant of b
    Matrix pushes, probes;  // g d, and its dither, a column an input

    void clear();
    void keys(auto& key) {
      key("steps", steps);
      key("moved", moved);
      key("rate", rate);
      key("terms", terms);
      key("pushes", pushes);
      key("probes", probes);
    }
  };

  void measure(const Point& from, const Point& to, const Vector& d, const Vector& probe);
  bool track_noise();
  void close_window(double distance);
  void find_error(const Window& window, Vector& error) const;
  void update_gains();
  void update_drift();
  void find_uncertainty();

  double step_, pace_, most_dither_;
  Vector scales_, term_scales_;
  Vector is_learned_;  // 0 for a state whose rate is another state, else 1

  Matrix weights_;       // [A b], scaled, a column a state
  Matrix information_;   // on each column of the weights
  Matrix push_weights_;  // the same regression for each input's g d: how the weights depend on its gain factor
  Vector gain_factors_;
  Vector evidence_, evidence_power_;  // the running mean and mean square of the corrections proposed for them
  double misfit_ = 0, fitted_ = 0;    // the usual weighted squared residual, and the number of windows behind it
  double surprise_ = 0;               // the recent peak of the model's error, as a share of the inputs' effect
  double noise_variance_ = 0, noise_samples_ = 0;
  std::uint64_t windows_ = 0;
  Window window_, last_window_;
  Vector slope_;  // the drift that the last step showed
  bool has_slope_ = false;
  Vector recent_error_;

  double uncertainty_ = 0;  // follows from the information

  Window latest_;  // one step; it and the rest are workspace
  Vector error_, last_error_, direction_;
  Matrix factor_;
};

}  // namespace hjb::online
