// The stated limits on what users may bring. docs/problem-file.md lists them.
#pragma once

#include <cstddef>

namespace hjb::limits {

inline constexpr int kStates = 64;
inline constexpr int kInputs = 32;
inline constexpr int kDegree = 16;
inline constexpr int kUnknowns = 10'000;  // of one linear system, and so of one basis
inline constexpr size_t kExpressionLength = 100'000;
inline constexpr int kExpressionDepth = 200;
inline constexpr size_t kProblemBytes = 4'000'000;
inline constexpr size_t kPolicyBytes = 64'000'000;
inline constexpr size_t kLogLineBytes = 1'000'000;
inline constexpr size_t kLogPreambleBytes = 2'000'000;  // up to the end of the header
inline constexpr size_t kLogColumns = 100'000;

}  // namespace hjb::limits
