#include "hjb/logs/clocks.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"
#include "hjb/logs/headings.hpp"
#include "hjb/logs/signal.hpp"
#include "hjb/logs/units.hpp"

namespace hjb::logs {
namespace {

constexpr double kDay = 86'400;
constexpr double kHour = 3600;

[[noreturn]] void fail(const Table& table, std::string_view cause) {
  throw InputError(text("{}: column '{}' {}", table.name, printable(table.time.heading), cause));
}

[[noreturn]] void fail_as_unclear(const Table& table, std::string_view cause, const char* option = "--time-unit") {
  throw UnclearClock(text("{}: column '{}' {}", table.name, printable(table.time.heading), cause), option);
}

// ---- Dates. ----

bool has_dates_in(const Clock& clock, size_t order) {
  return std::ranges::all_of(clock.days, [&](const Clock::Day& day) { return day.date[order].has_value(); });
}

std::vector<double> with_dates(const Clock& clock, size_t order) {
  std::vector<double> time = clock.values;
  for (size_t k = 0; k < clock.days.size(); ++k) {
    const size_t end = k + 1 < clock.days.size() ? clock.days[k + 1].first_row : time.size();
    const double offset = kDay * (*clock.days[k].date[order] - *clock.days[0].date[order]);
    for (size_t row = clock.days[k].first_row; row < end; ++row) time[row] += offset;
  }
  return time;
}

/// How often time goes back, and how often it leaps, at a change of date.
std::pair<size_t, size_t> count_breaks(const std::vector<Table>& tables, size_t order) {
  std::pair<size_t, size_t> breaks;
  for (const Table& table : tables) {
    if (table.time.days.size() < 2) continue;
    const std::vector<double> time = with_dates(table.time, order);
    const double step = median_step(time);
    for (const Clock::Day& day : std::span(table.time.days).subspan(1)) {
      const double change = time[day.first_row] - time[day.first_row - 1];
      breaks.first += change < 0;
      breaks.second += change > kGap * step;
    }
  }
  return breaks;
}

/// The order that makes every stamp a date, and under which time runs on most evenly.
size_t settle_date_order(const std::vector<Table>& tables, const std::string& asked) {
  std::vector<size_t> orders;
  for (size_t order = 0; order < kDateOrders.size(); ++order)
    if (asked.empty() || asked == kDateOrders[order]) orders.push_back(order);
  for (const Table& table : tables) {
    std::erase_if(orders, [&](size_t order) { return !has_dates_in(table.time, order); });
    if (!orders.empty()) continue;
    fail(table, asked.empty() ? "has dates that fit no one order of day and month: write them as ISO 8601"
                              : text("has dates that do not fit date_order = \"{}\"", asked));
  }
  const auto agree = [&](const Table& table, size_t a, size_t b) {
    const auto is_same = [&](const Clock::Day& day) { return day.date[a] == day.date[b]; };
    return table.time.days.size() < 2 || std::ranges::all_of(table.time.days, is_same);
  };
  size_t best = orders[0];
  const Table* undecided = nullptr;
  for (const size_t order : orders) {
    const auto differing =
        std::ranges::find_if_not(tables, [&](const Table& table) { return agree(table, order, best); });
    if (differing == tables.end()) continue;
    const auto comparison = count_breaks(tables, order) <=> count_breaks(tables, best);
    if (std::is_lt(comparison)) best = order;
    if (std::is_lteq(comparison)) undecided = std::is_eq(comparison) ? &*differing : nullptr;
  }
  if (undecided)
    fail_as_unclear(
        *undecided,
        R"(has dates whose day and month could be either way round: under [log], set date_order to "dmy", "mdy" or "ymd")",
        "--date-order");
  return best;
}

// ---- Stamps that start again. ----

/// Whether the clock passes the end of a cycle of this length between a row and the one before.
bool passes_end_of_cycle(const Clock& clock, size_t row, double cycle) {
  return clock.values[row - 1] - clock.values[row] > 0.9 * cycle && clock.origin + clock.values[row - 1] < cycle;
}

void unroll(Clock& clock) {
  double offset = 0;
  std::vector<double> time = clock.values;
  for (size_t row = 1; row < time.size(); ++row) {
    if (passes_end_of_cycle(clock, row, clock.cycle)) offset += clock.cycle;
    time[row] += offset;
  }
  clock.values = std::move(time);
}

/// A stamp such as 12:30 counts minutes or seconds. Where it starts again tells which.
std::string unit_of_sixtieths(const Table& table, const LogFormat& format) {
  const Clock& clock = table.time;
  const std::string stated = lower_case(clock.unit + clock.heading);
  if (clock.unit == "s" || stated.find("m:ss") != std::string::npos) return "s";
  if (stated.find("h:mm") != std::string::npos) return "min";
  if (format.time_unit == "s" || format.time_unit == "min") return *format.time_unit;
  for (size_t row = 1; row < clock.values.size(); ++row) {
    if (passes_end_of_cycle(clock, row, kDay / 60)) return "min";
    if (passes_end_of_cycle(clock, row, kHour)) return "s";
  }
  fail_as_unclear(
      table,
      R"(has stamps such as 12:30: under [log], set time_unit to "min" if they are hours and minutes, or to "s" if they are minutes and seconds)");
}

// ---- Units. ----

/// Loggers that count whole numbers mostly count milliseconds or less, so seconds are never assumed in silence.
void check_whole_numbers(Table& table, const Request& request) {
  constexpr double kLongestStepInSeconds = 1000;
  const Clock& clock = table.time;
  const auto is_whole = [](auto value) { return value == std::floor(value); };
  if (clock.values.size() < 2 || !is_whole(clock.origin) || !std::ranges::all_of(clock.values, is_whole)) return;
  double step = kInfinity;  // of the fastest state, since inputs may be logged only when they change
  for (size_t k = 0; k < table.signals.size(); ++k)
    if (const Column& column = table.signals[k]; !request.signals[k].is_held && column.values.size() > 1)
      step = std::min(step, median_step(times_of(column, clock.values)));
  if (std::isfinite(step) && step >= kLongestStepInSeconds)
    fail_as_unclear(
        table,
        text(R"(counts in steps of {:.0f} and states no unit: under [log], set time_unit to "ns", "us", "ms" or "s")",
             step));
  table.notes.push_back(
      text("'{}' counts in whole numbers, taken as seconds; if they are not, set time_unit under [log]",
           printable(clock.heading)));
}

/// The unit that the file states, to which a problem that leaves time in seconds gives way.
std::string unit_of(Table& table, const Request& request) {
  constexpr double kLatestEpochSecond = 1e11;
  const std::optional<std::string>& asked = request.format.time_unit;
  const std::string stated = stated_time_unit(table.time);
  if (!asked && states_other_time_unit(table.time))
    fail(table,
         text("is in {}, not seconds: convert it, or give the `period` under [log]", printable(table.time.unit)));
  if (!stated.empty() && asked.value_or("s") != stated) {
    if (asked.value_or("s") != "s")
      fail(table, text("is in {}, but the problem has time_unit = \"{}\": correct one of them", stated, *asked));
    table.notes.push_back(text("time is in {}, as the file says", stated));
  }
  std::string unit = stated.empty() ? asked.value_or("s") : stated;
  if (const auto first = static_cast<double>(table.time.origin); first * kSecondsPerUnit.at(unit) > kLatestEpochSecond)
    fail_as_unclear(
        table,
        text(R"(starts at {:.4g}, which is too large to be in {}: under [log], set time_unit to "ms", "us" or "ns")",
             first, unit));
  if (!asked && stated.empty()) check_whole_numbers(table, request);
  return unit;
}

void convert_stamps(Table& table, const Request& request, size_t date_order) {
  Clock& clock = table.time;
  const std::string unit = clock.is_sixtieths ? unit_of_sixtieths(table, request.format) : unit_of(table, request);
  if (const double seconds = kSecondsPerUnit.at(unit); seconds != 1) {
    for (double& value : clock.values) value *= seconds;
    clock.origin *= seconds;
  }
  if (clock.is_sixtieths) clock.cycle = std::max(clock.cycle, unit == "s" ? kHour : kDay);
  if (!clock.days.empty()) {
    clock.values = with_dates(clock, date_order);
    clock.origin += kDay * *clock.days[0].date[date_order];
  } else if (clock.cycle > 0) {
    unroll(clock);
  }
}

}  // namespace

void convert_to_seconds(std::vector<Table>& tables, const Request& request) {
  const size_t date_order = settle_date_order(tables, request.format.date_order);
  for (Table& table : tables) {
    if (request.has_clock()) {
      convert_stamps(table, request, date_order);
    } else {
      table.time.values.resize(table.rows);
      for (size_t row = 0; row < table.rows; ++row) table.time.values[row] = row * *request.format.period;
    }
  }
}

std::vector<double> times_of(const Column& column, const std::vector<double>& clock) {
  std::vector<double> time(column.values.size());
  for (size_t k = 0; k < time.size(); ++k) time[k] = clock[column.row_of(k)];
  return time;
}

}  // namespace hjb::logs
