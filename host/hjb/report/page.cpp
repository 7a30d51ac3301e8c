#include "hjb/report/page.hpp"

#include <numeric>

#include "hjb/base/text.hpp"
#include "hjb/base/version.hpp"
#include "hjb/report/report.hpp"

namespace hjb::report {
namespace {

constexpr int kChartWidth = 360, kChartHeight = 240, kChartsInRow = 3;
constexpr size_t kMostCharts = 36;  // under one heading

constexpr auto kStyle = R"css(
* { box-sizing: border-box; print-color-adjust: exact; }
body { max-width: 1128px; margin: 0 auto; padding: 20px 24px; background: #fff; color: #1f2933;
       font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere; }
header { padding: 14px 20px; border-left: 6px solid var(--tone); border-radius: 6px; background: var(--tint); }
.good { --tone: #1b7a4b; --tint: #ebf7f0; }
.warning { --tone: #a15c00; --tint: #fdf4e3; }
.bad { --tone: #c62828; --tint: #fdeeee; }
h1 { margin: 0; color: var(--tone); font-size: 26px; }
header p { margin: 4px 0 0; }
small, dt, th, footer, .caption, .figures span { color: #52606d; }
h2 { margin: 28px 0 2px; padding-top: 14px; border-top: 1px solid #d9dee3; font-size: 19px; }
.caption { margin: 0 0 10px; }
h2, .caption { break-after: avoid; break-inside: avoid; }
.figures { display: flex; flex-wrap: wrap; gap: 10px 48px; margin: 18px 0; }
.figures b { display: block; font-size: 22px; font-weight: 600; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 6px 20px; font-size: 14px; }
dd { margin: 0; }
dd.actors, dd.gain { font: 13px/1.55 ui-monospace, monospace; white-space: pre-wrap; }
table { margin: 18px 0; border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { padding: 4px 0 4px min(28px, 2vw); border-bottom: 1px solid #e4e8ec; text-align: right; overflow-wrap: normal; }
th { font-weight: 500; }
tr > :first-child { padding-left: 0; text-align: left; }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(300px, 100%), 1fr)); gap: 8px 0; }
.charts.wide { display: block; }
.charts > svg { width: 100%; height: auto; break-inside: avoid; }
footer { margin-top: 28px; font-size: 13px; }
@media (max-width: 520px) { body { padding: 12px; } dl { display: block; } dt { margin-top: 8px; } }
@media print { body { padding: 0; zoom: 0.72; } .charts { grid-template-columns: repeat(3, 1fr); } }
)css";

std::string element(std::string_view tag, std::string_view words) {
  return text("<{0}>{1}</{0}>", tag, escaped(words));
}

std::string elements(std::string_view tag, const std::vector<std::string>& lines) {
  std::string html;
  for (const std::string& line : lines) html += element(tag, line);
  return html;
}

std::string caption(std::string_view words) { return text("<p class=\"caption\">{}</p>\n", escaped(words)); }

}  // namespace

Page::Page(std::string_view title, Tone tone, std::string_view verdict, const std::vector<std::string>& reasons)
    : title_(title.empty() ? "hjb report" : text("hjb report: {}", title)) {
  constexpr const char* kTones[]{"good", "warning", "bad"};
  body_ = text("<header class=\"{}\">{}{}{}</header>\n", kTones[static_cast<int>(tone)], element("small", title_),
               element("h1", verdict), elements("p", reasons));
}

void Page::add_figures(const std::vector<Figure>& figures) {
  body_ += R"(<div class="figures">)";
  for (const auto& [value, meaning] : figures)
    body_ += text("<div>{}{}</div>", element("b", value), element("span", meaning));
  body_ += "</div>\n";
}

void Page::add_sections(const std::vector<Section>& sections) {
  body_ += "<dl>";
  for (const auto& [heading, lines] : sections)
    body_ += text("<dt>{0}</dt><dd class=\"{0}\">{1}</dd>\n", escaped(heading), elements("div", lines));
  body_ += "</dl>\n";
}

void Page::add_table(const std::vector<std::vector<std::string>>& rows) {
  body_ += "<table>";
  for (const auto& row : rows) body_ += text("<tr>{}</tr>\n", elements(&row == rows.data() ? "th" : "td", row));
  body_ += "</table>\n";
}

void Page::add_heading(std::string_view heading, std::string_view words) {
  body_ += element("h2", heading) + caption(words);
}

void Page::add_charts(std::vector<Chart> charts, Width width) {
  body_ += width == Width::row ? R"(<div class="charts wide">)" : R"(<div class="charts">)";
  for (Chart& chart : std::span(charts).first(std::min(charts.size(), kMostCharts))) {
    chart.width = kChartWidth * (width == Width::row ? kChartsInRow : 1);
    chart.height = kChartHeight;
    body_ += svg(chart);
  }
  body_ += "</div>\n";
  if (charts.size() > kMostCharts) body_ += caption(text("These are the first {} of {}.", kMostCharts, charts.size()));
}

std::string Page::html() const {
  return text(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
{}<style>{}</style></head><body>
{}<footer>Made by hjb {}</footer></body></html>
)",
              element("title", title_), kStyle, body_, kVersion);
}

Chart largest_columns(std::string title, const Axis& x_axis, const Vector& x, const Matrix& columns,
                      const std::vector<std::string>& names) {
  std::vector<Index> shown(columns.cols());
  std::iota(shown.begin(), shown.end(), 0);
  if (columns.cols() > kPaletteSize) {
    const Vector sizes = columns.cwiseAbs().colwise().sum();
    std::ranges::stable_sort(shown, {}, [&](Index k) { return -std::fmax(0, sizes[k]); });
    shown.resize(kPaletteSize);
    title += text(" ({} of {})", shown.size(), columns.cols());
  }
  Chart chart{std::move(title), x_axis, {}};
  for (const Index k : shown) chart.curves.push_back({names[k], x, columns.col(k)});
  return chart;
}

}  // namespace hjb::report

std::string hjb::refusal_html(const std::string& cause, std::string_view title) {
  return report::Page(title, report::Tone::bad, "Refused", {cause}).html();
}
