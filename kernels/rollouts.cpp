// Rollouts on the GPU. A first pass finds how long each run is. If paths are wanted the runs are then repeated, as many
// at a time as fill a chunk, so that memory follows the steps that were taken and not those that were allowed.
#include <algorithm>

#include "cross_check.hpp"
#include "device/arguments.cuh"
#include "kernel.hpp"
#include "operations.hpp"

namespace hjb::gpu {
namespace {

constexpr int kThreads = 32;  // runs are few and long, and small blocks spread them over the card

/// Where each run's points begin, and the last one's end, if every `every`th is kept.
std::vector<Index> point_offsets(const Flights& flights, FlightPlan plan, int every) {
  std::vector<Index> offsets{0};
  for (Index run = 0; run < flights.ends.rows(); ++run) {
    const bool keeps_none = every == 0 || (plan.back && flights.ends(run, flights.ends.cols() - 1) < 0);
    offsets.push_back(offsets.back() + (keeps_none ? 0 : flights.steps[run] / every + 1));
  }
  return offsets;
}

/// The offsets of a batch of runs, counted from its first point.
const Long* upload_offsets(Buffer& buffer, const std::vector<Index>& offsets, Span batch) {
  std::vector<Long> own(batch.count + 1);
  for (Index k = 0; k <= batch.count; ++k) own[k] = offsets[batch.first + k] - offsets[batch.first];
  return buffer.upload(own);
}

Index points_in(const std::vector<Index>& offsets, Span batch) {
  return offsets[batch.first + batch.count] - offsets[batch.first];
}

/// Reads records that lie one after another into the rows of `table`.
void download_rows(const double* records, Eigen::Ref<Matrix> table) {
  Matrix columns(table.cols(), table.rows());
  download(records, columns);
  table = columns.transpose();
}

class CudaRollouts : public GpuRollouts {
 public:
  /// Both kernels start compiling now, side by side.
  CudaRollouts(Device& device, Recurrence recurrence)
      : device_(device),
        recurrence_(std::move(recurrence)),
        y_size_(recurrence_.step.width() - 1),
        forward_(device, forward_source(recurrence_)) {
    if (recurrence_.last_back.width() > 0) backward_.emplace(device_, backward_source(recurrence_));
  }

  bool prepare(FlightPlan plan) override {
    return forward_.is_compiled() && (!goes_back(plan) || backward_->is_compiled());
  }

  Flights run(const Matrix& starts, const Vector& parameters, FlightPlan plan) override {
    device_.select();
    plan.back = plan.back && plan.keep_every > 0;
    forward_.bind(parameters);
    forward_.check_once([&](const std::string& name) { return check(name, starts, parameters, {plan.max_steps}); });
    if (goes_back(plan)) {
      backward_->bind(parameters);
      backward_->check_once([&](const std::string& name) { return check(name, starts, parameters, plan); });
    }
    return simulate(starts, plan);
  }

 private:
  bool goes_back(FlightPlan plan) const { return plan.back && backward_; }

  /// The first steps of runs from all over the batch. Longer runs could magnify rounding until it hid a fault.
  bool check(const std::string& name, const Matrix& starts, const Vector& parameters, FlightPlan plan) {
    constexpr Index kCheckedRuns = kThreads + 5;
    constexpr int kCheckedSteps = 24;
    if (starts.rows() == 0) return false;
    const Index count = std::min(kCheckedRuns, starts.rows());
    const Matrix few = starts(Eigen::seqN(0, count, starts.rows() / count), Eigen::all);
    plan = {std::min(plan.max_steps, kCheckedSteps), 1, plan.back};
    return compare_rollouts(name, simulate(few, plan), recurrence_, few, parameters, plan);
  }

  Flights simulate(const Matrix& starts, FlightPlan plan) {
    const Index count = starts.rows();
    Flights flights{Matrix(count, y_size_ + 1), std::vector<int>(count)};
    const Runs runs{starts_.upload(Matrix(starts.transpose())), ends_.reserve(flights.ends.size()),
                    steps_.reserve<int>(count), count, plan.max_steps};
    forward_.launch(divide_up(count, kThreads), kThreads, runs, Trail{});
    download_rows(runs.ends, flights.ends);
    download(runs.steps, flights.steps);

    flights.offsets = point_offsets(flights, plan, plan.keep_every);
    flights.path.resize(flights.offsets.back(), y_size_ + (plan.back ? recurrence_.last_back.width() : 0));
    if (flights.path.size() > 0) find_paths(runs, plan, flights);
    return flights;
  }

  /// The way back needs y at every step, so a chunk then holds that `history` as well as the kept points.
  void find_paths(const Runs& all, FlightPlan plan, Flights& flights) {
    const std::vector<Index> history = point_offsets(flights, plan, plan.back ? 1 : 0);
    const auto kept_size = [&](Span batch) { return points_in(flights.offsets, batch) * flights.path.cols(); };
    const auto size = [&](Span batch) { return kept_size(batch) + points_in(history, batch) * y_size_; };
    for (Span batch; batch.first < all.count; batch.first += batch.count) {
      batch.count = 1;
      while (batch.first + batch.count < all.count && size({batch.first, batch.count + 1}) <= device_.chunk_size())
        ++batch.count;
      if (size(batch) == 0) continue;

      const Index blocks = divide_up(batch.count, kThreads);
      const Runs runs{all.starts + batch.first * y_size_, all.ends, all.steps, batch.count, all.max_steps};
      const Trail kept{device_.chunk.reserve(size(batch)), upload_offsets(kept_offsets_, flights.offsets, batch),
                       plan.keep_every};
      if (goes_back(plan)) {
        const Trail whole{kept.points + kept_size(batch), upload_offsets(history_offsets_, history, batch), 1};
        forward_.launch(blocks, kThreads, runs, whole);
        backward_->launch(blocks, kThreads, runs.count, whole, kept);
      } else {
        forward_.launch(blocks, kThreads, runs, kept);
      }
      download_rows(kept.points,
                    flights.path.middleRows(flights.offsets[batch.first], points_in(flights.offsets, batch)));
    }
  }

  Device& device_;
  Recurrence recurrence_;
  Index y_size_;
  Kernel forward_;
  std::optional<Kernel> backward_;
  Buffer starts_, ends_, steps_;
  Buffer kept_offsets_, history_offsets_;
};

}  // namespace

std::unique_ptr<GpuRollouts> make_rollouts(Device& device, const Recurrence& recurrence) {
  return std::make_unique<CudaRollouts>(device, recurrence);
}

}  // namespace hjb::gpu
