#include "hjb/online/step_timing.hpp"

#include <chrono>

#include "hjb/online/simulator.hpp"

namespace hjb::online {

StepTiming time_steps(const Problem& problem, const Vector& start, Method method, Index steps) {
  using Clock = std::chrono::steady_clock;
  check_start(problem, start);
  Learner learner(problem, {method, {}, start});
  std::vector<double> times(std::max<Index>(steps, 1));
  const Simulator at_start(learner.task(), start);
  Simulator plant = at_start;
  for (double elapsed = 0; double& time : times) {
    const auto before = Clock::now();
    const std::span<const double> u = learner.step(plant.state());
    time = std::chrono::duration<double, std::micro>(Clock::now() - before).count();
    plant.advance(u);
    if (elapsed += problem.online.step; elapsed >= problem.online.duration) {
      plant = at_start, elapsed = 0;
      learner.restart();
    }
  }
  std::ranges::sort(times);
  return {std::ssize(times), times[times.size() / 2], times[times.size() * 999 / 1000]};
}

}  // namespace hjb::online
