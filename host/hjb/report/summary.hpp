// Results as text for people, and as JSON for programs.
#pragma once

#include "hjb/base/json.hpp"
#include "hjb/solve.hpp"
#include "hjb/verify/simulate.hpp"

namespace hjb {

/// A heading and its lines.
struct Section {
  std::string heading;
  std::vector<std::string> lines;
};

/// The states that figures are given for. Logs say nothing of a state that has no sensor and is no rate.
std::vector<int> modelled_states(const Policy& policy);

/// What a user should read about a solution, verdict first.
std::vector<Section> summary_sections(const Solution& solution);
std::string summary_text(const Solution& solution);
Json summary_json(const Solution& solution);

std::string summary_text(const Simulation& simulation, const Problem& problem);
Json summary_json(const Simulation& simulation, const Problem& problem);

/// The same about a fit alone.
std::vector<Section> summary_sections(const Identification& identification);
std::string summary_text(const Identification& identification);
Json summary_json(const Identification& identification);

}  // namespace hjb
