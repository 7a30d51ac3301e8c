#include "hjb/online/newton_critic.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/linalg.hpp"

namespace hjb::online {
namespace {

constexpr int kSamplesAStep = 6;
constexpr double kLeastDamping = 0.1, kMostGrowth = 50;  // times the rate at which V should fall, cost / V
constexpr double kMostCaution = 64;                      // multiplies the damping while steps are cut short
constexpr double kLeastDescent = 0.1;                    // of V, times Q
constexpr double kFairMisfit = 0.2;                      // a sample with this relative Bellman error counts half
constexpr double kStuck = 0.01;  // the share of a step that is no progress, even at the most caution
constexpr size_t kFirstSweeps = 60;
// Times the cost over the damping: V has no bound if the model is beyond control.
constexpr double kLargestValue = 1e12;

Vector squared_distances(const Task& task) {
  return Vector::NullaryExpr(std::ssize(task.samples),
                             [&](Index k) { return task.samples[k].offset.cwiseQuotient(task.scales).squaredNorm(); });
}

/// Errors count relative to the squared distance. If the inputs act at the set point, errors near it count more still,
/// which keeps V's quadratic part that of the model's regulator. If they hardly do, there is no such regulator.
Vector sample_importance(const Task& task) {
  double total_gain = 0;
  for (const Point& sample : task.samples) total_gain += sample.gain.norm();
  const bool acts_at_setpoint = task.origin.gain.norm() > 0.5 * total_gain / std::ssize(task.samples);
  return squared_distances(task).array().pow(acts_at_setpoint ? -3 : -2);
}

Matrix sampled_terms(const Task& task) {
  return Matrix::NullaryExpr(task.critic_basis.size(), std::ssize(task.samples),
                             [&](Index term, Index k) { return task.samples[k].terms[term]; });
}

}  // namespace

Vector fit_weights(const Task& task, const Vector& values) {
  const Vector relative = squared_distances(task).cwiseInverse();
  const Matrix rows = relative.asDiagonal() * sampled_terms(task).transpose();
  const Vector scale = (rows.colwise().norm().array() + 1e-300).inverse();
  return scale.asDiagonal() * solve_least_squares(rows * scale.asDiagonal(), relative.cwiseProduct(values));
}

NewtonCritic::NewtonCritic(const Task& task)
    : terms_(sampled_terms(task)),
      importance_(sample_importance(task)),
      curvatures_(task.curvatures),
      is_quadratic_(task.quadratic_terms()),
      in_use_(Vector::Ones(is_quadratic_.size())),
      is_cold_(!task.warm_start),
      damping_(task.pace),
      projection_(task, LimitKind::input) {
  const Index n = task.scales.size(), p = terms_.rows();
  gram_ = Matrix::Zero(p, p);
  hessian_ = Matrix::Zero(n, n);
  moment_ = row_ = trial_ = Vector::Zero(p);
  slope_ = rate_ = Vector::Zero(n);
  target_ = d_ = Vector::Zero(task.trim.size());
}

Vector NewtonCritic::start(const Task& task, const Identifier& model, const Vector& weights, const Progress& progress) {
  const Vector distances = squared_distances(task);
  double cost = 0;
  for (const Point& sample : task.samples) cost += sample.cost;
  bowl_ = fit_weights(task, cost / (task.pace * distances.sum()) * distances);

  if (!is_positive(bowl_))
    throw InputError("basis.critic: these terms cannot make a value function that is positive: add the degree 2");

  // Rehearse on the model, so that higher terms that lead nowhere are dropped before they drive the plant.
  const bool is_usable = weights.size() > 0 && is_positive(weights);
  Vector result = is_usable ? weights : bowl_;
  const auto has_all_terms = [&] { return in_use_.minCoeff() > 0; };
  const auto visits = [&] { return (has_all_terms() ? 1 : 2) * kFirstSweeps * task.samples.size(); };
  while (visited_ < visits()) {
    progress.fraction(static_cast<double>(visited_) / static_cast<double>(visits()));
    advance(task, model, 0, result);
  }
  return is_usable && has_all_terms() ? weights : result;
}

void NewtonCritic::advance(const Task& task, const Identifier& model, double discount, Vector& weights) {
  for (int k = 0; k < kSamplesAStep; ++k) {
    visit(task, model, discount, weights, visited_++ % task.samples.size());
    if (visited_ % task.samples.size() == 0) finish_sweep(weights);
  }
}

void NewtonCritic::visit(const Task& task, const Identifier& model, double discount, const Vector& weights,
                         Index sample) {
  const Point& at = task.samples[sample];
  slope_ = at.term_slopes.lazyProduct(weights);
  model.smooth_drift(at, rate_);
  greedy_input(task, at, slope_, model.gain_factors(), target_);
  const double value = at.terms.dot(weights);
  choose_input(task, at, discount * value);
  double cost = at.cost;
  for (Index j = 0; j < d_.size(); ++j) {
    rate_ += model.gain_factors()[j] * d_[j] * at.gain.col(j);
    cost += task.input_weights[j] * d_[j] * d_[j];
  }
  const double value_rate = slope_.dot(rate_) - discount * value;
  const double misfit = (cost + value_rate) / (kFairMisfit * (cost + std::abs(value_rate)) + 1e-300);
  const double importance = importance_[sample] / (1 + misfit * misfit);
  growth_ = std::max(growth_, value_rate / value);
  total_cost_ += cost;
  total_value_ += value;
  for (Index k = 0; k < row_.size(); ++k) {
    row_[k] = in_use_[k] * ((damping_ + discount) * at.terms[k] - at.term_slopes.col(k).dot(rate_));
    gram_.col(k).head(k + 1) += importance * row_[k] * row_.head(k + 1);
    moment_[k] += importance * row_[k] * (cost + value_rate);
  }
}

/// The best input within the limits. Where that cannot make V fall, the Bellman equality has no solution and V would
/// grow for ever; there the limits are relaxed, on this model only, just enough that it falls.
///
/// The greedy input is target = -R^-1 g' grad V / 2, so an input d lowers dV/dt by 2 target' R d. That is linear in d,
/// so what is lacking, over what the whole way to the target would add, is the share of that way to go.
void NewtonCritic::choose_input(const Task& task, const Point& at, double discounted) {
  d_ = target_;
  if (task.limits.empty()) return;
  projection_.solve(target_, at.limits);
  if (!projection_.is_limited()) return;
  const auto descent = [&](const Vector& d) { return 2 * target_.cwiseProduct(task.input_weights).dot(d); };
  const Vector& limited = projection_.result();
  const double lacking = slope_.dot(rate_) - discounted - descent(limited) + kLeastDescent * at.cost;
  const double available = descent(target_) - descent(limited);
  const double relaxation = lacking <= 0 ? 0 : lacking / std::max(lacking, available);
  d_ = limited + relaxation * (target_ - limited);
}

void NewtonCritic::finish_sweep(Vector& weights) {
  // With a damping below V's growth, the equation would be that of an unstable policy.
  const double settling = total_cost_ / total_value_;
  const double growth = std::min(growth_, kMostGrowth * settling);
  if (damping_ >= growth && solve_for_change()) {
    const double share = safe_share(weights);
    weights += share * moment_;
    if (share < kStuck && caution_ == kMostCaution) escape(weights);
    caution_ = std::clamp(share < 1 ? 2 * caution_ : caution_ / 2, 1.0, kMostCaution);
  }
  if (const double damping = caution_ * kLeastDamping * settling + 2 * growth; std::isnormal(damping))
    damping_ = damping;
  gram_.setZero();
  moment_.setZero();
  growth_ = total_cost_ = total_value_ = 0;
}

/// For a critic whose guards block every step. Where much of the range is beyond control, the higher terms can press V
/// towards 0 somewhere, and the quadratic terms alone still find the regulator. If those are blocked too while V
/// does not fall, a young model has led it to the edge of the positive functions, and the iteration starts again.
void NewtonCritic::escape(Vector& weights) {
  trial_ = weights.cwiseProduct(is_quadratic_);
  if (in_use_ != is_quadratic_ && is_positive(trial_)) {
    weights = trial_;
    in_use_ = is_quadratic_;
  } else if (is_cold_ && growth_ > 0) {
    weights = bowl_.cwiseProduct(in_use_);
    caution_ = 1;
  }
}

/// Leaves the change of the weights in `moment_`. The ridge lets terms depend on one another.
bool NewtonCritic::solve_for_change() {
  gram_.diagonal().array() = gram_.diagonal().array() * (1 + 1e-10) + 1e-300;
  if (!factorise_in_place(gram_, gram_.rows())) return false;
  solve_in_place(gram_, gram_.rows(), moment_);
  return std::isfinite(moment_.sum());
}

/// The share of the change that at most halves or quadruples V at every sample, and keeps it a bowl at the set point.
double NewtonCritic::safe_share(const Vector& weights) {
  double share = 1;
  for (const auto& terms : terms_.colwise()) {
    const double value = terms.dot(weights);
    const double change = terms.dot(moment_);
    const double room_above = value < kLargestValue * total_cost_ / damping_ ? 3 * value : 0;
    const double room = change < 0 ? value / 2 : room_above;
    if (share * std::abs(change) > room) share = std::max(0.0, room / std::abs(change));
  }
  for (int halvings = 0; halvings < 4; ++halvings) {
    trial_ = weights + share * moment_;
    if (is_bowl(trial_)) return share;
    share /= 2;
  }
  return 0;
}

// With V = z'Hz / 2, the greedy input adds -g R^-1 g' H z / 2 to dz/dt. The rates of that motion are real and of one
// sign, so their sum, the trace, bounds the fastest.
double NewtonCritic::loop_rate(const Task& task, const Point& at, const Vector& gain_factors, const Vector& weights) {
  find_hessian(weights);
  double rate = 0;
  for (Index j = 0; j < gain_factors.size(); ++j) {
    rate_ = gain_factors[j] * at.gain.col(j).cwiseQuotient(task.scales);
    rate += rate_.dot(hessian_.lazyProduct(rate_)) / (2 * task.input_weights[j]);
  }
  return rate;
}

void NewtonCritic::find_hessian(const Vector& weights) {
  Vector::Map(hessian_.data(), hessian_.size()) = curvatures_.lazyProduct(weights);
}

bool NewtonCritic::is_positive(const Vector& weights) {
  return is_bowl(weights) && terms_.transpose().lazyProduct(weights).minCoeff() > 0;
}

/// Whether the Hessian at the set point is positive semidefinite.
bool NewtonCritic::is_bowl(const Vector& weights) {
  find_hessian(weights);
  hessian_.diagonal().array() += 1e-9 * hessian_.trace() + 1e-300;
  return factorise_in_place(hessian_, hessian_.rows());
}

}  // namespace hjb::online
