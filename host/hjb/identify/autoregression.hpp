// First guesses from linear regression of each reading on the past: the dead times, and models of every order.
#pragma once

#include "hjb/identify/state_space.hpp"

namespace hjb {

/// Dead times that are worth fitting a model with. An entry of `stated` that is not negative is kept.
std::vector<Shifts> likely_shifts(const Records& records, const Shifts& stated);

/// Granger's test: whether a drive's past helps to predict some reading, beyond chance and the other signals' past.
/// It looks some tens of rows back.
bool helps_to_predict(const Records& records, Index drive);

/// The same test the other way round: whether a sensor's past helps to predict an input.
bool has_feedback(const Records& records);

/// A response to a pulse on each drive: entry k is the readings k + 1 rows later, with a column a drive.
using PulseResponse = std::vector<Matrix>;

/// Models of orders 1 to `highest`, or fewer, from regressions on the rows and on their means at several time scales.
/// A high-order regression is consistent under feedback, and its pulse response leaves out what only loads excite.
std::vector<Realisation> realisations(const Records& records, Index highest);

/// Models of orders 1 to `highest`, or fewer, that mimic a larger one.
std::vector<Realisation> reductions(const Realisation& larger, Index highest, int motion_rows);

/// What past drives predict of each innovation, beyond chance, as a share of its variance. A good model
/// leaves none; a hidden lag or resonance leaves much.
Vector predictable_share(const Records& records, const Matrix& innovations);

}  // namespace hjb
