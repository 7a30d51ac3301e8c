#include "bench/results.hpp"

#include <nlohmann/json.hpp>

#include "hjb/base/json.hpp"
#include "hjb/base/text.hpp"
#include "hjb/report/chart.hpp"

namespace hjb::bench {
namespace {

constexpr const char* kLine = "{:>11} {:<8} {:>9} {:>9} {:>9} {:>10} {:>10} {:>5} {:>10} {:>8} {:>9} {:>8} {:>10}\n";

struct Comparison {
  double speedup = Measurement::kNone, difference = Measurement::kNone;
};

/// With the first back end at the same size.
Comparison compare(const Results& results, const Measurement& measured) {
  const Measurement& first = *std::ranges::find(results, measured.samples, &Measurement::samples);
  if (&first == &measured) return {};
  return {first.iteration_ms / measured.iteration_ms, (measured.answer - first.answer).norm() / first.answer.norm()};
}

double samples_per_second(const Measurement& measured) { return 1e3 * measured.samples / measured.iteration_ms; }

Json to_json(const Results& results, const Measurement& m) {
  const auto [speedup, difference] = compare(results, m);
  return {{"workload", m.workload},
          {"backend", m.backend},
          {"hardware", m.hardware},
          {"samples", m.samples},
          {"unknowns", m.unknowns},
          {"startup_ms", m.startup_ms},
          {"compile_ms", m.compile_ms},
          {"sampling_ms", m.sampling_ms},
          {"streamed", m.streamed},
          {"assembly_ms", m.assembly_ms},
          {"linear_solve_ms", m.linear_solve_ms},
          {"iteration_ms", m.iteration_ms},
          {"solve_ms", m.solve_ms},
          {"iterations", m.iterations},
          {"samples_per_second", samples_per_second(m)},
          {"tflops", m.tflops},
          {"peak_bytes", m.peak_bytes},
          {"speedup", speedup},
          {"difference", difference},
          {"linear_gain", json_list(m.linear_gain)}};
}

std::string figure(double value) {
  return std::isnan(value) ? "-" : value >= 1e3 && value < 1e7 ? text("{:.0f}", value) : text("{:.3g}", value);
}

}  // namespace

std::string table_heading() {
  return text(kLine, "samples", "back end", "sampling", "assembly", "factoring", "iteration", "solve", "its",
              "samples/s", "TFLOP/s", "peak", "speed-up", "difference");
}

std::string table_line(const Results& results) {
  const Measurement& m = results.back();
  const auto [speedup, difference] = compare(results, m);
  return text(kLine, m.samples, m.backend, m.streamed ? "streamed" : figure(m.sampling_ms), figure(m.assembly_ms),
              figure(m.linear_solve_ms), figure(m.iteration_ms), figure(m.solve_ms), m.iterations,
              text("{:.3g}", samples_per_second(m)), figure(m.tflops), bytes_in_words(m.peak_bytes), figure(speedup),
              figure(difference));
}

std::string results_json(const Results& results) {
  Json list = Json::array();
  for (const Measurement& measured : results) list.push_back(to_json(results, measured));
  return json_text(list);
}

std::string results_csv(const Results& results) {
  std::string csv;
  for (const Measurement& measured : results) {
    const Json row = to_json(results, measured);
    std::vector<std::string> names, cells;
    for (const auto& [name, value] : row.items()) {
      const std::string cell = value.dump();
      names.push_back(name);
      cells.push_back(cell == "null" ? "" : value.is_array() ? '"' + cell + '"' : cell);
    }
    csv += (csv.empty() ? join(names, ",") + '\n' : "") + join(cells, ",") + '\n';
  }
  return csv;
}

std::string results_svg(const Results& results) {
  Chart chart{results.front().workload, {"samples M", true}, {"milliseconds", true}};
  std::map<std::string, std::vector<double>> points;  // x and y by turns
  for (const Measurement& m : results)
    for (const auto& [phase, time] : {std::pair("iteration", m.iteration_ms), {"solve", m.solve_ms}})
      if (!std::isnan(time)) {
        std::vector<double>& curve = points[text("{}, {}", m.backend, phase)];
        curve.insert(curve.end(), {static_cast<double>(m.samples), time});
      }
  for (const auto& [name, values] : points) {
    const Matrix xy = Matrix::Map(values.data(), 2, std::ssize(values) / 2).transpose();
    chart.curves.push_back({name, xy.col(0), xy.col(1), Mark::line_and_points});
  }
  return svg(chart);
}

}  // namespace hjb::bench
