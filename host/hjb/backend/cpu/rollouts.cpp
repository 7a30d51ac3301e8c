// Rollouts on the CPU. A lane is a run, and takes the next run as soon as its own ends.
#include <algorithm>
#include <numeric>

#include "hjb/backend/cpu/lane_program.hpp"
#include "hjb/backend/cpu/operations.hpp"

namespace hjb::cpu {
namespace {

using Lane = Eigen::Map<Vector, 0, Eigen::InnerStride<kLanes>>;

/// Runs `program` until each of `jobs` is done. `begin(job, inputs)` sets a lane's first inputs, and
/// `advance(job, outputs, inputs)` sets its next ones, or returns false when the job is done.
void run_jobs(const LaneProgram& program, Buffer slots, std::span<const Index> jobs, auto begin, auto advance) {
  constexpr Index kIdle = -1;
  Buffer outputs(program.width() * kLanes);
  std::array<Index, kLanes> job_of;
  job_of.fill(kIdle);
  for (auto next = jobs.begin();;) {
    bool busy = false;
    for (int lane = 0; lane < kLanes; ++lane) {
      Index& job = job_of[lane];
      Lane inputs(slots.data() + lane, program.inputs());
      if (job != kIdle && !advance(job, Lane(outputs.data() + lane, program.width()), inputs)) job = kIdle;
      if (job == kIdle && next != jobs.end()) begin(job = *next++, inputs);
      busy |= job != kIdle;
    }
    if (!busy) return;
    program.run(slots, outputs.data());
  }
}

/// One call of `run`. Threads work on separate groups of its runs.
struct Flying {
  Flying(const Matrix& starts, FlightPlan plan, Index back_width)
      : starts(starts),
        plan(plan),
        n(starts.cols()),
        back_width(back_width),
        history(starts.rows()),
        kept(starts.rows()) {
    flights.ends.resize(starts.rows(), n + 1);
    flights.steps.resize(starts.rows());
  }

  const Matrix& starts;
  FlightPlan plan;
  Index n, back_width;
  Flights flights;
  std::vector<std::vector<double>> history;  // each run's y at every step that is needed
  std::vector<Matrix> kept;                  // each run's kept points, a column a point

  auto y(Index run, Index point) { return Vector::Map(history[run].data() + point * n, n); }

  void forward(const LaneProgram& step, const Buffer& slots, std::span<const Index> runs) {
    const int every = plan.back ? 1 : plan.keep_every;
    const auto record = [&](Index run, const Lane& state) {
      if (every > 0 && flights.steps[run] % every == 0)
        history[run].insert(history[run].end(), state.begin(), state.end());
    };
    const auto begin = [&](Index run, Lane& state) { record(run, state = starts.row(run)); };
    run_jobs(step, slots, runs, begin, [&](Index run, const Lane& next, Lane& state) {
      const bool goes_on = ++flights.steps[run] < plan.max_steps && next[n] == 0;
      record(run, state = next.head(n));
      if (!goes_on) flights.ends.row(run) = next;
      return goes_on;
    });
    if (plan.back) return;
    for (const Index run : runs) kept[run] = Matrix::Map(history[run].data(), n, std::ssize(history[run]) / n);
  }

  void backward(const LaneProgram& last, const Buffer& last_slots, const LaneProgram& step, const Buffer& step_slots,
                std::vector<Index> runs) {
    std::erase_if(runs, [&](Index run) { return flights.ends(run, n) < 0; });
    std::ranges::sort(runs, std::greater(), [&](Index run) { return flights.steps[run]; });
    std::vector<int> point(flights.steps);
    const auto keep = [&](Index run, const Lane& p) {
      if (point[run] % plan.keep_every == 0) kept[run].col(point[run] / plan.keep_every) << y(run, point[run]), p;
    };
    Matrix last_p(back_width, starts.rows());
    run_jobs(
        last, last_slots, runs, [&](Index run, Lane& in) { in = y(run, point[run]); },
        [&](Index run, const Lane& p, Lane&) {
          kept[run].resize(n + back_width, point[run] / plan.keep_every + 1);
          keep(run, p);
          last_p.col(run) = p;
          return false;
        });
    run_jobs(
        step, step_slots, runs, [&](Index run, Lane& in) { in << y(run, --point[run]), last_p.col(run); },
        [&](Index run, const Lane& p, Lane& in) {
          keep(run, p);
          if (point[run] == 0) return false;
          in.head(n) = y(run, --point[run]), in.tail(back_width) = p;
          return true;
        });
  }

  Flights finish() {
    flights.offsets = {0};
    for (const Matrix& points : kept) flights.offsets.push_back(flights.offsets.back() + points.cols());
    flights.path.resize(flights.offsets.back(), n + back_width);
    for (size_t run = 0; run < kept.size(); ++run)
      if (kept[run].size() > 0) flights.path.middleRows(flights.offsets[run], kept[run].cols()) = kept[run].transpose();
    return std::move(flights);
  }
};

class CpuRollouts : public Rollouts {
 public:
  CpuRollouts(const Recurrence& recurrence, const Simd& simd, int threads)
      : step_(recurrence.step, simd),
        last_back_(recurrence.last_back, simd),
        step_back_(recurrence.step_back, simd),
        threads_(threads) {}

  Flights run(const Matrix& starts, const Vector& parameters, FlightPlan plan) override {
    plan.back = plan.back && plan.keep_every > 0;
    Flying flying(starts, plan, plan.back ? last_back_.width() : 0);
    const Buffer step = step_.bind(parameters), last_back = last_back_.bind(parameters),
                 step_back = step_back_.bind(parameters);
    // Large groups keep the lanes full, and small ones bound the memory for their histories.
    const Index most =
        std::clamp<Index>(kHistoryBytes / sizeof(double) / plan.max_steps / flying.n, kLanes, 16 * kLanes);
    const Index group = std::clamp<Index>((starts.rows() + threads_ - 1) / threads_, kLanes, most);
#pragma omp parallel for schedule(dynamic) num_threads(threads_)
    for (Index first = 0; first < starts.rows(); first += group) {
      std::vector<Index> runs(std::min(group, starts.rows() - first));
      std::iota(runs.begin(), runs.end(), first);
      flying.forward(step_, step, runs);
      if (plan.back) flying.backward(last_back_, last_back, step_back_, step_back, runs);
      for (const Index run : runs) flying.history[run] = std::vector<double>();
    }
    return flying.finish();
  }

 private:
  static constexpr Index kHistoryBytes = 64'000'000;

  LaneProgram step_, last_back_, step_back_;
  int threads_;
};

}  // namespace

std::unique_ptr<Rollouts> make_rollouts(const Recurrence& recurrence, const Simd& simd, int threads) {
  return std::make_unique<CpuRollouts>(recurrence, simd, threads);
}

}  // namespace hjb::cpu
