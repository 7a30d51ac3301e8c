// Measurements as a table, JSON, CSV and a chart.
#pragma once

#include "bench/workloads.hpp"

namespace hjb::bench {

/// Sizes in order; within a size, the back end that others are compared with comes first.
using Results = std::vector<Measurement>;

std::string table_heading();
/// The line of the last measurement.
std::string table_line(const Results& results);

std::string results_json(const Results& results);
std::string results_csv(const Results& results);
/// Time against the number of samples.
std::string results_svg(const Results& results);

}  // namespace hjb::bench
