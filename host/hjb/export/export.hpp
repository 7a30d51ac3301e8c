// A policy as source code that needs nothing of hjb (docs/export.md).
//
// The controller is not written a second time here. `step_program`, of control/controller.hpp, gives the graph that the
// verdict ran, and languages.hpp prints that, node by node, into each language's template.
#pragma once

#include "hjb/base/files.hpp"
#include "hjb/control/policy.hpp"

namespace hjb {

struct ExportOptions {
  std::string name;            // of the function; empty means the file's
  bool float32 = false;        // for C only
  bool keep_rejected = false;  // exports a policy that failed its checks, and marks the file
};

/// What a step of the exported controller needs.
struct ExportSize {
  size_t memory_bytes = 0, operations = 0;
};

/// Writes the controller in the language of the path's extension: .h is C, .py is Python and .m is MATLAB.
/// Throws Refusal for a policy that failed its checks, or that float32 cannot hold.
ExportSize export_policy(const Policy& policy, const Path& path, const ExportOptions& options = {});

}  // namespace hjb
