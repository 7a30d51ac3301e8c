#include "hjb/online/step_timing.hpp"

#include <chrono>

#include "hjb/online/simulated_plant.hpp"

namespace hjb::online {

StepTiming time_steps(const Problem& problem, const Vector& start, Method method, Index steps) {
  using Clock = std::chrono::steady_clock;
  check_initial_state(problem, start);
  Learner learner(problem, {method, {}, start});
  std::vector<double> times(std::max<Index>(steps, 1));
  SimulatedPlant plant(learner, start);
  for (double elapsed = 0; double& time : times) {
    const std::span<const double> x = plant.readings();
    const auto before = Clock::now();
    const std::span<const double> u = learner.step(x);
    time = std::chrono::duration<double, std::micro>(Clock::now() - before).count();
    plant.advance(u);
    elapsed += problem.online.step;
    if (elapsed >= problem.online.duration) {
      plant.start(start);
      elapsed = 0;
      learner.restart();
    }
  }
  std::ranges::sort(times);
  return {std::ssize(times), times[times.size() / 2], times[times.size() * 999 / 1000]};
}

}  // namespace hjb::online
