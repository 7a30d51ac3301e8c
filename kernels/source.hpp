// CUDA source for a program inside one of the kernels in device/.
#pragma once

#include <string>
#include <vector>

#include "hjb/backend/backend.hpp"
#include "tiling.hpp"

namespace hjb::gpu {

/// The text depends only on the structure of its programs. It reads their numbers from the device array `values`.
struct KernelSource {
  std::string name;  // of the kernel
  std::string text;
  Program numbers;  // from the parameters to the entries of `values`

  std::vector<double> values(const Vector& parameters) const;
};

/// The sources of device/arguments.cuh.
enum class InputKind { stored, drawn, nodes };

InputKind kind_of(const Source& source);

KernelSource rows_source(const Program& row, InputKind kind);
KernelSource fused_source(const Program& row, InputKind kind, const Tiling& tiling);
KernelSource forward_source(const Recurrence& recurrence);
KernelSource backward_source(const Recurrence& recurrence);

}  // namespace hjb::gpu
