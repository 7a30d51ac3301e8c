// A policy as source code that needs nothing of hjb (docs/export.md).
#pragma once

#include "hjb/base/files.hpp"
#include "hjb/policy/policy.hpp"

namespace hjb {

/// Writes the controller as a C header. Throws Refusal for a policy that failed its checks.
void export_policy(const Policy& policy, const Path& path);

}  // namespace hjb
