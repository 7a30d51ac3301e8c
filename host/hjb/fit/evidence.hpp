// Measuring how well a log supports its fitted model.
#pragma once

#include "hjb/fit/fit.hpp"
#include "hjb/fit/structure.hpp"

namespace hjb {

/// `fit` needs all but its evidence.
Evidence gather_evidence(const Context& context, const Fit& fit, const Vocabulary& vocabulary,
                         const Structure& structure);

}  // namespace hjb
