// Rollouts on the CPU. A lane is a run, and takes the next run as soon as its own ends. All lanes advance together, and
// one is touched alone only where its run starts, ends or is kept. The way back replays the way forward in reverse,
// with each run in the same lane.
#include <algorithm>
#include <atomic>
#include <numeric>
#include <utility>

#include "hjb/backend/cpu/huge_pages.hpp"
#include "hjb/backend/cpu/lane_state.hpp"
#include "hjb/backend/cpu/operations.hpp"

namespace hjb::cpu {
namespace {

constexpr Index kIdle = -1;
constexpr size_t kTapeBytes = 64'000'000;    // of a thread: it then starts no more runs until it has gone back
constexpr Index kReservedNumbers = 1 << 26;  // for all runs' kept points, before their lengths are known
constexpr Index kTransposedPoints = 64;      // at a time, so that they stay in the cache

Index divide_up(Index count, Index step) { return (count + step - 1) / step; }

struct Programs {
  Programs(const Recurrence& recurrence, const Simd& simd)
      : forward(recurrence.step, 0, recurrence.step.width() - 1, simd),
        last_back(recurrence.last_back, simd),
        back(recurrence.step_back, forward.size, recurrence.step_back.width(), simd) {
    for (int entry = 0; entry < std::min(forward.size, recurrence.step_back.inputs); ++entry)
      if (back.is_read[entry]) taped.push_back(entry);
  }

  LaneStep forward;
  LaneProgram last_back;
  LaneStep back;
  std::vector<int> taped;  // the entries of y that a step back reads
};

/// One call of `run`: what its threads share. Each run belongs to one thread.
struct Batch {
  Batch(Programs& programs, const Matrix& starts, const Vector& parameters, FlightPlan plan)
      : programs(programs),
        starts(starts),
        plan(plan),
        forward_slots(programs.forward.program.bind(parameters)),
        kept_y(starts.rows()),
        kept_p(starts.rows()) {
    flights.ends.resize(starts.rows(), programs.forward.size + 1);
    flights.steps.resize(starts.rows());
    if (plan.back) {
      last_back_slots = programs.last_back.bind(parameters);
      back_slots = programs.back.program.bind(parameters);
    }
    if (plan.keep_every == 1) {
      for (const LaneStep::DelayLine& line : programs.forward.lines) recorded.push_back(line.front());
    } else {
      recorded.resize(programs.forward.size);
      std::iota(recorded.begin(), recorded.end(), 0);
    }
  }

  bool goes_back(Index run) const { return plan.back && !(flights.ends(run, programs.forward.size) < 0); }
  Index points(Index run) const {
    return plan.keep_every == 0 || plan.back != goes_back(run) ? 0 : flights.steps[run] / plan.keep_every + 1;
  }

  const Programs& programs;
  const Matrix& starts;
  const FlightPlan plan;
  Buffer forward_slots, last_back_slots, back_slots;
  std::vector<int> recorded;  // entries of y; where every point is kept, the others follow from these
  std::atomic<Index> next_run = 0;
  Flights flights;
  std::vector<std::vector<double>> kept_y, kept_p;  // by run, point after point
};

/// Where a run was on the way forward.
struct Stint {
  Index run, lane;
  size_t end;  // the steps on the tape when it ended
};

/// The way forward in one thread.
class Forward {
 public:
  Forward(Batch& batch, Index lanes)
      : batch_(batch),
        state_(batch.programs.forward, batch.forward_slots),
        lanes_(lanes),
        rows_(batch.recorded.size()) {}

  /// Takes runs until there are no more, or the tape is full, and finishes them. False if there were none.
  bool pass() {
    tape_steps_ = 0;
    stints_.clear();
    for (Index lane = 0; lane < std::ssize(lanes_); ++lane) start_next_run(lane);
    if (busy_lanes() == 0) return false;
    for (Index busy = busy_lanes(); busy > 0; busy = busy_lanes()) {
      if (batch_.plan.back) write_tape();
      state_.advance(busy);
      find_rows();
      for (Index lane = 0; lane < busy; ++lane) after_step(lane);
    }
    return true;
  }

  /// In the order of their ends, and only of runs that go back.
  const std::vector<Stint>& stints() const { return stints_; }
  /// Before a step: the lanes of each taped entry.
  const double* tape(size_t step) const { return tape_[step].data(); }

 private:
  struct Lane {
    Index run = kIdle;
    int steps = 0, next_kept = 0;
  };

  /// Up to the last that has a run, in whole groups.
  Index busy_lanes() const {
    Index count = std::ssize(lanes_);
    while (count > 0 && lanes_[count - 1].run == kIdle) --count;
    return divide_up(count, kLaneGroup) * kLaneGroup;
  }

  void find_rows() {
    if (batch_.plan.keep_every == 0) return;
    for (size_t k = 0; k < rows_.size(); ++k) rows_[k] = state_.entry(batch_.recorded[k]);
  }

  void write_tape() {
    const std::vector<int>& taped = batch_.programs.taped;
    if (tape_steps_ == tape_.size()) tape_.emplace_back(taped.size() * lanes_.size());
    double* row = tape_[tape_steps_++].data();
    for (const int entry : taped) row = std::copy_n(state_.entry(entry), lanes_.size(), row);
  }

  /// An idle lane repeats the first run, since the infinities of a lane left to itself would slow the math library.
  void start_next_run(Index lane) {
    const size_t tape_bytes = tape_steps_ * batch_.programs.taped.size() * lanes_.size() * sizeof(double);
    const Index run = tape_bytes < kTapeBytes ? batch_.next_run++ : batch_.starts.rows();
    const bool is_run = run < batch_.starts.rows();
    lanes_[lane] = {is_run ? run : kIdle};
    state_.set_lane(lane, batch_.starts.row(is_run ? run : 0));
    if (!is_run || batch_.plan.keep_every == 0) return;
    const Index most = (Index{batch_.plan.max_steps} / batch_.plan.keep_every + 1) * std::ssize(rows_);
    batch_.kept_y[run].reserve(std::min(most, kReservedNumbers / batch_.starts.rows()));
    find_rows();
    keep_point(lane);
  }

  void keep_point(Index lane) {
    std::vector<double>& kept = batch_.kept_y[lanes_[lane].run];
    kept.resize(kept.size() + rows_.size());
    std::ranges::transform(rows_, kept.end() - std::ssize(rows_), [&](const double* row) { return row[lane]; });
    lanes_[lane].next_kept += batch_.plan.keep_every;
  }

  void after_step(Index lane) {
    Lane& own = lanes_[lane];
    const double outcome = state_.outcomes()[lane];
    if (own.run == kIdle) {
      if (outcome != 0) state_.set_lane(lane, batch_.starts.row(0));
      return;
    }
    if (++own.steps == own.next_kept) keep_point(lane);
    if (outcome == 0 && own.steps < batch_.plan.max_steps) return;

    const int size = batch_.programs.forward.size;
    for (int entry = 0; entry < size; ++entry) batch_.flights.ends(own.run, entry) = state_.entry(entry)[lane];
    batch_.flights.ends(own.run, size) = outcome;
    batch_.flights.steps[own.run] = own.steps;
    if (batch_.goes_back(own.run)) stints_.push_back({own.run, lane, tape_steps_});
    start_next_run(lane);
  }

  Batch& batch_;
  LaneState state_;
  std::vector<Lane> lanes_;
  std::vector<const double*> rows_;  // of the recorded entries
  std::vector<std::vector<double>> tape_;
  size_t tape_steps_ = 0;
  std::vector<Stint> stints_;
};

/// The way back in one thread.
class Backward {
 public:
  Backward(Batch& batch, Index lanes)
      : batch_(batch),
        size_(batch.programs.back.size),
        state_(batch.programs.back, batch.back_slots),
        last_slots_(batch.last_back_slots),
        lanes_(lanes) {}

  void replay(const Forward& forward) {
    const std::vector<Stint>& stints = forward.stints();
    const Matrix last_p = last_costates(stints);
    Index waiting = std::ssize(stints);
    for (size_t step = stints.empty() ? 0 : stints.back().end; step > 0; --step) {
      for (; waiting > 0 && stints[waiting - 1].end == step; --waiting)
        start(stints[waiting - 1], last_p.row(waiting - 1));
      step_back(forward.tape(step - 1));
    }
  }

 private:
  struct Lane {
    Index run = kIdle;
    int point = 0;
  };

  /// A row for each stint.
  Matrix last_costates(const std::vector<Stint>& stints) {
    const LaneProgram& program = batch_.programs.last_back;
    const Index inputs = std::min(program.inputs(), batch_.programs.forward.size);
    Matrix costates(std::ssize(stints), size_);
    Buffer outputs(size_ * kLanes);
    for (Index first = 0; first < costates.rows(); first += kLanes) {
      const Index count = std::min(kLanes, costates.rows() - first);
      for (Index lane = 0; lane < count; ++lane)
        Matrix::Map(last_slots_.data(), kLanes, inputs).row(lane) =
            batch_.flights.ends.row(stints[first + lane].run).head(inputs);
      program.run(last_slots_, outputs.data(), count);
      costates.middleRows(first, count) = Matrix::Map(outputs.data(), kLanes, size_).topRows(count);
    }
    return costates;
  }

  void start(const Stint& stint, const auto& p) {
    lanes_[stint.lane] = {stint.run, batch_.flights.steps[stint.run]};
    state_.set_lane(stint.lane, p);
    batch_.kept_p[stint.run].resize(batch_.points(stint.run) * size_);
    keep_if_due(stint.lane);
  }

  void keep_if_due(Index lane) {
    const auto [run, point] = lanes_[lane];
    if (point % batch_.plan.keep_every != 0) return;
    double* const kept = batch_.kept_p[run].data() + Index{point / batch_.plan.keep_every} * size_;
    for (int entry = 0; entry < size_; ++entry) kept[entry] = state_.entry(entry)[lane];
  }

  void step_back(const double* tape) {
    Index busy = std::ssize(lanes_);
    while (busy > 0 && lanes_[busy - 1].run == kIdle) --busy;
    if (busy == 0) return;
    for (const int entry : batch_.programs.taped) {
      std::copy_n(tape, busy, state_.input(entry));
      tape += lanes_.size();
    }
    state_.advance(busy);
    for (Index lane = 0; lane < busy; ++lane) {
      if (lanes_[lane].run == kIdle) continue;
      --lanes_[lane].point;
      keep_if_due(lane);
      if (lanes_[lane].point > 0) continue;
      lanes_[lane].run = kIdle;
      state_.set_lane(lane, Vector::Zero(size_));  // or it would shrink into subnormal numbers, which are slow
    }
  }

  Batch& batch_;
  int size_;
  LaneState state_;
  Buffer last_slots_;
  std::vector<Lane> lanes_;
};

void work_on(Batch& batch, Index lanes) {
  Forward forward(batch, lanes);
  std::optional<Backward> backward;
  if (batch.plan.back) backward.emplace(batch, lanes);
  while (forward.pass())
    if (backward) backward->replay(forward);
}

/// Spreads points that lie one after another into the given columns of `path`.
void transpose_points(const std::vector<double>& points, const std::vector<int>& columns, Eigen::Ref<Matrix> path) {
  const auto table = Matrix::Map(points.data(), std::ssize(columns), path.rows());
  for (Index first = 0; first < path.rows(); first += kTransposedPoints) {
    const Index count = std::min(kTransposedPoints, path.rows() - first);
    for (Index k = 0; k < table.rows(); ++k)
      path.col(columns[k]).segment(first, count) = table.row(k).segment(first, count);
  }
}

/// Fills the columns of a run's whole path that were not recorded: those that are held, and those that are delayed.
void fill_copied_columns(const LaneStep& step, const auto& start, Eigen::Ref<Matrix> path) {
  std::vector<bool> is_held(step.size, true);
  for (const LaneStep::DelayLine& line : step.lines) {
    for (const int entry : line) is_held[entry] = false;
    for (size_t lag = 1; lag < line.size(); ++lag) {
      path(0, line[lag]) = start(line[lag]);
      path.col(line[lag]).tail(path.rows() - 1) = path.col(line[lag - 1]).head(path.rows() - 1);
    }
  }
  for (int entry = 0; entry < step.size; ++entry)
    if (is_held[entry]) path.col(entry).setConstant(start(entry));
}

void assemble_path(Batch& batch, int threads) {
  Flights& flights = batch.flights;
  const Index runs = batch.starts.rows();
  std::vector<int> p_columns(batch.plan.back ? batch.programs.back.size : 0);
  std::iota(p_columns.begin(), p_columns.end(), batch.programs.forward.size);
  flights.offsets = {0};
  for (Index run = 0; run < runs; ++run) flights.offsets.push_back(flights.offsets.back() + batch.points(run));
  flights.path.resize(flights.offsets.back(), batch.programs.forward.size + std::ssize(p_columns));
  if (flights.path.size() == 0) return;
  ask_for_huge_pages(flights.path);
#pragma omp parallel for schedule(static) num_threads(threads)
  for (Index run = 0; run < runs; ++run) {
    if (batch.points(run) == 0) continue;
    auto path = flights.path.middleRows(flights.offsets[run], batch.points(run));
    transpose_points(std::exchange(batch.kept_y[run], {}), batch.recorded, path);
    transpose_points(std::exchange(batch.kept_p[run], {}), p_columns, path);
    if (batch.plan.keep_every == 1) fill_copied_columns(batch.programs.forward, batch.starts.row(run), path);
  }
}

class CpuRollouts : public Rollouts {
 public:
  CpuRollouts(const Recurrence& recurrence, const Simd& simd, int threads)
      : programs_(recurrence, simd), threads_(threads) {}

  Flights run(const Matrix& starts, const Vector& parameters, FlightPlan plan) override {
    plan.back = plan.back && plan.keep_every > 0;
    Batch batch(programs_, starts, parameters, plan);
    // A few runs are spread over the threads, since a step takes less time in fewer lanes.
    const Index groups = divide_up(starts.rows(), kLaneGroup);
    const Index lanes = std::clamp(kLaneGroup * divide_up(groups, threads_), kLaneGroup, kLanes);
    const int workers = static_cast<int>(std::min<Index>(divide_up(starts.rows(), lanes), threads_));
#pragma omp parallel for num_threads(threads_) if (workers > 1)
    for (int worker = 0; worker < workers; ++worker) work_on(batch, lanes);
    assemble_path(batch, threads_);
    return std::move(batch.flights);
  }

 private:
  Programs programs_;
  int threads_;
};

}  // namespace

std::unique_ptr<Rollouts> make_rollouts(const Recurrence& recurrence, const Simd& simd, int threads) {
  return std::make_unique<CpuRollouts>(recurrence, simd, threads);
}

}  // namespace hjb::cpu
