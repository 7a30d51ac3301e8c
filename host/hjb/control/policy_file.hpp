// Policies as versioned JSON (docs/problem-file.md).
#pragma once

#include "hjb/base/files.hpp"
#include "hjb/control/policy.hpp"

namespace hjb {

inline constexpr int kPolicyFormat = 2;

std::string policy_text(const Policy& policy);
void save_policy(const Policy& policy, const Path& path);

/// These throw InputError for a damaged file or one of a newer format. `source` names the text in messages.
Policy parse_policy(std::string_view content, std::string_view source = "policy");
Policy load_policy(const Path& path);

}  // namespace hjb
