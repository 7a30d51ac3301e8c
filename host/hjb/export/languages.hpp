// The languages that a controller is exported in.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "hjb/expression/program.hpp"

namespace hjb {

/// What an exported file holds.
struct Listing {
  std::string name;
  bool float32 = false;
  int states = 0, readings = 0, setpoints = 0, inputs = 0, memory = 0;
  double period = 0;
  Program step;                // as `step_program` gives it
  std::optional<Program> law;  // x -> u
};

struct Language {
  std::string_view title;
  std::string_view comment;   // starts a comment that ends with its line
  std::string_view reserved;  // names that the function cannot have, each between spaces
  std::string (*source)(const Listing&);
};

extern const Language kC, kPython, kMatlab;

}  // namespace hjb
