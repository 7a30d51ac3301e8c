// Whether the logs show what each input does. Both checks throw FailedCheck.
#pragma once

#include "hjb/identify/records.hpp"
#include "hjb/system/plant.hpp"

namespace hjb {

/// An input that is a function of the states alone has no effect of its own to fit, whatever a model makes of it.
void require_probing(const Problem& problem, const Series& series);

/// Within `seconds`, each input must move some sensor by clearly more than the refits differ. It must also help to
/// predict the `records`, as logged or `aligned` by the dead times, with no model at all, since a flexible model can
/// make something of any signal.
void require_clear_effects(const Plant& plant, const std::vector<Plant>& refits, const Records& records,
                           const Records& aligned, double seconds);

}  // namespace hjb
