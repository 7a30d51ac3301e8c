#include "hjb/backend/automatic.hpp"

#include <algorithm>
#include <future>
#include <map>
#include <numeric>

#include "hjb/backend/cpu.hpp"
#include "hjb/backend/cpu/rows.hpp"
#include "hjb/base/error.hpp"
#include "hjb/base/stopwatch.hpp"
#include "hjb/base/text.hpp"

namespace hjb {
namespace {

constexpr double kGpuStartSeconds = 1;  // its libraries and a context

const Matrix& host_values(const Stored& table) { return static_cast<const cpu::HostTable&>(*table).values; }

/// The two back ends, and the running of a call on one of them.
class Dispatcher {
 public:
  explicit Dispatcher(AutomaticOptions options)
      : options_(std::move(options)), cpu_(make_cpu_backend(options_.speeds.threads)) {
    if (options_.starts_at_once) start_gpu();
  }

  Backend& cpu() const { return *cpu_; }
  /// Null until it has started.
  GpuBackend* gpu() const { return gpu_.get(); }
  bool has_used_gpu() const { return has_used_gpu_; }
  const Speeds& speeds() const { return options_.speeds; }

  /// `times()` estimates the call, and `prepare()` says whether its kernels are ready.
  auto run(Route& route, auto times, auto prepare, auto on_gpu, auto on_cpu) {
    std::erase_if(copies_, [](const auto& copy) { return copy.first.expired(); });
    if (is_gpu_up(route.saving(times()))) {
      try {
        const Times expected = times();
        const Route::Choice choice = route.choose(expected);
        if (choice == Route::Choice::gpu || (choice == Route::Choice::gpu_when_ready && prepare())) {
          const Stopwatch stopwatch;
          auto result = on_gpu();
          route.record_gpu(expected, stopwatch.seconds());
          has_used_gpu_ = true;
          return result;
        }
      } catch (const MachineError& error) {
        has_failed_ = true;
        options_.warn(text("{}. The CPU does the rest of the work", error.what()));
      }
    }
    const Stopwatch stopwatch;
    auto result = on_cpu();
    route.record_cpu(times(), stopwatch.seconds());
    return result;
  }

  double upload_seconds(const Stored& table) const {
    return copies_.contains(table) ? 0 : copy_seconds(host_values(table).size());
  }

  /// The copy lasts as long as the table.
  Stored copy_on_gpu(const Stored& table) {
    if (!copies_.contains(table)) copies_.emplace(table, gpu_->store(host_values(table)));
    return copies_.at(table);
  }

 private:
  void start_gpu() { starting_ = std::async(std::launch::async, options_.start_gpu); }

  /// Starts the GPU in the background once it would have saved half of what that takes, and waits for it only if
  /// this call would repay the wait.
  bool is_gpu_up(double saving) {
    if (gpu_ || has_failed_) return !has_failed_;
    lost_seconds_ += std::max(saving, 0.0);
    if (!starting_.valid() && lost_seconds_ > kGpuStartSeconds / 2) start_gpu();
    if (!starting_.valid()) return false;
    if (saving < 2 * kGpuStartSeconds && starting_.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
      return false;
    try {
      gpu_ = starting_.get();
      options_.speeds.gpu = gpu_->shape();
    } catch (const MachineError&) {
      has_failed_ = true;  // a machine with no usable GPU needs no warning
    }
    return !has_failed_;
  }

  AutomaticOptions options_;
  std::unique_ptr<Backend> cpu_;
  std::future<std::unique_ptr<GpuBackend>> starting_;
  std::unique_ptr<GpuBackend> gpu_;
  std::map<std::weak_ptr<const Table>, Stored, std::owner_less<>> copies_;
  double lost_seconds_ = 0;
  bool has_used_gpu_ = false, has_failed_ = false;
};

/// Null for draws.
template <class AnySource>
auto* table_of(AnySource& source) {
  auto* const windows = std::get_if<Windows>(&source);
  return windows ? &windows->series : std::get_if<Stored>(&source);
}

class RoutedGram : public Gram {
 public:
  RoutedGram(Dispatcher& dispatcher, const Program& row)
      : dispatcher_(dispatcher), row_(row), on_cpu_(dispatcher.cpu().gram(row)) {}

  Matrix form(const Source& source, Span span, Block block, const Vector& parameters) override {
    return dispatcher_.run(
        route_, [&] { return times(source, span, block); }, [&] { return on_gpu().prepare(source, block); },
        [&] { return on_gpu().form(moved_to_gpu(source), span, block, parameters); },
        [&] { return on_cpu_->form(source, span, block, parameters); });
  }

 private:
  GpuGram& on_gpu() {
    if (!on_gpu_) on_gpu_ = dispatcher_.gpu()->gpu_gram(row_);
    return *on_gpu_;
  }

  Source moved_to_gpu(Source source) const {
    if (Stored* const table = table_of(source)) *table = dispatcher_.copy_on_gpu(*table);
    return source;
  }

  Times times(const Source& source, Span span, Block block) const {
    const auto* windows = std::get_if<Windows>(&source);
    const double columns = Index{row_.width()} * (windows ? windows->groups : 1) - block.first_column;
    const double below_diagonal = std::pow(std::max<double>(block.rows - block.first_column, 0), 2) / 2;
    const auto nodes = static_cast<double>(row_.nodes.size());
    const GramWork work{static_cast<double>(span.count), block.rows * columns - below_diagonal,
                        nodes * (windows ? windows->taps.rows() : 1), nodes};
    Times times = estimate(work, dispatcher_.speeds());
    if (const Stored* const table = table_of(source)) times.upload = dispatcher_.upload_seconds(*table);
    return times;
  }

  Dispatcher& dispatcher_;
  Program row_;
  Route route_;
  std::unique_ptr<Gram> on_cpu_;
  std::unique_ptr<GpuGram> on_gpu_;
};

class RoutedRollouts : public Rollouts {
 public:
  RoutedRollouts(Dispatcher& dispatcher, const Recurrence& recurrence)
      : dispatcher_(dispatcher), recurrence_(recurrence), on_cpu_(dispatcher.cpu().rollouts(recurrence)) {}

  Flights run(const Matrix& starts, const Vector& parameters, FlightPlan plan) override {
    constexpr Index kPilotRuns = 16, kWorthPilot = 512;
    plan.back = plan.back && plan.keep_every > 0;
    if (!lengths_ && starts.rows() >= kWorthPilot) {
      const Matrix few = starts(Eigen::seqN(0, kPilotRuns, starts.rows() / kPilotRuns), Eigen::all);
      note_lengths(on_cpu_->run(few, parameters, {plan.max_steps}), plan);
    }
    Flights flights = dispatcher_.run(
        routes_[plan.back ? 1 : 0], [&] { return times(starts, plan); }, [&] { return on_gpu().prepare(plan); },
        [&] { return on_gpu().run(starts, parameters, plan); }, [&] { return on_cpu_->run(starts, parameters, plan); });
    note_lengths(flights, plan);
    return flights;
  }

 private:
  /// Of the last runs, as shares of the steps that they were allowed.
  struct Lengths {
    double mean = 1, most = 1;
  };

  GpuRollouts& on_gpu() {
    if (!on_gpu_) on_gpu_ = dispatcher_.gpu()->gpu_rollouts(recurrence_);
    return *on_gpu_;
  }

  void note_lengths(const Flights& flights, FlightPlan plan) {
    if (flights.steps.empty()) return;
    const double mean = std::reduce(flights.steps.begin(), flights.steps.end(), 0.0) / flights.steps.size();
    lengths_ = {mean / plan.max_steps, 1.0 * std::ranges::max(flights.steps) / plan.max_steps};
  }

  Times times(const Matrix& starts, FlightPlan plan) const {
    const Lengths lengths = lengths_.value_or(Lengths{});
    RolloutWork work{static_cast<double>(starts.rows()), lengths.mean * plan.max_steps, lengths.most * plan.max_steps,
                     static_cast<double>(recurrence_.step.nodes.size())};
    if (plan.back) work.back_nodes = static_cast<double>(recurrence_.step_back.nodes.size());
    if (plan.keep_every > 0)
      work.kept_numbers = work.runs * (1 + work.mean_steps / plan.keep_every) *
                          (plan.back ? recurrence_.step_back.inputs : starts.cols());
    return estimate(work, dispatcher_.speeds());
  }

  Dispatcher& dispatcher_;
  Recurrence recurrence_;
  std::array<Route, 2> routes_;  // without costates, and with them
  std::optional<Lengths> lengths_;
  std::unique_ptr<Rollouts> on_cpu_;
  std::unique_ptr<GpuRollouts> on_gpu_;
};

class AutomaticBackend : public Backend {
 public:
  explicit AutomaticBackend(AutomaticOptions options) : dispatcher_(std::move(options)) {}

  std::string name() const override { return dispatcher_.has_used_gpu() ? gpu()->name() : cpu().name(); }

  std::string description() const override {
    if (!dispatcher_.has_used_gpu()) return cpu().description();
    return text("{}; and the CPU, {}", gpu()->description(), cpu().description());
  }

  double free_bytes() const override { return cpu().free_bytes(); }
  double peak_bytes() const override { return cpu().peak_bytes(); }
  double table_budget() const override { return cpu().table_budget(); }
  double compile_seconds() const override { return gpu() ? gpu()->compile_seconds() : 0; }
  /// The CPU's, so that a long job can move to the GPU between slices.
  double slice_work() const override { return cpu().slice_work(); }

  Stored store(Matrix table) override { return cpu().store(std::move(table)); }

  Stored generate(const Program& program, Draws draws, Index count) override {
    return cpu().generate(program, draws, count);
  }

  std::unique_ptr<Gram> gram(const Program& row) override { return std::make_unique<RoutedGram>(dispatcher_, row); }

  std::unique_ptr<Rollouts> rollouts(const Recurrence& recurrence) override {
    return std::make_unique<RoutedRollouts>(dispatcher_, recurrence);
  }

  std::optional<Vector> solve(const Matrix& a, const Vector& b, bool definite) override {
    constexpr Index kSmallSystem = 400;  // whose time says little of a large one's
    if (b.size() < kSmallSystem) return cpu().solve(a, b, definite);
    return dispatcher_.run(
        solve_routes_[definite ? 1 : 0], [&] { return estimate_solve(b.size(), dispatcher_.speeds()); },
        [] { return true; }, [&] { return gpu()->solve(a, b, definite); }, [&] { return cpu().solve(a, b, definite); });
  }

 private:
  Backend& cpu() const { return dispatcher_.cpu(); }
  GpuBackend* gpu() const { return dispatcher_.gpu(); }

  Dispatcher dispatcher_;
  std::array<Route, 2> solve_routes_;  // by LU, and by Cholesky
};

}  // namespace

std::unique_ptr<Backend> make_automatic_backend(AutomaticOptions options) {
  return std::make_unique<AutomaticBackend>(std::move(options));
}

}  // namespace hjb
