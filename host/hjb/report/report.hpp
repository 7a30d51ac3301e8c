// Results as one self-contained HTML page, verdict first. `title` names the problem, and may be empty.
#pragma once

#include "hjb/online/episodes.hpp"
#include "hjb/solve.hpp"

namespace hjb {

/// For a solution that passed or was refused. Its runs are on the verdict's models.
std::string report_html(const Solution& solution, std::string_view title = "");

/// For a fit alone.
std::string report_html(const Identification& identification, std::string_view title = "");

/// For simulated runs of the online learner on `problem`, one for each method.
std::string report_html(const Problem& problem, const std::vector<online::Summary>& runs, std::string_view title = "");

/// For a Refusal that came before there was any controller.
std::string refusal_html(const std::string& cause, std::string_view title = "");

}  // namespace hjb
