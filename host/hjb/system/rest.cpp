#include "hjb/system/rest.hpp"

#include "hjb/base/linalg.hpp"

namespace hjb {
namespace {

constexpr double kRankTolerance = 1e-7;   // of the largest singular value that a goal could have
constexpr double kInputShare = 1e-6;      // of the inputs' weights: it only settles what the states leave open
constexpr double kLeastAuthority = 1e-3;  // a state's move at rest, in scales, for a unit move along the equilibria
constexpr int kIterations = 40;

/// Least squares with priorities: each goal is met as well as the freedom left by the earlier ones allows.
class Priorities {
 public:
  Priorities(Index unknowns, Index errors)
      : gain_(Matrix::Zero(unknowns, errors)), freedom_(Matrix::Identity(unknowns, unknowns)) {}

  /// Asks for the step that makes `slope` step + `errors` e small, where e is the vector of all errors.
  void add(const Matrix& slope, const Matrix& errors) {
    if (slope.rows() == 0 || freedom_.cols() == 0 || !slope.allFinite()) return;
    const auto [u, values, v] = singular_values(slope * freedom_);
    const Index rank = (values.array() > kRankTolerance * slope.norm()).count();
    const Matrix inverse =
        v.leftCols(rank) * values.head(rank).cwiseInverse().asDiagonal() * u.leftCols(rank).transpose();
    gain_ -= freedom_ * inverse * (errors + slope * gain_);
    freedom_ = freedom_ * v.rightCols(v.cols() - rank);
  }

  const Matrix& gain() const { return gain_; }
  const Matrix& freedom() const { return freedom_; }

 private:
  Matrix gain_, freedom_;
};

/// The S with S'S = Q.
Matrix square_root(const Matrix& q) {
  const SingularValues parts = singular_values(q);
  return parts.values.cwiseSqrt().asDiagonal() * parts.v.transpose();
}

/// Takes from every row of `rows` its part along row `i`.
void project_out(Matrix& rows, Index i) {
  const Vector direction = rows.row(i).normalized();
  rows -= rows * direction * direction.transpose();
}

}  // namespace

Vector input_scales(const Problem& problem) {
  const double cost = cost_curvature(problem).trace();
  return Vector::NullaryExpr(problem.input_count(), [&](Index j) {
    const Input& input = problem.inputs[j];
    const double from_cost = std::sqrt(cost / input.weight);
    return input.range.width() < 40 * from_cost ? input.range.width() / 2 : from_cost;
  });
}

// The errors are dz/dt, then z's distance from its aim, then the scaled inputs' distance from their trims.
RestSolver::RestSolver(const Plant& plant) : plant_(plant), input_scale_(input_scales(plant.problem)) {
  const Problem& problem = plant.problem;
  const Index n = plant.state_count();
  const Index m = plant.input_count();
  const Matrix errors = Matrix::Identity(2 * n + m, 2 * n + m);
  const Matrix unknowns = Matrix::Identity(n + m, n + m);
  Priorities priorities(n + m, 2 * n + m);

  Matrix motion(n, n + m);
  motion << plant.linear.a, plant.linear.b * input_scale_.asDiagonal();
  const Vector per_row = motion.rowwise().norm().cwiseMax(1e-300).cwiseInverse();
  priorities.add(per_row.asDiagonal() * motion, per_row.asDiagonal() * errors.topRows(n));
  equilibria_ = priorities.freedom();

  for (const int i : problem.tracked()) {
    if (priorities.freedom().row(i).norm() < kLeastAuthority && unreachable_ < 0) unreachable_ = i;
    priorities.add(unknowns.row(i), errors.row(n + i));
  }

  Matrix weights = Matrix::Zero(n + m, n + m);
  weights.topLeftCorner(n, n) = square_root(cost_curvature(problem));
  weights.diagonal().tail(m) = (kInputShare * problem.input_weights()).cwiseSqrt().cwiseProduct(input_scale_);
  priorities.add(weights, weights * errors.bottomRows(n + m));

  Vector scale(n + m);
  scale << problem.box(), input_scale_;
  gain_ = scale.asDiagonal() * priorities.gain();
  gain_ = (priorities.gain().array().abs() > 1e-12 * priorities.gain().cwiseAbs().maxCoeff()).select(gain_, 0);
}

Rest RestSolver::improve(const Rest& rest, const Demand& demand) const {
  const Problem& problem = plant_.problem;
  const int n = plant_.state_count();
  Exprs aim = constants(problem.setpoint());
  for (size_t k = 0; k < demand.setpoints.size(); ++k) aim[problem.tracked()[k]] = demand.setpoints[k];
  for (size_t i = 0; i < demand.biases.size(); ++i) aim[i] = aim[i] - demand.biases[i];

  Exprs errors = plant_.rates(rest.x, joined(rest.u, demand.disturbances), demand.push);
  for (int i = 0; i < n; ++i) errors[i] = errors[i] / problem.states[i].box();
  for (int i = 0; i < n; ++i) errors.push_back((rest.x[i] - aim[i]) / problem.states[i].box());
  for (int j = 0; j < plant_.input_count(); ++j)
    errors.push_back((rest.u[j] - *problem.inputs[j].trim) / input_scale_[j]);

  // The bounds keep the iteration from running away where no point of rest exists.
  const Exprs step = times(gain_, errors);
  Rest next = rest;
  for (int i = 0; i < n; ++i) {
    const double reach = plant_.reach * problem.states[i].box();
    next.x[i] = clamp(rest.x[i] + step[i], plant_.rest[i] - reach, plant_.rest[i] + reach);
  }
  for (int j = 0; j < plant_.input_count(); ++j) {
    const Range range = problem.inputs[j].range;
    next.u[j] = rest.u[j] + step[n + j];
    if (std::isfinite(range.low)) next.u[j] = max(next.u[j], range.low - input_scale_[j]);
    if (std::isfinite(range.high)) next.u[j] = min(next.u[j], range.high + input_scale_[j]);
  }
  return next;
}

// Full and half steps take turns, as they do in a controller.
Matrix RestSolver::find_all(const Matrix& demands) const {
  const Problem& problem = plant_.problem;
  const Index n = plant_.state_count();
  const Index width = n + plant_.input_count();
  Graph graph;
  const Rest rest{graph.inputs(n), graph.inputs(width - n)};
  Demand demand{graph.inputs(problem.tracked().size())};
  if (demands.cols() > std::ssize(demand.setpoints)) {
    demand.disturbances = graph.inputs(problem.disturbances.size());
    demand.push = graph.inputs(n);
  }
  const Rest next = improve(rest, demand);
  Evaluator step(graph.compile(joined(next.x, next.u)));

  Matrix points(demands.rows(), width);
  Vector state(width + demands.cols());
  for (Index row = 0; row < demands.rows(); ++row) {
    state << plant_.rest, problem.trim(), demands.row(row).transpose();
    for (int iteration = 0; iteration < kIterations; ++iteration) {
      const auto improved = Vector::Map(step(as_span(state)).data(), width);
      if (improved.isApprox(state.head(width), 1e-12)) break;
      state.head(width) += (iteration % 2 == 0 ? 1 : 0.5) * (improved - state.head(width));
    }
    points.row(row) = state.head(width);
  }
  return points;
}

RestPoint RestSolver::find(const Vector& setpoints, const Vector& disturbances, const Vector& push) const {
  const Index n = plant_.state_count();
  const Vector measured = disturbances.size() > 0 ? disturbances : plant_.problem.nominal_disturbances();
  Vector demand = Vector::Zero(setpoints.size() + measured.size() + n);
  demand.head(setpoints.size() + measured.size()) << setpoints, measured;
  demand.tail(push.size()) = push;
  const Vector point = find_all(demand.transpose()).transpose();
  return {point.head(n), point.tail(plant_.input_count())};
}

std::vector<int> RestSolver::held() const {
  const Vector costs = cost_curvature(plant_.problem).diagonal().cwiseSqrt();
  Matrix moves = equilibria_;
  std::vector<int> chosen = plant_.problem.tracked();
  for (const int i : chosen) project_out(moves, i);
  while (true) {
    const auto worth = [&](int i) {
      return moves.row(i).norm() > 20 * kLeastAuthority ? costs[i] * moves.row(i).norm() : 0;
    };
    const int best = std::ranges::max(plant_.sensors, {}, worth);
    if (!(worth(best) > 0)) return chosen;
    chosen.push_back(best);
    project_out(moves, best);
  }
}

}  // namespace hjb
