// Whether the logs show what each input does. Both checks throw FailedCheck.
#pragma once

#include "hjb/identify/records.hpp"
#include "hjb/system/plant.hpp"

namespace hjb {

/// An input that is a function of the states alone has no effect of its own to fit, whatever a model makes of it.
void require_probing(const Problem& problem, const Series& series);

/// A fitted plant, and its refits to parts of the logs.
struct Refitted {
  Plant plant;
  std::vector<Plant> refits;
};

/// Within `seconds`, each input must move some sensor by clearly more than the refits differ, on one of the `models`.
/// It must also help to predict the `records`, as logged or `aligned` by the dead times, with no model at all, since a
/// flexible model can make something of any signal.
void require_clear_effects(const std::vector<Refitted>& models, const Records& records, const Records& aligned,
                           double seconds);

/// Throws FailedCheck if the two models clearly have an input act in opposite ways, within `seconds`.
void require_agreeing_effects(const Refitted& best, const Refitted& rival, const Records& records, double seconds);

}  // namespace hjb
