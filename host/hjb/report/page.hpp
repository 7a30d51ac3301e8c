// The layout of a report, and the charts that all reports share. Every string given here is shown as plain text.
#pragma once

#include "hjb/report/chart.hpp"
#include "hjb/report/summary.hpp"

namespace hjb::report {

enum class Tone { good, warning, bad };

/// Of a chart: a third of the page, or a whole row for a long record.
enum class Width { third, row };

/// A headline number.
struct Figure {
  std::string value, meaning;
};

class Page {
 public:
  Page(std::string_view title, Tone tone, std::string_view verdict, const std::vector<std::string>& reasons);

  void add_figures(const std::vector<Figure>& figures);
  void add_sections(const std::vector<Section>& sections);
  /// The first row is the header.
  void add_table(const std::vector<std::vector<std::string>>& rows);
  void add_heading(std::string_view heading, std::string_view caption);
  /// Sets their size, and leaves out the last if there are very many.
  void add_charts(std::vector<Chart> charts, Width width = Width::third);

  std::string html() const;

 private:
  std::string title_, body_;
};

/// A line for each of the columns that are largest on average, as many as there are colours.
Chart largest_columns(std::string title, const Axis& x_axis, const Vector& x, const Matrix& columns,
                      const std::vector<std::string>& names);

inline Axis counter(std::string label) { return {.label = std::move(label), .whole = true}; }

/// 1, 2, ..., count.
inline Vector counting(Index count) { return Vector::LinSpaced(count, 1, count); }

}  // namespace hjb::report
