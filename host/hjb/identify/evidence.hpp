// Measuring how well a log supports its fitted model.
#pragma once

#include "hjb/identify/fit.hpp"
#include "hjb/identify/structure.hpp"

namespace hjb {

/// `fit` needs all but its evidence.
Evidence gather_evidence(const Context& context, const Fit& fit, const Vocabulary& vocabulary,
                         const Structure& structure);

}  // namespace hjb
