#include "hjb/online/episodes.hpp"

#include <nlohmann/json.hpp>

#include "hjb/base/error.hpp"
#include "hjb/base/statistics.hpp"
#include "hjb/base/text.hpp"
#include "hjb/logs/log.hpp"
#include "hjb/online/simulator.hpp"

namespace hjb::online {
namespace {

// Distances, as multiples of the larger of the box and the start's.
constexpr double kEndedAway = 1.5, kRanAway = 1e4;

constexpr Index kStepsPerReport = 1024;

/// From the set point, in boxes, along the farthest axis.
double distance(const Task& task, const Vector& x) {
  return values(scaled_state(task.problem, constants(x))).lpNorm<Eigen::Infinity>();
}

/// Applies `action` to each part of a trace, in the order of its table.
void for_each_part(auto& trace, auto action) {
  action(trace.episode), action(trace.time), action(trace.states), action(trace.inputs), action(trace.value);
  action(trace.bellman_error), action(trace.weights), action(trace.multipliers);
}

class Runner {
 public:
  Runner(Learner& learner, const EpisodeOptions& options, Index steps)
      : learner_(learner), task_(learner.task()), options_(options), steps_(steps) {
    const Index total = steps * options.episodes, rows = std::min(options.trace_rows, total);
    stride_ = rows > 0 ? (total + rows - 1) / rows : 0;
    trace_.states.resize(0, task_.box.size()), trace_.inputs.resize(0, task_.trim.size());
    trace_.weights.resize(0, learner.weights().size());
    trace_.multipliers.resize(0, learner.multipliers().size() + (learner.method() == Method::paper));
    resize_trace(rows);
  }

  Episode run(int number) {
    const double step = task_.problem.online.step, reach = std::max(1.0, distance(task_, options_.start));
    Simulator plant(task_, options_.start);
    Episode episode;
    learner_.restart();
    for (Index k = 0; k < steps_ && !episode.diverged; ++k) {
      if (k % kStepsPerReport == 0) options_.progress.fraction((number + 1.0 * k / steps_) / options_.episodes);
      const std::span<const double> u = learner_.step(read(plant), Limits::as_printed);
      const StepStatus status = learner_.status();
      episode.infeasible_steps += status == StepStatus::infeasible;
      episode.diverged = status == StepStatus::bad_state || status == StepStatus::laws_blew_up ||
                         learner_.distance() > kRanAway * reach;
      if (episode.diverged) break;
      if (stride_ > 0 && (number * steps_ + k) % stride_ == 0) record(number + 1, k * step, plant.state(), u);
      plant.advance(u);
      episode.duration = (k + 1) * step;
    }
    episode.cost = plant.cost();
    episode.worst_violation = plant.worst_violation(), episode.violating_steps = plant.violating_steps();
    episode.final_state = to_vector(plant.state());
    episode.critic_weights = learner_.weights(), episode.gain_factors = learner_.model().gain_factors();
    const double left = distance(task_, episode.final_state) - 3 * options_.noise / task_.box.minCoeff();
    episode.diverged = episode.diverged || !(left <= kEndedAway * reach) || !std::isfinite(episode.cost);
    episode.settled = !episode.diverged && left <= kSettled * reach;
    return episode;
  }

  Trace take_trace() {
    resize_trace(rows_);
    return std::move(trace_);
  }

 private:
  /// The noise is indexed by the learner's count of steps, so that a resumed run draws what a longer one would.
  std::span<const double> read(const Simulator& plant) {
    if (options_.noise == 0) return plant.state();
    reading_.assign(plant.state().begin(), plant.state().end());
    for (unsigned i = 0; double& x : reading_) x += options_.noise * normal(options_.seed, learner_.steps(), i++);
    return reading_;
  }

  void record(int episode, double time, std::span<const double> x, std::span<const double> u) {
    const Index row = rows_++;
    trace_.episode[row] = episode, trace_.time[row] = time;
    std::ranges::copy(x, trace_.states.row(row).begin()), std::ranges::copy(u, trace_.inputs.row(row).begin());
    trace_.value[row] = learner_.value(), trace_.bellman_error[row] = learner_.bellman_error();
    trace_.weights.row(row) = learner_.weights();
    trace_.multipliers.row(row).tail(learner_.multipliers().size()) = learner_.multipliers();
    if (learner_.method() == Method::paper) trace_.multipliers(row, 0) = learner_.bellman_multiplier();
  }

  void resize_trace(Index rows) {
    for_each_part(trace_, [&](auto& part) { part.conservativeResize(rows, part.cols()); });
  }

  Learner& learner_;
  const Task& task_;
  const EpisodeOptions& options_;
  Index steps_, stride_, rows_ = 0;
  Trace trace_;
  std::vector<double> reading_;
};

Index steps_of_episode(const Problem& problem, const EpisodeOptions& options) {
  check_start(problem, options.start);
  if (!Range{1, 1e5}.contains(options.episodes)) throw InputError("the number of episodes must be from 1 to 100000");
  if (options.noise < 0 || !std::isfinite(options.noise)) throw InputError("the noise must be a number from 0 up");
  const double steps = std::round(problem.online.duration / problem.online.step);
  if (steps < 1) throw InputError("online.duration: an episode must last at least one `step`");
  if (steps * options.episodes > kMostSteps)
    throw InputError(
        text("these episodes have {:g} steps, and the limit is {:g}: run fewer, or change online.step or "
             "online.duration",
             steps * options.episodes, kMostSteps));
  return static_cast<Index>(steps);
}

}  // namespace

Summary run_episodes(Learner& learner, const EpisodeOptions& options) {
  const Task& task = learner.task();
  Runner runner(learner, options, steps_of_episode(task.problem, options));
  Summary summary{learner.method(), task.problem.state_names(), task.problem.input_names(), task.critic_basis.names()};
  if (learner.method() == Method::paper) summary.multipliers.emplace_back("Bellman equality");
  for (const Limit& limit : task.limits) summary.multipliers.push_back(limit.formula);
  for (int number = 0; number < options.episodes && (number == 0 || !summary.diverged()); ++number)
    summary.episodes.push_back(runner.run(number));
  summary.drift_terms = task.drift_basis.names(), summary.drift_weights = learner.model().drift_weights();
  summary.trace = runner.take_trace();
  return summary;
}

std::vector<std::string> Summary::warnings() const {
  Index violating = 0, infeasible = 0, unsettled = 0;
  double worst = 0;
  for (const Episode& episode : episodes) {
    violating += episode.violating_steps, infeasible += episode.infeasible_steps;
    unsettled += !episode.settled && !episode.diverged;
    worst = std::max(worst, episode.worst_violation);
  }
  std::vector<std::string> lines;
  if (infeasible > 0)
    lines.push_back(
        text("no input was feasible on {} steps; there it kept to its range, and broke the constraints as "
             "little as it could",
             infeasible));
  if (violating > 0) lines.push_back(text("a limit was broken on {} steps, by up to {:.4g}", violating, worst));
  if (unsettled > 0)
    lines.push_back(text("{} of {} episodes did not settle at the set point", unsettled, episodes.size()));
  if (diverged())
    lines.push_back(text("episode {} diverged within {:.4g} s", episodes.size(), episodes.back().duration));
  return lines;
}

std::vector<Method> comparable_methods(const Problem& problem) {
  std::vector methods{Method::automatic, Method::paper, Method::td};
  if (!problem.online.optimal_value.empty()) methods.push_back(Method::optimum);
  return methods;
}

Json to_json(const Summary& summary) {
  Json episodes = Json::array();
  for (const Episode& episode : summary.episodes)
    episodes.push_back({{"cost", episode.cost},
                        {"worst_violation", episode.worst_violation},
                        {"violating_steps", episode.violating_steps},
                        {"infeasible_steps", episode.infeasible_steps},
                        {"settled", episode.settled},
                        {"diverged", episode.diverged},
                        {"duration", episode.duration},
                        {"final_state", json_list(episode.final_state)},
                        {"critic_weights", json_list(episode.critic_weights)},
                        {"gain_factors", json_list(episode.gain_factors)}});
  return {{"method", name_of(summary.method)},
          {"critic_terms", summary.critic_terms},
          {"episodes", episodes},
          {"multipliers", summary.multipliers},
          {"drift_terms", summary.drift_terms},
          {"drift_weights", json_rows(summary.drift_weights)},
          {"warnings", summary.warnings()}};
}

void write_trace(const Path& path, const Summary& summary) {
  std::vector<std::string> columns{"episode", "t"};
  for (const auto& names : {summary.states, summary.inputs, {"value", "bellman_error"}})
    columns.insert(columns.end(), names.begin(), names.end());
  for (size_t k = 1; k <= summary.critic_terms.size(); ++k) columns.push_back(text("weight_{}", k));
  for (size_t k = 1; k <= summary.multipliers.size(); ++k) columns.push_back(text("multiplier_{}", k));
  Matrix table(summary.trace.time.size(), columns.size());
  Index next = 0;
  for_each_part(summary.trace, [&](const auto& part) {
    table.middleCols(next, part.cols()) = part;
    next += part.cols();
  });
  write_table(path, columns, table);
}

}  // namespace hjb::online
