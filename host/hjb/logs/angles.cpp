#include "hjb/logs/angles.hpp"

#include <complex>
#include <numbers>
#include <utility>

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"
#include "hjb/logs/headings.hpp"
#include "hjb/logs/units.hpp"

namespace hjb::logs {
namespace {

constexpr double kPi = std::numbers::pi, kDegree = kPi / 180;

double wrapped(double angle) { return std::abs(angle) <= kPi ? angle : std::remainder(angle, 2 * kPi); }

/// What tells degrees from radians. Size alone does not: an angle in radians may be unwrapped, or whole turns away.
struct Motion {
  double readings = 0;
  double low = kInfinity, high = -kInfinity, mean = 0;
  double wide_steps = 0;  // the share of steps above a radian, modulo a turn
  bool wraps_at_turn = false, wraps_at_360 = false;
  int swings = 0;  // the most, in any run, from half a turn above the run's mean to half a turn below, or back
  /// From 0 to 1: how much the speed depends on the angle modulo a turn, as it does under gravity.
  double periodicity = 0;

  explicit Motion(const std::vector<Signal>& angle) {
    std::complex<double> phase;
    double weights = 0;
    for (const Signal& part : angle) readings += static_cast<double>(part.size());
    for (const Signal& part : angle) {
      if (part.size() == 0) continue;
      const auto x = Vector::Map(part.values.data(), std::ssize(part.values));
      const double middle = x.mean();
      low = std::min(low, x.minCoeff());
      high = std::max(high, x.maxCoeff());
      mean += x.sum() / readings;
      int side = 0, crossings = 0;
      for (Index k = 1; k < x.size(); ++k) {
        const double jump = x[k] - x[k - 1], step = wrapped(jump);
        wide_steps += (std::abs(step) > 1) / readings;
        wraps_at_turn |= std::abs(std::abs(jump) - 2 * kPi) < 0.5;
        wraps_at_360 |= std::abs(std::abs(jump) - 350) <= 10 && std::max(std::abs(x[k]), std::abs(x[k - 1])) <= 360;
        phase += std::polar(step * step, x[k] - step / 2);
        weights += step * step;
        if (const int now = (x[k] > middle + kPi) - (x[k] < middle - kPi); now != 0)
          crossings += now == -std::exchange(side, now);
      }
      swings = std::max(swings, crossings);
    }
    periodicity = weights > 0 ? std::abs(phase) / weights : 1;
  }
};

/// Whether the logs fill the state's range if they are in degrees, and mostly miss it if they are in radians.
bool fits_range_as_degrees(const State& state, const std::vector<Signal>& angle, const Motion& motion) {
  if (!state.range) return false;
  const auto share_inside = [&](double unit) {
    const auto inside = [&](double x) {
      return state.range->contains(state.setpoint + wrapped(x * unit - state.setpoint));
    };
    double count = 0;
    for (const Signal& part : angle) count += static_cast<double>(std::ranges::count_if(part.values, inside));
    return count / motion.readings;
  };
  return 3 * (motion.high - motion.low) * kDegree > state.range->high - state.range->low &&
         share_inside(kDegree) > 0.9 && share_inside(1) < 0.5;
}

/// Why the numbers are degrees; empty if they may be radians.
std::string sign_of_degrees(const State& state, const std::vector<Signal>& angle) {
  const Motion motion(angle);
  if (motion.readings == 0) return "";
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

void check_stated_unit(const State& state, const Label& column, const std::string& place) {
  static const std::map<AngleUnit, std::pair<const char*, const char*>> remedies{
      {AngleUnit::degrees, {"degrees", "pi/180"}},
      {AngleUnit::turns, {"turns", "2*pi"}},
      {AngleUnit::turns_per_minute, {"turns a minute", "pi/30"}}};
  const AngleUnit unit = stated_angle_unit(column);
  if (unit == AngleUnit::radians && is_near(std::abs(state.scale), kDegree))
    throw InputError(text("{} is in radians already: remove the `scale` of '{}'", place, state.name));
  if (const auto remedy = remedies.find(unit); remedy != remedies.end() && std::abs(state.scale) == 1)
    throw InputError(text("{} is in {}, but angles are in radians: give '{}' scale = \"{}\"", place,
                          remedy->second.first, state.name, remedy->second.second));
}

/// For the runs of one origin.
void check_angles(const Problem& problem, std::span<const Recording> runs) {
  const Origin& origin = *runs.front().origin;
  const auto place = [&](int i) { return text("{}: column '{}'", origin.name, printable(origin.columns[i].heading)); };
  for (int i = 0; i < problem.state_count(); ++i) {
    const State& state = problem.states[i];
    const Label& column = origin.columns[i];
    if (!state.angle || !column.is_present()) continue;
    check_stated_unit(state, column, place(i));
    if (std::abs(state.scale) != 1 || stated_angle_unit(column) == AngleUnit::radians) continue;
    if (const std::string sign = sign_of_degrees(state, signals_of(runs, i)); !sign.empty())
      throw InputError(
          text("{} seems to be in degrees: {}. Angles are in radians, so give '{}' scale = \"pi/180\". If "
               "it is in radians, add [rad] to its heading",
               place(i), sign, state.name));
  }
  for (int i = 0; i < problem.state_count(); ++i) {
    const State& rate = problem.states[i];
    const int base = problem.find_state(rate.rate_of);
    if (base < 0 || !problem.states[base].angle || !origin.columns[i].is_present()) continue;
    check_stated_unit(rate, origin.columns[i], place(i));
    if (!origin.columns[base].is_present()) continue;
    const RateFit fit = fit_rate(runs, base, i, true);
    for (const auto& [culprit, factor] : {std::pair(i, fit.slope / kDegree), {base, fit.slope * kDegree}})
      if (fit.correlation > 0.7 && factor > 0.7 && factor < 1.3)
        throw InputError(
            text("{} seems to be in degrees: it is about 57 times too large for '{}' to be the rate of "
                 "'{}'. Give '{}' scale = \"pi/180\"",
                 place(culprit), rate.name, rate.rate_of, problem.states[culprit].name));
  }
}

}  // namespace

RateFit fit_rate(std::span<const Recording> runs, size_t signal, size_t rate, bool is_angle) {
  constexpr size_t kStretch = 8;  // readings, over which noise averages out
  double xx = 0, xv = 0, vv = 0;
  for (const Recording& run : runs) {
    const std::span<const double> t = run.signals[signal].time;
    const std::span<const double> x = run.signals[signal].values;
    const Signal& v = run.signals[rate];
    size_t next = 0;
    const auto rate_at = [&](double instant) {  // the first reading from then on
      while (next + 1 < v.size() && v.time[next] < instant) ++next;
      return v.values[next];
    };
    for (size_t first = 1; first < x.size() && v.size() > 0; first += kStretch) {
      double change = 0, integral = 0;
      for (size_t k = first; k < std::min(first + kStretch, x.size()); ++k) {
        change += is_angle ? wrapped(x[k] - x[k - 1]) : x[k] - x[k - 1];
        const double before = rate_at(t[k - 1]);
        integral += (before + rate_at(t[k])) / 2 * (t[k] - t[k - 1]);
      }
      xx += change * change;
      xv += change * integral;
      vv += integral * integral;
    }
  }
  return xx > 0 && vv > 0 ? RateFit{xv / vv, xv / std::sqrt(xx) / std::sqrt(vv)} : RateFit();
}

void require_radians(const Problem& problem, const Recordings& runs) {
  for (auto first = runs.begin(); first != runs.end();) {
    const auto end = std::find_if(first, runs.end(), [&](const Recording& run) { return run.origin != first->origin; });
    check_angles(problem, {first, end});
    first = end;
  }
}

}  // namespace hjb::logs
