// Whether a controller can be trusted, and if not, what to record next.
#pragma once

#include "hjb/design/closed_loop.hpp"
#include "hjb/identify/fit.hpp"

namespace hjb {

struct Verdict {
  std::string refusal;  // the cause and the mend; empty if the controller passed

  /// From rollouts over the ranges of `Plant::problem`, for the controller and for the saturated regulator.
  double settled = 0, lqr_settled = 0;
  double cost_ratio = 1;  // the geometric mean of its cost over the regulator's, from the starts that both settle

  /// Each input's effect, in words. No check can see an input that was logged with the wrong sign, but a reader can.
  std::vector<std::string> effects;

  std::vector<std::string> cautions;  // how far from the set point an offset or friction may leave the plant

  bool passed() const { return refusal.empty(); }
};

/// Why the logs cannot support any controller; empty if they can.
std::string doubt_about_fit(const Fit& fit);

/// Flies actors on common starts, beside the regulator.
class Trial {
 public:
  Trial(const Context& context, const Plant& plant, std::uint64_t seed);

  Vector costs(const Expansion& actor) const;
  const Vector& lqr_costs() const { return lqr_costs_; }

  /// `found` is `costs(actor)`. `fit` is null for a declared plant.
  Verdict verdict(const Expansion& actor, const Vector& found, const Fit* fit) const;

 private:
  const Context& context_;
  const Plant& plant_;
  Matrix starts_;
  Vector lqr_costs_;
};

}  // namespace hjb
