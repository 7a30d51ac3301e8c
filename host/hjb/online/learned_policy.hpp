// What a learner has learned, as a policy that has been through the verdict.
#pragma once

#include "hjb/base/progress.hpp"
#include "hjb/online/learner.hpp"

namespace hjb::online {

/// What the learner has been driving.
enum class Experience { rig, simulation };

/// The learner's present law, with its model, for `check`, `simulate`, `export_policy` or a later warm start. It is
/// checked on that model and, after a simulation, on any declared dynamics too. If it fails, its `rejection` says why.
/// Throws Refusal if the learner knows too little of the plant for a verdict to mean anything.
Policy learned_policy(const Learner& learner, Experience experience, const Progress& progress = {});

}  // namespace hjb::online
