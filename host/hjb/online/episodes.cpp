#include "hjb/online/episodes.hpp"

#include <nlohmann/json.hpp>

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"
#include "hjb/logs/log.hpp"
#include "hjb/online/simulated_plant.hpp"

namespace hjb::online {
namespace {

// Distances, as multiples of the larger of a scale and the initial state's.
constexpr double kEndedAway = 1.5, kRanAway = 1e4;

constexpr Index kStepsPerReport = 1024;
constexpr double kSettlingTimes = 3;  // of an episode of a rig's policy, after its last change

/// Applies `action` to each part that a trace has, in the order of its table.
void for_each_part(auto& trace, bool has_critic, auto action) {
  action(trace.episode);
  action(trace.time);
  action(trace.states);
  action(trace.inputs);
  if (has_critic) {
    action(trace.value);
    action(trace.bellman_error);
  }
  action(trace.weights);
  action(trace.multipliers);
  action(trace.gain_factors);
}

/// The default duration suits the paper's plant, so a rig's policy takes its own.
double duration_of_episode(const Learner& learner, const Schedule& schedule) {
  const double stated = learner.problem().online.duration;
  if (learner.actor_critic() || stated != OnlineSettings().duration) {
    if (schedule.last_time() >= stated)
      throw InputError(text("a change at {:g} s comes after the episode's end: raise online.duration from {:g}",
                            schedule.last_time(), stated));
    return stated;
  }
  return schedule.last_time() + kSettlingTimes * learner.adaptive_policy()->settling_time();
}

void check_options(const Problem& problem, const EpisodeOptions& options) {
  if (options.start.size() > 0) check_initial_state(problem, options.start);
  if (!Range{1, 1e5}.contains(options.episodes)) throw InputError("the number of episodes must be from 1 to 100000");
  if (options.noise < 0 || !std::isfinite(options.noise)) throw InputError("the noise must be a number from 0 up");
}

Index steps_of_episode(const Learner& learner, const Plant& plant, const EpisodeOptions& options) {
  const double steps =
      std::round(duration_of_episode(learner, {plant, options.setpoints, options.loads}) / learner.period());
  if (steps < 1) throw InputError("online.duration: an episode must last at least one `step`");
  if (steps * options.episodes > kMostSteps)
    throw InputError(
        text("these episodes have {:g} steps, and the limit is {:g}: run fewer, or change online.step or "
             "online.duration",
             steps * options.episodes, kMostSteps));
  return static_cast<Index>(steps);
}

class Runner {
 public:
  Runner(Learner& learner, const EpisodeOptions& options)
      : learner_(learner),
        critic_(learner.actor_critic()),
        options_(options),
        plant_(learner),
        steps_(steps_of_episode(learner, plant_.plant(), options)) {
    const Index total = steps_ * options.episodes;
    const Index rows = std::min(options.trace_rows, total);
    stride_ = rows > 0 ? (total + rows - 1) / rows : 0;
    trace_.states.resize(0, learner.problem().state_count());
    trace_.inputs.resize(0, learner.problem().input_count());
    if (critic_) {
      trace_.weights.resize(0, critic_->weights().size());
      trace_.multipliers.resize(0, critic_->multipliers().size() + (learner.method() == Method::paper));
    } else {
      trace_.gain_factors.resize(0, learner.problem().input_count());
    }
    resize_trace(rows);
  }

  Episode run(int number) {
    const Plant& plant = plant_.plant();
    Simulator& loop = plant_.loop();
    Schedule schedule(plant, options_.setpoints, options_.loads);
    const bool has_changes = !schedule.is_over();
    const Vector trim = plant.problem.trim();
    plant_.start(options_.start);
    learner_.restart();
    const double reach =
        std::max(1.0, distance_from(plant, constants(Vector(loop["x"].transpose())), constants(plant.rest)).value());

    Episode episode;
    for (Index k = 0; k < steps_ && !episode.diverged; ++k) {
      if (k % kStepsPerReport == 0) options_.progress.fraction((number + 1.0 * k / steps_) / options_.episodes);
      if (has_changes) schedule.apply(k, loop);
      // The noise is numbered by the learner's steps, so that a resumed run draws what a longer one would.
      loop.draw_noise(options_.noise, options_.seed, learner_.steps());
      const std::span<const double> applied = k == 0 ? as_span(trim) : std::span<const double>();
      const std::span<const double> u =
          learner_.step(plant_.readings(), as_span(schedule.setpoints()), applied, Limits::as_printed);
      const StepStatus status = learner_.status();
      episode.infeasible_steps += status == StepStatus::infeasible;
      episode.diverged = status == StepStatus::bad_state || status == StepStatus::laws_blew_up ||
                         learner_.distance() > kRanAway * reach;
      if (episode.diverged) break;
      if (stride_ > 0 && (number * steps_ + k) % stride_ == 0) record(number + 1, k * loop.step(), u);
      plant_.advance(u);
      episode.duration = (k + 1) * loop.step();
    }
    conclude(episode, reach);
    return episode;
  }

  Trace take_trace() {
    resize_trace(rows_);
    return std::move(trace_);
  }

 private:
  void conclude(Episode& episode, double reach) {
    episode.cost = plant_.cost();
    episode.worst_violation = plant_.worst_violation();
    episode.violating_steps = plant_.violating_steps();
    episode.final_state = plant_.state();
    episode.gain_factors = learner_.gain_factors();
    if (critic_) episode.critic_weights = critic_->weights();
    const bool is_at_rest = plant_.loop().has_settled(options_.noise);
    const bool ended_away = !is_at_rest && !(plant_.loop().distance() <= kEndedAway * reach);
    episode.diverged = episode.diverged || ended_away || !std::isfinite(episode.cost);
    episode.settled = is_at_rest && !episode.diverged;
  }

  void record(int episode, double time, std::span<const double> u) {
    const Index row = rows_++;
    trace_.episode[row] = episode;
    trace_.time[row] = time;
    trace_.states.row(row) = plant_.state();
    std::ranges::copy(u, trace_.inputs.row(row).begin());
    if (!critic_) {
      trace_.gain_factors.row(row) = learner_.gain_factors();
      return;
    }
    trace_.value[row] = critic_->value();
    trace_.bellman_error[row] = critic_->bellman_error();
    trace_.weights.row(row) = critic_->weights();
    trace_.multipliers.row(row).tail(critic_->multipliers().size()) = critic_->multipliers();
    if (learner_.method() == Method::paper) trace_.multipliers(row, 0) = critic_->bellman_multiplier();
  }

  void resize_trace(Index rows) {
    for_each_part(trace_, critic_ != nullptr, [&](auto& part) { part.conservativeResize(rows, part.cols()); });
  }

  Learner& learner_;
  const ActorCritic* critic_;  // null for a rig's policy
  const EpisodeOptions& options_;
  SimulatedPlant plant_;
  Index steps_, stride_ = 0, rows_ = 0;
  Trace trace_;
};

void describe_critic(const ActorCritic& learner, Summary& summary) {
  const Task& task = learner.task();
  summary.critic_terms = task.critic_basis.names();
  if (learner.method() == Method::paper) summary.multipliers.emplace_back("Bellman equality");
  for (const RankedLimit& limit : task.limits) summary.multipliers.push_back(limit.formula);
  summary.drift_terms = task.drift_basis.names();
  summary.drift_weights = learner.model().drift_weights();
}

}  // namespace

Summary run_episodes(Learner& learner, const EpisodeOptions& options) {
  check_options(learner.problem(), options);
  Runner runner(learner, options);
  Summary summary{learner.method(), learner.problem().state_names(), learner.problem().input_names()};
  for (int number = 0; number < options.episodes && (number == 0 || !summary.diverged()); ++number)
    summary.episodes.push_back(runner.run(number));
  if (learner.actor_critic()) describe_critic(*learner.actor_critic(), summary);
  summary.trace = runner.take_trace();
  return summary;
}

std::vector<std::string> Summary::warnings() const {
  Index violating = 0, infeasible = 0, unsettled = 0;
  double worst = 0;
  for (const Episode& episode : episodes) {
    violating += episode.violating_steps;
    infeasible += episode.infeasible_steps;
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
  for (const auto& names : {summary.states, summary.inputs}) columns.insert(columns.end(), names.begin(), names.end());
  if (summary.has_critic()) columns.insert(columns.end(), {"value", "bellman_error"});
  for (size_t k = 1; k <= summary.critic_terms.size(); ++k) columns.push_back(text("weight_{}", k));
  for (size_t k = 1; k <= summary.multipliers.size(); ++k) columns.push_back(text("multiplier_{}", k));
  for (Index j = 1; j <= summary.trace.gain_factors.cols(); ++j) columns.push_back(text("gain_factor_{}", j));
  Matrix table(summary.trace.time.size(), columns.size());
  Index next = 0;
  for_each_part(summary.trace, summary.has_critic(), [&](const auto& part) {
    table.middleCols(next, part.cols()) = part;
    next += part.cols();
  });
  write_table(path, columns, table);
}

}  // namespace hjb::online
