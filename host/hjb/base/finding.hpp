// Why no controller can be trusted, as a value that the summary, the JSON, the report and the tests all read.
#pragma once

#include <string_view>

#include "hjb/base/error.hpp"

namespace hjb {

// clang-format off
#define HJB_CAUSES(X)                                                                      \
  X(too_few_rows)          /* or too few samples */                                        \
  X(never_moved)           /* a sensor shows only a constant or noise */                   \
  X(dead_input)            /* it never changes, or has no clear effect */                  \
  X(pure_feedback)         /* an input is a function of the readings */                    \
  X(poor_coverage)         /* the logs miss the set point, or most of a range */           \
  X(unreachable_setpoint)  /* no input within its limits holds it */                       \
  X(not_stabilisable)      /* a motion does not die away, and no input acts on it */       \
  X(singular_system)       /* equation (37) has no single solution */                      \
  X(does_not_settle)       /* on the best model */                                         \
  X(no_margin)             /* under a change of gain or delay */                           \
  X(uncertain_model)       /* it fails on a model that the logs cannot rule out */         \
  X(worse_than_lqr)        /* by far */                                                    \
  X(limit_passed)          /* a state's limit or a constraint */                           \
  X(initial_state_fails)   /* one that the problem says must settle */
// clang-format on

enum class Cause {
#define HJB_ENUMERATOR(name) name,
  HJB_CAUSES(HJB_ENUMERATOR)
#undef HJB_ENUMERATOR
};

constexpr std::string_view name_of(Cause cause) {
#define HJB_NAME(name) #name,
  constexpr std::string_view kNames[] = {HJB_CAUSES(HJB_NAME)};
#undef HJB_NAME
  return kNames[static_cast<int>(cause)];
}

struct Finding {
  Cause cause;
  std::string signal;  // at fault, if one is
  std::string what;    // with its figure and limit
  std::string remedy;

  std::string message() const { return what + ". " + remedy; }
};

/// A Refusal that came before there was any controller.
class FailedCheck : public Refusal {
 public:
  explicit FailedCheck(Finding finding) : Refusal(finding.message()), finding(std::move(finding)) {}

  Finding finding;
};

}  // namespace hjb
