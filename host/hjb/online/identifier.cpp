#include "hjb/online/identifier.hpp"

#include <bit>
#include <utility>

#include "hjb/base/linalg.hpp"

namespace hjb::online {
namespace {

// Distances are in scales, and rates in scales times the task's pace.
constexpr double kAtRest = 1e-3;        // nothing is learned nearer to the set point than this
constexpr double kClearOfNoise = 20;    // standard deviations, by which a window must move and stay from the set point
constexpr double kWindowMove = 0.02;    // of the distance from the set point
constexpr double kLongestWindow = 100;  // in steps
constexpr double kModelError = 0.01;    // assumed, relative to the distance
constexpr double kPrior = 0.3;          // the information on each weight that is never forgotten
constexpr double kYoung = 50;           // windows
constexpr double kQuiet = 1e-4;         // with less noise than this, a window is exact but for the missing terms
constexpr double kOffsetTerm = 0.01;

// The share of the information that a window forgets is larger while its error is unusually large.
constexpr double kForgetting = 0.003, kMostForgetting = 0.3;
constexpr double kUnusual = 3, kOutlying = 30;  // times the usual squared residual

constexpr double kGainRate = 0.1;       // the share of a gain's error that one window corrects
constexpr double kGainNoise = 60;       // ten times the noise's share of the variance of that error
constexpr double kEvidenceRate = 0.03;  // of the running means of the corrections
constexpr double kSignificant = 0.15;   // their squared mean over their mean square: three standard errors
constexpr double kLeastDither = 0.002, kMostDither = 0.05;
constexpr double kSurpriseDecay = 0.98, kDitherPerSurprise = 0.3;
constexpr double kNoiseMemory = 200;  // in steps
constexpr Range kGainFactors{0.05, 20};

/// The term of b. A steady load holds the state off the set point, and A alone could explain that only by growing
/// without bound. Farther out the term is 0, so that b does not take up what A should.
double offset_term(double distance) { return std::max(0.0, kOffsetTerm - distance / 3); }

}  // namespace

void Identifier::Window::clear() {
  steps = 0;
  moved.setZero();
  rate.setZero();
  terms.setZero();
  pushes.setZero();
  probes.setZero();
}

Identifier::Identifier(const Task& task)
    : step_(task.problem.online.step),
      pace_(task.pace),
      most_dither_(task.problem.online.dither.value_or(kMostDither)),
      scales_(task.scales) {
  const Index n = scales_.size(), m = task.trim.size(), q = task.drift_basis.size();
  Vector largest = Vector::Zero(q);
  for (const Point& sample : task.samples) largest = largest.cwiseMax(sample.drift_terms.cwiseAbs());
  largest.head(n) = scales_;
  term_scales_ = (largest.array() > 0).select(largest.cwiseInverse(), 0);
  is_learned_ = Vector::Ones(n);
  for (const State& state : task.problem.states)
    if (!state.rate_of.empty()) is_learned_[task.problem.find_state(state.rate_of)] = 0;

  // With no model, the first guess is a plant that settles by itself, which asks little of the inputs.
  weights_ = Matrix::Zero(q + 1, n);
  if (!task.warm_start) weights_.diagonal() = -pace_ * is_learned_;
  factor_ = information_ = kPrior * Matrix::Identity(q + 1, q + 1);
  push_weights_ = Matrix::Zero(q + 1, n * m);
  gain_factors_ = Vector::Ones(m);
  evidence_ = evidence_power_ = Vector::Zero(m);
  slope_ = recent_error_ = error_ = last_error_ = Vector::Zero(n);
  direction_ = Vector::Zero(q + 1);
  window_ = last_window_ = latest_ = {0, slope_, slope_, direction_, Matrix::Zero(n, m), Matrix::Zero(n, m)};
}

void Identifier::restart() {
  window_.clear();
  last_window_.clear();
  recent_error_.setZero();
  has_slope_ = false;
}

bool Identifier::observe(const Point& from, const Point& to, const Vector& d, const Vector& probe) {
  measure(from, to, d, probe);
  const bool can_be_checked = has_slope_;
  if (!track_noise()) {
    window_.clear();
    last_window_.clear();
    return false;
  }
  if (!can_be_checked) return true;

  find_error(latest_, error_);  // noise slows the filter of this error
  recent_error_ += std::clamp(1e-4 / noise(), 0.02, 0.5) * (error_ - recent_error_);

  window_.steps += 1;
  window_.moved += latest_.moved;
  window_.rate += latest_.rate;
  window_.terms += latest_.terms;
  window_.pushes += latest_.pushes;
  window_.probes += latest_.probes;
  const double distance = to.offset.cwiseQuotient(scales_).norm();
  if (window_.steps >= kLongestWindow || window_.moved.norm() >= kWindowMove * distance + kClearOfNoise * noise())
    close_window(distance);
  return true;
}

/// Fills `latest_` by the trapezoid rule.
void Identifier::measure(const Point& from, const Point& to, const Vector& d, const Vector& probe) {
  for (Index i = 0; i < scales_.size(); ++i) {
    const double scale = 1 / scales_[i];
    const double known = from.known_drift[i] + to.known_drift[i] + from.friction[i] + to.friction[i];
    latest_.moved[i] = scale * (to.offset[i] - from.offset[i]);
    latest_.rate[i] = latest_.moved[i] / step_ - scale * known / 2;
    for (Index j = 0; j < d.size(); ++j) {
      const double gain = scale * (from.gain(i, j) + to.gain(i, j)) / 2;
      latest_.pushes(i, j) = gain * d[j];
      latest_.probes(i, j) = gain * probe[j];
    }
  }
  const Index q = term_scales_.size();
  for (Index k = 0; k < q; ++k) latest_.terms[k] = term_scales_[k] * (from.drift_terms[k] + to.drift_terms[k]) / 2;
  latest_.terms[q] = offset_term(latest_.terms.head(scales_.size()).norm());
}

/// The second difference of the states that the inputs do not explain has six times the variance of white noise.
/// False if this one is an outlier. An outlier still raises the estimate a little, in case the noise has grown.
bool Identifier::track_noise() {
  error_ = latest_.rate - latest_.pushes.lazyProduct(gain_factors_);
  const double variance = step_ * step_ * (error_ - slope_).squaredNorm() / (6 * scales_.size());
  slope_ = error_;
  if (!has_slope_) {
    has_slope_ = true;
    return true;
  }
  const double most = 36 * noise_variance_ + kAtRest * kAtRest;
  noise_samples_ = std::min(noise_samples_ + 1, kNoiseMemory);
  noise_variance_ += (std::min(most, variance) - noise_variance_) / noise_samples_;
  if (noise_variance_ < 1e-100) noise_variance_ = 0;  // subnormal numbers are slow
  return variance <= most;
}

void Identifier::close_window(double distance) {
  if (distance > kAtRest + kClearOfNoise * noise()) {
    const double share = 1 / window_.steps;
    window_.rate *= share;
    window_.terms *= share;
    window_.pushes *= share;
    window_.probes *= share;
    find_error(window_, error_);
    if (last_window_.steps > 0) update_gains();
    update_drift();
  } else {
    window_.clear();
  }
  std::swap(window_, last_window_);
  window_.clear();
  ++windows_;
}

void Identifier::find_error(const Window& window, Vector& error) const {
  for (Index i = 0; i < error.size(); ++i)
    error[i] =
        is_learned_[i] * (window.rate[i] - window.pushes.row(i).dot(gain_factors_) - weights_.col(i).dot(window.terms));
}

/// The error of the drift changes little from one window to the next, while the dither changes sign. So the part of
/// the error's change that follows the dither's is an error of gain. A factor moves only once such errors agree in
/// sign. The step is the least-squares one along the dither's change, shrunk by the variance of the error's change.
void Identifier::update_gains() {
  find_error(last_window_, last_error_);
  const double shortest = step_ * std::min(window_.steps, last_window_.steps);
  const double variance = kGainNoise * noise_variance_ / (shortest * shortest) + (error_ - last_error_).squaredNorm();
  for (Index j = 0; j < gain_factors_.size(); ++j) {
    const auto change = window_.probes.col(j) - last_window_.probes.col(j);
    if (change.squaredNorm() == 0) continue;
    const double step = kGainRate * change.dot(error_ - last_error_) / (change.squaredNorm() + variance);
    evidence_[j] += kEvidenceRate * (step - evidence_[j]);
    evidence_power_[j] += kEvidenceRate * (step * step - evidence_power_[j]);
    if (evidence_[j] * evidence_[j] <= kSignificant * evidence_power_[j]) continue;
    const double factor = std::clamp(gain_factors_[j] + step, kGainFactors.low, kGainFactors.high);
    weights_ -= (factor - gain_factors_[j]) * push_weights_.middleCols(j * scales_.size(), scales_.size());
    gain_factors_[j] = factor;
  }
  const double effect = window_.pushes.norm() + error_.norm();
  surprise_ = std::max(kSurpriseDecay * surprise_, effect > 0 ? error_.norm() / effect : 0);
  find_error(window_, error_);
}

// Recursive least squares, in its information form. A window with the terms t and the error e has the weight w, the
// inverse of that error's variance. With s the share that is forgotten,
//
//   information <- (1 - s) information + s kPrior I + w t t',   weights += information^-1 w t e'.
//
// The error that is left after this step is e (1 - t' information^-1 w t), and `misfit_` follows its product with w e.
void Identifier::update_drift() {
  const Vector& terms = window_.terms;
  const double time = pace_ * step_ * window_.steps;
  const double weight = 1 / (kModelError * kModelError * terms.squaredNorm() + 2 * noise_variance_ / (time * time));
  const double squared_error = weight * error_.squaredNorm();
  const double forgotten =
      std::clamp(kForgetting * squared_error / (kUnusual * (misfit_ + 1)), kForgetting, kMostForgetting);
  for (Index k = 0; k < terms.size(); ++k) {
    information_.col(k) = (1 - forgotten) * information_.col(k) + weight * terms[k] * terms;
    information_(k, k) += forgotten * kPrior;
  }
  factor_ = information_;
  if (!factorise_in_place(factor_, terms.size())) return;
  direction_ = weight * terms;
  solve_in_place(factor_, terms.size(), direction_);
  for (Index i = 0; i < error_.size(); ++i) {
    weights_.col(i) += error_[i] * direction_;
    for (Index j = 0; j < gain_factors_.size(); ++j) {
      auto column = push_weights_.col(j * error_.size() + i);
      column += is_learned_[i] * (window_.pushes(i, j) - column.dot(terms)) * direction_;
    }
  }
  const double residual = squared_error * (1 - direction_.dot(terms));
  fitted_ = std::min(fitted_ + 1, 1 / kForgetting);
  misfit_ += (std::min(residual, kOutlying * (misfit_ + 1)) - misfit_) / fitted_;
  find_uncertainty();
}

// The weights are P (prior + data), where P is the inverse of the information and the data's covariance is the
// information less kPrior. So the errors of the data give them the covariance P - kPrior P^2. That is small both where
// the data are good and where there are none, and the harmless first guess still stands.
void Identifier::find_uncertainty() {
  uncertainty_ = 0;
  if (fitted_ >= kYoung) return;
  double largest = 0;
  for (Index k = 0; k < scales_.size(); ++k) {
    direction_.setUnit(k);
    solve_in_place(factor_, direction_.size(), direction_);
    largest = std::max(largest, direction_[k] - kPrior * direction_.squaredNorm());
  }
  uncertainty_ = (1 - fitted_ / kYoung) * pace_ * std::sqrt(largest);
}

double Identifier::uncertainty() const { return uncertainty_ * std::min(1.0, noise_variance_ / (kQuiet * kQuiet)); }

void Identifier::rebuild() {
  factor_ = information_;
  if (fitted_ > 0 && factorise_in_place(factor_, factor_.rows())) find_uncertainty();
}

// The signs are Walsh functions of the window's number, so that no two inputs share a pattern.
double Identifier::dither(Index input) const {
  const double size = std::min(most_dither_, kLeastDither + kDitherPerSurprise * surprise_);
  return std::popcount(windows_ & (2 * input + 1)) % 2 == 0 ? size : -size;
}

void Identifier::smooth_drift(const Point& at, Vector& drift) const {
  for (Index i = 0; i < scales_.size(); ++i) {
    double learned = 0;
    for (Index k = 0; k < term_scales_.size(); ++k) learned += weights_(k, i) * term_scales_[k] * at.drift_terms[k];
    drift[i] = at.known_drift[i] + scales_[i] * learned;
  }
}

void Identifier::present_drift(const Point& at, Vector& drift) const {
  smooth_drift(at, drift);
  const double term = offset_term(at.offset.cwiseQuotient(scales_).norm());
  const auto b = weights_.row(term_scales_.size()).transpose();
  drift += at.friction + scales_.cwiseProduct(term * b + recent_error_);
}

// The inverse of the information is the covariance of each column of the weights, which at first is 1 / kPrior.
Index Identifier::least_known_term() const {
  constexpr double kKnown = 0.01;  // of that first variance
  const std::optional<Matrix> covariance =
      solve_definite(information_, Matrix::Identity(information_.rows(), information_.cols()));
  if (!covariance) return 0;
  Index term = 0;
  const double largest = covariance->diagonal().head(scales_.size()).maxCoeff(&term);
  return largest < kKnown / kPrior ? -1 : term;
}

Matrix Identifier::drift_weights() const {
  return scales_.asDiagonal() * weights_.topRows(term_scales_.size()).transpose() * term_scales_.asDiagonal();
}

}  // namespace hjb::online
