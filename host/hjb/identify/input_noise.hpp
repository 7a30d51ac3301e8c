// Noise in an input's column that the plant never received, as when an actuator is measured and its command not logged.
//
// A fit takes such noise for motion that had no effect, so it finds the input too weak. Under feedback it then credits
// the plant with part of what the controller did, and an unstable plant can seem stable.
#pragma once

#include "hjb/identify/candidates.hpp"

namespace hjb {

struct NoisyInput {
  int input;
  double noise;  // rms, white
};

/// The inputs for which white noise is much, but not all, of the motion that feedback does not explain.
std::vector<NoisyInput> find_noisy_inputs(const Problem& problem, const Series& series,
                                          const std::vector<int>& sensors);

/// With each noisy value replaced by what the input is expected to have been, given the rows around it (Wiener's
/// filter). The runs lose the rows at their ends, where that cannot be told.
Series with_smoothed_inputs(const Problem& problem, Series series, const std::vector<int>& sensors,
                            const std::vector<NoisyInput>& noisy);

/// Whether the noise must have reached the plant, as a dither does. Otherwise it would have spoilt the forecasts of
/// `fitted` by more than they are out.
bool was_received(const NoisyInput& noisy, const Problem& problem, const Structured& fitted, const Records& records);

}  // namespace hjb
