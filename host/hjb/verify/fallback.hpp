// From a trained actor to a controller that passes the verdict: the bold one if it can, or else a gentler one.
#pragma once

#include "hjb/control/policy.hpp"
#include "hjb/verify/models.hpp"
#include "hjb/verify/verdict.hpp"

namespace hjb {

/// An actor with all else that makes it a controller, and the verdict on them.
struct Design {
  Expansion actor;
  double caution = 0;  // if positive, the actor is the regulator for the inputs' weights times this
  std::optional<Estimator> estimator;
  Governor governor;
  Controller controller, regulator;
  bool is_simplified = false;  // it rests on Models::simpler
  std::optional<Trials> trials;
  Verdict verdict;
};

struct DesignOptions {
  double period = 0;
  double step = 0;  // of Runge-Kutta, under continuous feedback
  std::uint64_t seed = 1;
  bool may_fall_back = true;
};

/// Tunes an estimator for `actor`, and verifies the two. If they fail, it tries the regulator, ever gentler, and for an
/// unstable plant then smaller margins. If nothing passes, the result is the first, with its failure.
Design design_controller(const Context& context, const Models& models, const RegulatedPlant& regulated,
                         const Expansion& actor, bool is_regulator, const DesignOptions& options);

/// The verdict on a policy that was made elsewhere.
Design examine_policy(const Context& context, const Models& models, const RegulatedPlant& regulated,
                      const Policy& policy, const DesignOptions& options);

/// A law on the problem's own states that is stable on all the models, with their delay and hidden states, if the
/// design or the continuous model gives one.
std::optional<StaticLaw> find_static_law(const Models& models, const RegulatedPlant& regulated, const Design& design,
                                         const Identification* identification, const DesignOptions& options);

}  // namespace hjb
