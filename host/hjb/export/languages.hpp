// The languages that a controller is exported in.
#pragma once

#include <string>
#include <string_view>

#include "hjb/export/rate_filter.hpp"

namespace hjb {

/// What an exported file holds.
struct Listing {
  std::string name;
  bool float32 = false;
  Program controller;
  std::optional<RateFilter> filter;
};

struct Language {
  std::string_view title;
  std::string_view comment;   // starts a comment that ends with its line
  std::string_view reserved;  // names that the function cannot have, each between spaces
  std::string (*source)(const Listing&);
};

extern const Language kC, kPython, kMatlab;

}  // namespace hjb
