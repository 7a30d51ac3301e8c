// Sampled state-space models with hidden states, in the observable canonical form.
//
// The first states are the problem's own. Each hidden state, and each rate without a sensor, is the next difference of
// a state before it, so they form chains, and only the last row of a chain is free. That leaves few weights, each of
// which the log determines.
#pragma once

#include "hjb/identify/prediction_error.hpp"
#include "hjb/system/model.hpp"

namespace hjb {

/// x[k + 1] = x[k] + D x[k] + B u[k] and y = C x, in any coordinates.
struct Realisation {
  Matrix d, b, c;
};

/// z[k + 1] - z[k] is a weighted sum of terms in the signals s = (z, u).
struct StateSpace {
  std::vector<int> successor;  // for each state, the one that is its difference; -1 at the end of a chain
  Matrix linear;               // a row a state; a column for each signal, then the constant

  /// One term in one row: a product of signals, each held within `bounds`.
  struct Product {
    Index row;
    Term term;
    double weight = 0;
    bool operator==(const Product& other) const { return row == other.row && term == other.term; }
  };
  std::vector<Product> products;
  Matrix bounds;  // a row a signal: the least and the most in the log

  /// effect * tanh(direction . s + offset): friction, a dead band or a stop, depending on where it is steep.
  struct Knee {
    Vector effect, direction;
    double offset = 0;
  };
  std::vector<Knee> knees;

  /// A state that passes an end of `travel` is put back in the next row: an overflow, or a sensor's full scale.
  struct Stop {
    Index state;
    Range travel;
  };
  std::vector<Stop> stops;

  Index states() const { return linear.rows(); }
  Index signals() const { return linear.cols() - 1; }
  bool is_linear() const { return products.empty() && knees.empty(); }

  /// The free weights, and the model with others in their place.
  Vector weights() const;
  StateSpace with_weights(const Vector& weights) const;
  Family family() const;
  /// The linear part. `sensors` are the states that are read.
  Realisation realisation(const std::vector<int>& sensors) const;
  /// Divides each state by its entry of `spreads`. The model must be linear.
  void rescale(const Vector& spreads, NoiseLevels& noise);
};

/// Empty if the realisation has too few states for the problem's rates. A sensor that repeats others gets a state that
/// forgets itself in one row.
std::optional<StateSpace> canonical_form(const Problem& problem, const std::vector<int>& sensors,
                                         Realisation realisation);

/// The units of each state: those of `records` for a sensor, the true ones for a rate, and 1 for a hidden state.
Scaling state_scaling(const Problem& problem, const Records& records, const StateSpace& model);

/// The model in the user's units.
Model to_model(const Problem& problem, const Records& records, const StateSpace& model);

/// The noise in the user's units. `slopes` are those of the motion with respect to the inputs.
Noise to_noise(const Records& records, const Vector& state_units, const Matrix& slopes, const NoiseLevels& levels);

}  // namespace hjb
