// The reports of `solve`, `check` and `fit`.
#include "hjb/base/text.hpp"
#include "hjb/report/report.hpp"
#include "hjb/report/sections.hpp"

namespace hjb {
namespace {

using namespace report;

std::vector<Figure> headline_figures(const Solution& solution) {
  const Verdict& verdict = solution.verdict;
  std::vector<Figure> figures{{text("{:.1f}%", 100 * verdict.settled),
                               text("of initial states settle (LQR: {:.1f}%)", 100 * verdict.lqr_settled)}};
  if (verdict.lqr_settled > 0)
    figures.push_back({text("{:.1f}%", 100 * verdict.cost_ratio), "of LQR's cost, where both settle"});
  if (const double phase = std::ranges::min(verdict.margins, {}, &Margins::phase).phase; std::isfinite(phase))
    figures.push_back({text("{:.0f} degrees", phase), "of phase margin"});
  if (!solution.chosen.empty()) figures.push_back({solution.chosen, "was chosen"});
  return figures;
}

/// A refusal has no headline figures: they could look good on a model that is not to be believed.
Page page_with_verdict(const Solution& solution, std::string_view title) {
  const Verdict& verdict = solution.verdict;
  Page page =
      verdict.passed() ? Page(title, Tone::good, "Passed", {}) : Page(title, Tone::bad, "Refused", {verdict.refusal()});
  if (verdict.passed()) page.add_figures(headline_figures(solution));
  std::vector<Section> sections = summary_sections(solution);
  sections.erase(sections.begin());  // the verdict
  sections.push_back({"time", {text("{:.2f} s on {}", solution.seconds, solution.hardware)}});
  page.add_sections(sections);
  return page;
}

}  // namespace

std::string report_html(const Solution& solution, std::string_view title) {
  Page page = page_with_verdict(solution, title);
  if (solution.identification) add_free_run(page, *solution.identification);
  add_step_responses(page, solution);
  add_frequency_response(page, solution);
  add_failures(page, solution);
  add_closed_loop(page, solution);
  add_convergence(page, solution);
  add_slices(page, solution);
  if (solution.identification) add_coverage(page, *solution.identification);
  return page.html();
}

std::string report_html(const Identification& identification, std::string_view title) {
  Page page(title, Tone::good, "Fitted", {});
  page.add_sections(summary_sections(identification));
  add_free_run(page, identification);
  add_coverage(page, identification);
  return page.html();
}

}  // namespace hjb
