#include "hjb/logs/angles.hpp"

#include <complex>
#include <numbers>
#include <utility>

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"
#include "hjb/logs/headings.hpp"

namespace hjb::logs {
namespace {

constexpr double kPi = std::numbers::pi, kDegree = kPi / 180;

double wrapped(double angle) { return std::abs(angle) <= kPi ? angle : std::remainder(angle, 2 * kPi); }

/// What tells degrees from radians. Size alone does not: an angle in radians may be unwrapped, or whole turns away.
struct Motion {
  double low = kInfinity, high = -kInfinity, mean = 0;
  double wide_steps = 0;  // the share of steps above a radian, modulo a turn
  bool wraps_at_turn = false, wraps_at_360 = false;
  int swings = 0;  // the most, in any run, from half a turn above the run's mean to half a turn below, or back
  /// From 0 to 1: how much the speed depends on the angle modulo a turn, as it does under gravity.
  double periodicity = 0;

  Motion(const std::vector<double>& angle, const std::vector<Run>& runs) {
    std::complex<double> phase;
    double weights = 0;
    for (const Run& run : runs) {
      const auto x = Vector::Map(&angle[run.first], run.count);
      const double middle = x.mean();
      low = std::min(low, x.minCoeff()), high = std::max(high, x.maxCoeff());
      mean += x.sum() / angle.size();
      int side = 0, crossings = 0;
      for (Index k = 1; k < run.count; ++k) {
        const double jump = x[k] - x[k - 1], step = wrapped(jump);
        wide_steps += (std::abs(step) > 1) / static_cast<double>(angle.size());
        wraps_at_turn |= std::abs(std::abs(jump) - 2 * kPi) < 0.5;
        wraps_at_360 |= std::abs(std::abs(jump) - 350) <= 10 && std::max(std::abs(x[k]), std::abs(x[k - 1])) <= 360;
        phase += std::polar(step * step, x[k] - step / 2), weights += step * step;
        if (const int now = (x[k] > middle + kPi) - (x[k] < middle - kPi); now != 0)
          crossings += now == -std::exchange(side, now);
      }
      swings = std::max(swings, crossings);
    }
    periodicity = weights > 0 ? std::abs(phase) / weights : 1;
  }
};

/// Whether the logs fill the state's range if they are in degrees, and mostly miss it if they are in radians.
bool fits_range_as_degrees(const State& state, const std::vector<double>& angle, const Motion& motion) {
  if (!state.range) return false;
  const auto share_inside = [&](double unit) {
    const auto inside = [&](double x) {
      return state.range->contains(state.setpoint + wrapped(x * unit - state.setpoint));
    };
    return std::ranges::count_if(angle, inside) / static_cast<double>(angle.size());
  };
  return 3 * (motion.high - motion.low) * kDegree > state.range->high - state.range->low &&
         share_inside(kDegree) > 0.9 && share_inside(1) < 0.5;
}

/// Why the numbers are degrees; empty if they may be radians.
std::string sign_of_degrees(const State& state, const std::vector<double>& angle, const std::vector<Run>& runs) {
  const Motion motion(angle, runs);
  const double span = motion.high - motion.low;
  const bool is_radians = motion.periodicity > 0.1 || std::max(-motion.low, motion.high) > 720;
  if (motion.wraps_at_360) return "it jumps by 360";
  if (span > 2.1 * kPi && motion.wide_steps > 0.1) return "it often moves by more than 1 from one row to the next";
  if (std::abs(state.setpoint) > 1 && std::abs(motion.mean * kDegree - state.setpoint) < 0.2 &&
      std::abs(wrapped(motion.mean - state.setpoint)) > 0.2 && (span < 2 * kPi || !is_radians))
    return text("it stays near {:.4g}, the set point in degrees", state.setpoint / kDegree);
  if (motion.swings >= 4 && !is_radians) return text("it swings between {:.3g} and {:.3g}", motion.low, motion.high);
  if (span > 2.1 * kPi && (!is_radians || (span < 4 * kPi && !motion.wraps_at_turn && motion.swings >= 4)) &&
      fits_range_as_degrees(state, angle, motion))
    return text("from {:.3g} to {:.3g}, it fits the state's range only as degrees", motion.low, motion.high);
  return "";
}

bool is_near(double value, double target) { return std::abs(value / target - 1) < 0.01; }

void check_stated_unit(const State& state, const Column& column, const std::string& place) {
  static const std::map<AngleUnit, std::pair<const char*, const char*>> mends{
      {AngleUnit::degrees, {"degrees", "pi/180"}},
      {AngleUnit::turns, {"turns", "2*pi"}},
      {AngleUnit::turns_per_minute, {"turns a minute", "pi/30"}}};
  const AngleUnit unit = stated_angle_unit(column);
  if (unit == AngleUnit::radians && is_near(std::abs(state.scale), kDegree))
    throw InputError(text("{} is in radians already: remove the `scale` of '{}'", place, state.name));
  if (const auto mend = mends.find(unit); mend != mends.end() && std::abs(state.scale) == 1)
    throw InputError(text("{} is in {}, but angles are in radians: give '{}' scale = \"{}\"", place, mend->second.first,
                          state.name, mend->second.second));
}

}  // namespace

RateFit fit_rate(const Table& table, const std::vector<Run>& runs, int signal, int rate, bool is_angle) {
  const std::vector<double>&t = table.time.values, &x = table.signals[signal].values, &v = table.signals[rate].values;
  constexpr Index kStretch = 8;  // rows, over which noise averages out
  double xx = 0, xv = 0, vv = 0;
  for (const Run& run : runs) {
    for (Index first = run.first + 1, end = run.first + run.count; first < end; first += kStretch) {
      double change = 0, integral = 0;
      for (Index k = first; k < std::min(first + kStretch, end); ++k) {
        change += is_angle ? wrapped(x[k] - x[k - 1]) : x[k] - x[k - 1];
        integral += (v[k] + v[k - 1]) / 2 * (t[k] - t[k - 1]);
      }
      xx += change * change, xv += change * integral, vv += integral * integral;
    }
  }
  return xx > 0 && vv > 0 ? RateFit{xv / vv, xv / std::sqrt(xx) / std::sqrt(vv)} : RateFit();
}

void require_radians(const Problem& problem, const Table& table, const std::vector<Run>& runs) {
  const auto place = [&](int i) { return text("{}: column '{}'", table.name, printable(table.signals[i].heading)); };
  for (int i = 0; i < problem.state_count(); ++i) {
    const State& state = problem.states[i];
    const Column& column = table.signals[i];
    if (!state.angle || !column.is_present()) continue;
    check_stated_unit(state, column, place(i));
    if (std::abs(state.scale) != 1 || stated_angle_unit(column) == AngleUnit::radians || runs.empty()) continue;
    if (const std::string sign = sign_of_degrees(state, column.values, runs); !sign.empty())
      throw InputError(
          text("{} seems to be in degrees: {}. Angles are in radians, so give '{}' scale = \"pi/180\". If "
               "it is in radians, add [rad] to its heading",
               place(i), sign, state.name));
  }
  for (int i = 0; i < problem.state_count(); ++i) {
    const State& rate = problem.states[i];
    const int base = problem.find_state(rate.rate_of);
    if (base < 0 || !problem.states[base].angle || !table.signals[i].is_present()) continue;
    check_stated_unit(rate, table.signals[i], place(i));
    if (!table.signals[base].is_present()) continue;
    const RateFit fit = fit_rate(table, runs, base, i, true);
    for (const auto& [culprit, factor] : {std::pair(i, fit.slope / kDegree), {base, fit.slope * kDegree}})
      if (fit.correlation > 0.7 && factor > 0.7 && factor < 1.3)
        throw InputError(
            text("{} seems to be in degrees: it is about 57 times too large for '{}' to be the rate of "
                 "'{}'. Give '{}' scale = \"pi/180\"",
                 place(culprit), rate.name, rate.rate_of, problem.states[culprit].name));
  }
}

}  // namespace hjb::logs
