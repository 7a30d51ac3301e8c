// A program as a CUDA device function. Its text depends only on the program's structure: it reads the parameters, the
// constants and whatever follows from those alone from the device array `values`.
#pragma once

#include <string>

#include "hjb/expression/program.hpp"

namespace hjb::gpu {

enum class Style {
  as_given,  // straight-line code in the program's own order, for a kernel with no registers to spare
  compact,   // in an order that does not depend on how sums were written, and with wide matrix products as loops
};

/// Defines name(in, out), which reads input k as in(k), and calls out(k, value) for each output. Adds the entries of
/// `values` that it reads as outputs of `values`, a program of the same parameters and no inputs.
std::string device_function(const std::string& name, const Program& program, Style style, Program& values);

}  // namespace hjb::gpu
